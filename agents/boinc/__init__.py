"""BOINC servers and clients. docs/boinc-model.md describes the model."""

from gridloom.agents.boinc.client.debt_policy import DebtPolicy
from gridloom.agents.boinc.client.holdings import HeldTask, Holdings, Project
from gridloom.agents.boinc.client.policy import ClientPolicy
from gridloom.agents.boinc.server.send_policy import Offer, SendPolicy

__all__ = ["ClientPolicy", "DebtPolicy", "HeldTask", "Holdings", "Offer", "Project", "SendPolicy"]
