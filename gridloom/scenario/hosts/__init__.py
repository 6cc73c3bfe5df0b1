"""The `[hosts.NAME]` sections."""
