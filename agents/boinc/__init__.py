"""BOINC servers and clients, after Donassolo (2011). docs/boinc.md describes the model."""

from gridloom.agents.boinc.client_policy import ClientPolicy
from gridloom.agents.boinc.holdings import HeldTask, Holdings, Project
from gridloom.agents.boinc.send_policy import Offer, SendPolicy

__all__ = ["ClientPolicy", "HeldTask", "Holdings", "Offer", "Project", "SendPolicy"]
