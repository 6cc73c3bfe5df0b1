"""The keys of a fleet file."""

from __future__ import annotations

import re
from functools import partial
from typing import Annotated

from gridloom.deploy.addresses import parse_address
from gridloom.deploy.machines.spec import MAX_NODES
from gridloom.model.errors import InputError
from gridloom.model.settings import Flag, Names, Period, Read, Settings, Table, Time, choice, file_format, whole

JOIN_PORT = 7600
MAX_PORTS = 4096


def _ports(value: object) -> tuple[int, ...]:
    ends = re.fullmatch(r"\s*(\d{1,5})\s*(?:(?:-|\N{EN DASH}|:|\.\.)\s*(\d{1,5})\s*)?", str(value))
    first, last = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
    if not 0 < first <= last <= min(65535, first + MAX_PORTS - 1):
        raise InputError(f"{value!r:.80} is not a range of up to {MAX_PORTS:,} ports", 'Write it like "7700-7715".')
    return tuple(range(first, last + 1))


class AccessSettings(Settings):
    """The keys of `[ssh]`, which each machine can override."""

    user: str | None = None
    """The account to log in to. Default: by your SSH configuration."""
    port: Annotated[int, Read(whole(1, 65535))] | None = None
    """The port of sshd. Default: by your SSH configuration."""
    identity: str | None = None
    """A private key file. A key with a passphrase must be in `ssh-agent`: nothing prompts. Default: by your SSH
    configuration."""
    known_hosts: str | None = None
    """The file of trusted host keys. Default: by your SSH configuration."""
    config: str | None = None
    """The SSH configuration file. Default: `~/.ssh/config`."""
    python: str | None = None
    """The Python to run there. A command over SSH often has a short PATH, so give the whole path if need be. Default:
    `python3`."""
    folder: str | None = None
    """Where the machine keeps libraries and stores. If home folders are on a file server, name a folder of your own
    on a local disk. Default: `~/.cache/gridloom`."""


class MachineSettings(AccessSettings):
    address: Names = ()
    """The machines to reach by SSH: names, IP addresses or SSH aliases. `user@name:port` works too."""
    join: Annotated[int, Read(whole(1, MAX_NODES))] | None = None
    """In place of `address`: how many machines join by themselves. See docs/fleets.md#machines-without-ssh."""
    local: Flag = False
    """In place of `address`: the machine that starts the run, without SSH."""
    hosts: Names = ()
    """Host groups that run only on these machines. If several tables name a group, it is spread over them."""
    one_each: Names = ()
    """Host groups that get one host on each of these machines. This sets their `count`."""
    nodes: Annotated[int, Read(whole(1, MAX_NODES))] | None = None
    """Node processes on each machine. One that would have no host is not started. Default: one for each core."""
    listen: str | None = None
    """The address at which other machines reach this one. Default: the one at which the launcher does."""
    ports: Annotated[tuple[int, ...], Read(_ports)] | None = None
    """Overrides the top-level `ports` for these machines."""


class JoinSettings(Settings):
    listen: Annotated[tuple[str, int], Read(partial(parse_address, port=JOIN_PORT))]
    """The launcher's `HOST` or `HOST:PORT`, at which machines join. The usual port is 7600."""
    secret_file: str | None = None
    """The file with the shared secret. It is made if it is missing. Default: the secret is `$GRIDLOOM_SECRET`."""
    wait: Period = 300.0
    """How long to wait for all machines to join."""


class FleetSettings(Settings, kw_only=True):
    format: Annotated[int, Read(file_format(1))] = 1
    """The version of this file format."""
    shaping: Flag = True
    """Whether the scenario's latencies and bandwidths are imposed. See docs/fleets.md#the-real-network-and-real-cpu."""
    compute: Annotated[str, Read(choice("model", "real"))] = "model"
    """With `"real"`, jobs use real CPU time. With `"model"` they only wait."""
    patience: Time = 120.0
    """How long, in real time, the end of the run waits for a node that is down."""
    ports: Annotated[tuple[int, ...], Read(_ports)] = (0,)
    """The ports that nodes listen on: a range such as `"7700-7715"`, for firewalls. A machine needs one for
    each node. Default: any free ones."""
    packages: Names = ()
    """Further libraries to send to machines over SSH, for your agents and systems. They must be installed beside
    gridloom."""
    ssh: Table | None = None
    """How machines are reached by SSH."""
    join: Table | None = None
    """Where machines without SSH join."""
    machines: Table
    """One `[machines.NAME]` table for each machine or group of machines."""
