"""Readers of host tables, speed lists and availability traces."""
