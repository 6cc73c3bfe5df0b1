"""Readers of SimGrid platforms and profiles."""
