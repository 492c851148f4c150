"""Labelled spectra, and how they are read."""
