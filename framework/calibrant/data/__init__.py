"""Spectra and their laboratory values: the containers, reading, and replicates."""
