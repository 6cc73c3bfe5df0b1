"""BOINC servers and clients. docs/boinc-model.md and docs/boinc-server.md describe the model."""

from gridloom.agents.boinc.client.debt.policy import DebtPolicy
from gridloom.agents.boinc.client.holdings import HeldTask, Holdings, Project, Resource
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.send_policy import Offer, SendPolicy
from gridloom.agents.boinc.server.policy.base import ServerPolicy
from gridloom.agents.boinc.server.policy.server_view import ServerView
from gridloom.agents.boinc.server.policy.views import BatchProgress, Candidate, HostRecord, SentTask, WorkUnit

__all__ = [
    "BatchProgress",
    "Candidate",
    "ClientPolicy",
    "DebtPolicy",
    "HeldTask",
    "Holdings",
    "HostRecord",
    "Offer",
    "Project",
    "Resource",
    "SendPolicy",
    "SentTask",
    "ServerPolicy",
    "ServerView",
    "WorkUnit",
]
