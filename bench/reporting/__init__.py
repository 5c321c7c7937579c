"""From a study's records to the frames that its report shows."""
