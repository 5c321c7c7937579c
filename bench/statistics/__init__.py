"""Intervals, effects and verdicts."""
