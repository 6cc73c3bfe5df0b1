"""Reads and checks the `[raap]` section of a scenario."""
