"""A run as Prometheus series: served as it goes, kept in its folder, and shown on a dashboard."""
