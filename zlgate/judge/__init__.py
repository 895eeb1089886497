"""Decisions, as pure functions of runs and a policy."""
