"""A client policy of your own: it replaces work fetch and keeps the rest of BOINC's client."""

from __future__ import annotations

from gridloom.agents.boinc import ClientPolicy, Project


class Attentive(ClientPolicy):
    """With a full buffer too, it asks for a little work from a project that has had less than its share."""

    def fetch(self, now: float, askable: list[Project]) -> tuple[Project, float] | None:
        usual = super().fetch(now, askable)
        if usual is not None:
            return usual
        total = sum(project.rec for project in self.holdings.projects)
        for project in askable:
            if not project.tasks and project.rec < self.params["below"] * project.share * total:
                return project, 1.0
        return None

    def back_off(self, project: Project, reconnect_s: float) -> float:
        return min(super().back_off(project, reconnect_s), reconnect_s)
