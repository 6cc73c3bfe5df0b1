"""Links, routes and topologies."""
