"""What a run reports: the summary, tables, invariant checks, time series, Prometheus series and plots."""
