"""What a plugin implements, what it is given, and the checks on what it returns."""
