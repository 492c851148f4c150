"""The built-in steps, readers and recipes. Like any others, they are found through entry points."""
