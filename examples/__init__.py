"""The shipped example scenarios and their Python files."""
