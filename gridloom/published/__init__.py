"""The published claims about the four systems, and the command that measures them."""
