"""BOINC servers and clients. docs/boinc-model.md describes the model."""

from gridloom.agents.boinc.client_policy import ClientPolicy
from gridloom.agents.boinc.debt_policy import DebtPolicy
from gridloom.agents.boinc.holdings import HeldTask, Holdings, Project
from gridloom.agents.boinc.send_policy import Offer, SendPolicy

__all__ = ["ClientPolicy", "DebtPolicy", "HeldTask", "Holdings", "Offer", "Project", "SendPolicy"]
