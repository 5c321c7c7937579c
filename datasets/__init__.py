"""From files on disk to a Dataset: readers, splits, the audit, downloads and the simulator."""
