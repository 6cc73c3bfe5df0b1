"""Readers of network topologies in GML and GraphML."""
