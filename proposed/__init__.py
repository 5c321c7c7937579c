"""The papers' modules and models."""
