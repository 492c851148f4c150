"""Tables: text and Excel files become a grid of cells, and one layout reader takes it from there."""
