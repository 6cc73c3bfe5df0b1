"""Support for users' code: the system that runs `[agents.NAME]`, and the checks around a user's own `System`."""
