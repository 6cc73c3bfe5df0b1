"""Collects the output of a run while it goes: tables, samples, Prometheus series, progress and the final status."""
