"""Reads the `[hosts.NAME]` sections, each of which describes a group of hosts."""
