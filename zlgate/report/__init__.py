"""Runs and verdicts as text. Nothing here decides anything."""
