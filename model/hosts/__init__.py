"""Emulated hosts, and when they are available."""
