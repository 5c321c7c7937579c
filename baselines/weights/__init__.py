"""Pretrained starts: finding, reading and loading checkpoints."""
