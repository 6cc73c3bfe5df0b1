"""Hosts' outages, and the stores that survive them."""
