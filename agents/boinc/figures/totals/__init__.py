"""Sums the agents' rows as they arrive, in bounded memory. These modules are compiled."""
