"""The launcher: `launch` starts the nodes of a live run and finds its end, and `restart` brings back lost nodes."""
