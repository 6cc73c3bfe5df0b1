"""The systems that ship with gridloom, one folder each."""
