"""Measures a discovery run from outside the peers: the observer, the summary, Prometheus series and report plots."""
