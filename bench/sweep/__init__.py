"""Plan a study's runs, and send them to workers or to Slurm."""
