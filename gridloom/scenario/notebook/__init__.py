"""Classes and functions that have no file, since they were defined in a notebook or at Python's prompt."""

NOTEBOOK_FILE = "gridloom_notebook.py"
