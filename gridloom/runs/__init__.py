"""Making a run, and the folder that it leaves."""
