"""A node's hosts and their agents: placement, `AgentContext`, outages and stores."""
