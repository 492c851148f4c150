"""Chains of steps: fitting them, predicting held-out rows, and searching among them."""
