"""Train, score and time object detectors on one split, with one evaluator."""
