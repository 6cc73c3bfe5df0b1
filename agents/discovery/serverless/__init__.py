"""A scheduler without a server: peers place tasks on the cores that their tables say are free."""
