"""A calibrated model: what it takes, what it predicts, its limits, and its file."""
