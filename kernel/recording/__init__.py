"""Records, table rows, traces, message counts and the digest."""
