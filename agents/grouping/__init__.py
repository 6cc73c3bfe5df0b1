"""Group scheduling (Kulakov et al.) and its baseline, eager scheduling. See docs/grouping-protocol.md."""

from gridloom.agents.grouping.redundancy import copies_needed, votes_needed

__all__ = ["copies_needed", "votes_needed"]
