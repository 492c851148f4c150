"""Steps in sequence: fitting them, choosing among them, and predicting with them."""
