"""Live runs, on this machine or on a fleet."""
