"""A live node: one process that runs the agents of some hosts. Start at `process`."""
