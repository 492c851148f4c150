"""`cb.adjust`: adapting a model to new conditions, from a few reference values."""
