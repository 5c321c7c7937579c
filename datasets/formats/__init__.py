"""A reader for each label format, and what the readers share."""
