"""Job logs, job tables and RAAP application lists."""
