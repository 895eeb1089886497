"""Turning a suite and a commit into a run."""
