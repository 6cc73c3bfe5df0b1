"""Records, table rows, traces and the digest."""
