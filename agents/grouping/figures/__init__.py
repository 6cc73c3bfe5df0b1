"""The summary, invariants, time series and plots of a group-scheduling run."""
