"""Figures, for the report and for notebooks. plotly loads when the first one is drawn."""
