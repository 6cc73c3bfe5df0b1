"""`gridloom node`: this machine joins a fleet."""

from __future__ import annotations

import asyncio
import math
import re
import socket
import sys
from pathlib import Path

from gridloom.deploy.addresses import parse_address
from gridloom.deploy.machines.join import NAME, JoinFailed, join
from gridloom.deploy.machines.spec import JoinSpec
from gridloom.deploy.machines.supervisor import SupervisorConfig
from gridloom.model.errors import InputError, located
from gridloom.model.settings import or_off
from gridloom.model.units import parse_time
from gridloom.runs.live.fleet_keys import JOIN_PORT
from gridloom.runs.live.launch import NODE_PROGRAM
from gridloom.runs.live.secret import read_secret

WAIT_S = 600.0


def join_fleet(
    address: str,
    secret_file: Path | None,
    code: Path | None,
    name: str | None,
    folder: Path,
    stay: bool,
    wait: str | None = None,
) -> bool:
    """Returns False if it was refused, or waited in vain."""
    with located(place="--wait"):
        wait_s = (None if stay else WAIT_S) if wait is None else or_off(parse_time).parse(wait)
    with located(place="--join"):
        host, port = parse_address(address, JOIN_PORT)
    name = socket.gethostname() if name is None else name
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r:.80} cannot be a name", "Use letters, digits, _, - and dots.", place="--name")
    if code is not None and not code.is_dir():
        raise InputError(f"{code} is not a folder", "Name the one that holds your Python files.", place="--code")
    launcher = JoinSpec(host, port, read_secret(secret_file, "--secret-file"), math.inf if wait_s is None else wait_s)
    config = SupervisorConfig(NODE_PROGRAM, folder.expanduser().absolute(), joined=True, takes_code=False, code=code)
    try:
        asyncio.run(join(launcher, name, config, stay, _log))
    except JoinFailed as error:
        _log(f"error: {error}")
        return False
    return True


def _log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
