"""Where a project listens."""

from __future__ import annotations

import ipaddress
import re
import socket

from gridloom.deploy.addresses import authority, cause_of
from gridloom.model.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        problem = f"cannot listen on {authority(host, port)}: {cause_of(error)}"
        raise InputError(problem, "Give another address, here or with --listen.") from None


def is_loopback(address: str) -> bool:
    """It is a host and perhaps a port, as in a URL."""
    host = re.sub(r":\d*$", "", address).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
