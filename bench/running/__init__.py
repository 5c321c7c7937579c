"""From a study to run records: planning, worker processes and their results."""
