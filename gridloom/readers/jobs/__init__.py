"""Readers of workflows, job logs, job tables and RAAP application lists."""
