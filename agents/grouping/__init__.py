"""Group scheduling of volunteers with like habits (Kulakov et al.), and eager scheduling. See docs/grouping.md."""

from gridloom.agents.grouping.redundancy import copies_needed, votes_needed

__all__ = ["copies_needed", "votes_needed"]
