"""A client's processors, projects and tasks. They are all that a client policy sees."""

from gridloom.agents.boinc.client.holdings.host import Holdings
from gridloom.agents.boinc.client.holdings.project import HeldTask, Project
from gridloom.agents.boinc.client.holdings.resource import Resource
from gridloom.agents.boinc.client.holdings.shared import ProjectInfo

__all__ = ["HeldTask", "Holdings", "Project", "ProjectInfo", "Resource"]
