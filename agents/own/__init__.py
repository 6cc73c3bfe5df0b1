"""The system made of users' own agents: `[agents.NAME]`."""
