"""The sample table: which scans are one sample, which stay together, and their batch and time."""
