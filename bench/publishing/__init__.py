"""The project's own results, as packed output folders under `records/`."""
