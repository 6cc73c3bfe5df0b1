"""What all policies share: the `Peer` agent, its table of records, the directory and the counting of costs."""
