"""`gridloom node`: this machine joins a fleet."""

from __future__ import annotations

import asyncio
import re
import socket
import sys
from pathlib import Path

from gridloom.deploy.addresses import parse_address
from gridloom.deploy.machines.join import NAME, WrongSecret, join
from gridloom.deploy.machines.supervisor import SupervisorConfig
from gridloom.model.errors import InputError, located
from gridloom.runs.live.fleet_keys import JOIN_PORT
from gridloom.runs.live.launch import NODE_PROGRAM
from gridloom.runs.live.secret import read_secret


def join_fleet(
    address: str, secret_file: Path | None, code: Path | None, name: str | None, folder: Path, stay: bool
) -> bool:
    """Returns False if the launcher has another secret."""
    with located(place="--join"):
        host, port = parse_address(address, JOIN_PORT)
    name = socket.gethostname() if name is None else name
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r:.80} cannot be a name", "Use letters, digits, _, - and dots.", place="--name")
    if code is not None and not code.is_dir():
        raise InputError(f"{code} is not a folder", "Name the one that holds your Python files.", place="--code")
    secret = read_secret(secret_file, "--secret-file")
    config = SupervisorConfig(NODE_PROGRAM, folder.expanduser().absolute(), True, code)
    try:
        asyncio.run(join(host, port, secret, name, config, stay, _log))
    except WrongSecret:
        _log(f"error: the launcher at {address} has another secret. Copy its `secret_file` to this machine.")
        return False
    return True


def _log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
