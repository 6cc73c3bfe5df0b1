"""The summary, tables, time series, Prometheus series and report plots of a BOINC run."""
