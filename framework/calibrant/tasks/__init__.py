"""What users call: fit, run, validate, compare, transfer, and the screen for outliers."""
