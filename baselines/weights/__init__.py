"""Pretrained starts."""
