"""Topologies in GML and GraphML."""
