"""Readers of job logs, job tables and RAAP application lists."""
