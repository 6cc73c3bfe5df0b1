"""The CPU model: how a host's cores are shared among its jobs."""
