"""`Result`, what it says in words, tables and plots, and its page."""
