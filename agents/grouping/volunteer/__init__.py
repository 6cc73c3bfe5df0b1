"""The volunteer: it runs one copy of a task at a time, and reports to its deputy."""
