"""Reads and checks a scenario's `[boinc]` tables, and turns them into the setup of each server and client."""
