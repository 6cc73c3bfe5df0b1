"""Readers of input files: platforms, topologies, host tables, traces, job logs and TOML."""
