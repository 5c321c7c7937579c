"""The adapter for Ultralytics detection models."""
