"""Host tables, speed lists and availability traces."""
