"""The clock and its event queue."""
