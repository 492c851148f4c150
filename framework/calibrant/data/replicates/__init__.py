"""Which rows are scans of one sample: finding them, averaging them, and naming one that is odd."""
