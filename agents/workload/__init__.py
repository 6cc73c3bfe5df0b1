"""One workload for every scheduler, and the figures by which they are compared. See docs/workloads.md."""
