"""The laboratory: products, a database of results, and a watched folder."""
