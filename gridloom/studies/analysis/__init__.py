"""Turns the summaries of a study's runs into its findings. Nothing here makes a run."""
