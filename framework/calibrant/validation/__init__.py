"""Refitting on folds, and the figures and findings that come of it."""
