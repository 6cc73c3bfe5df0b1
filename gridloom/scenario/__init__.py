"""From a scenario file to a plan.

Each reader is imported where it is used, so that a run starts without those that it does not need.
"""
