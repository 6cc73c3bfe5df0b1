"""Scheduling without a server: peers place a workload's tasks on the cores that their tables show as free."""
