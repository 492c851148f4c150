"""Recipes, and the rows, targets and splits that one asks for."""
