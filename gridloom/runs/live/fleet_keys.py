"""The keys of a fleet file."""

from __future__ import annotations

import re
from typing import Annotated

from gridloom.deploy.addresses import parse_address
from gridloom.deploy.machines.spec import MAX_NODES
from gridloom.model.errors import InputError
from gridloom.model.settings import (
    Flag,
    Names,
    Period,
    Read,
    Settings,
    Table,
    Time,
    choice,
    file_format,
    whole,
)

JOIN_PORT = 7600
MAX_PORTS = 4096


def _ports(value: object) -> tuple[int, ...]:
    ends = re.fullmatch(r"\s*(\d{1,5})\s*(?:(?:-|\N{EN DASH}|:|\.\.)\s*(\d{1,5})\s*)?", str(value))
    first, last = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
    if not 0 < first <= last <= min(65535, first + MAX_PORTS - 1):
        raise InputError(f"{value!r:.80} is not a range of up to {MAX_PORTS:,} ports", 'Write it like "7700-7715".')
    return tuple(range(first, last + 1))


def _door_address(value: object) -> tuple[str, int]:
    return parse_address(value, JOIN_PORT)


class AccessSettings(Settings):
    """The keys of `[ssh]`, which each machine can override."""

    user: str | None = None
    """The account. Default: by your SSH configuration."""
    port: Annotated[int, Read(whole(1, 65535))] | None = None
    """That of sshd. Default: by your SSH configuration."""
    identity: str | None = None
    """A private key. One with a passphrase must be in `ssh-agent`: nothing prompts. Default: by your SSH
    configuration."""
    known_hosts: str | None = None
    """The file of host keys. Default: by your SSH configuration."""
    config: str | None = None
    """Another SSH configuration. Default: `~/.ssh/config`."""
    python: str | None = None
    """The interpreter. A command over SSH often has a short PATH, so give the whole path if need be. Default:
    `python3`."""
    folder: str | None = None
    """For libraries and stores. If homes are on a file server, name one of the user's own on a local disk. Default:
    `~/.cache/gridloom`."""


class MachineSettings(AccessSettings):
    address: Names = ()
    """Names, IP addresses or SSH aliases. `user@name:port` works too."""
    join: Annotated[int, Read(whole(1, MAX_NODES))] | None = None
    """Instead, so many machines that join by themselves. See docs/fleets.md#machines-without-ssh."""
    local: Flag = False
    """Instead, the machine that starts the run, without SSH."""
    hosts: Names = ()
    """Host groups that are pinned here. If several tables name a group, it is spread over them."""
    one_each: Names = ()
    """Host groups that get one host on each of these machines. This sets their `count`."""
    nodes: Annotated[int, Read(whole(1, MAX_NODES))] | None = None
    """Processes on each machine. One that would have no host is not started. Default: one for each core."""
    listen: str | None = None
    """The address at which other machines reach this one. Default: the one at which the launcher does."""
    ports: Annotated[tuple[int, ...], Read(_ports)] | None = None
    """As at the top, for these machines."""


class JoinSettings(Settings):
    listen: Annotated[tuple[str, int], Read(_door_address)]
    """The launcher's `HOST` or `HOST:PORT`, at which machines join. The usual port is 7600."""
    secret_file: str | None = None
    """Holds the secret, and is made if it is missing. Default: `$GRIDLOOM_SECRET` holds it."""
    wait: Period = 300.0
    """For all to join."""


class FleetSettings(Settings, kw_only=True):
    format: Annotated[int, Read(file_format(1))] = 1
    """The version of this file format."""
    shaping: Flag = True
    """Whether the scenario's latencies and bandwidths are imposed. See docs/fleets.md#the-real-network-and-real-cpu."""
    compute: Annotated[str, Read(choice("model", "real"))] = "model"
    """`"real"` burns CPU."""
    patience: Time = 120.0
    """How long, in real time, the end of the run waits for a node that is down."""
    ports: Annotated[tuple[int, ...], Read(_ports)] = (0,)
    """A range such as `"7700-7715"`, for firewalls. A machine needs one port for each node. Default: any free ones."""
    packages: Names = ()
    """Further libraries that your agents import. They must be installed beside gridloom."""
    ssh: Table | None = None
    """How machines are reached."""
    join: Table | None = None
    """Where machines without SSH join."""
    machines: Table
    """Each is a `[machines.NAME]`."""
