"""Finding images that show the same scene."""
