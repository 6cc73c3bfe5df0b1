"""What a system uses to compute its figures, and to show them in Prometheus and in reports."""
