"""Weights for use outside shipbench, and the check that they give our boxes there."""
