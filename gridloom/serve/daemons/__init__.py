"""The server's background work: input files become units, and validated outputs become result files."""
