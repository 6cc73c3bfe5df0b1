"""Reads and checks the `[discovery]` section of a scenario."""
