"""The keys of a fleet file."""

from __future__ import annotations

import math
import re
from functools import partial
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
    positive,
    texts,
    whole,
)
from gridloom.model.units import parse_time

JOIN_PORT = 7600
MAX_PORTS = 4096


_OWN_OPTIONS = (
    *("nodes", "ntasks", "ntasks-per-node", "input", "output", "error", "label", "pty", "multi-prog", "export"),
    *("test-only", "wait", "kill-on-bad-exit", "no-kill", "help", "usage", "version"),
)
"""Options of srun that gridloom sets, or that would keep its tasks from running."""


def _ends(value: object) -> tuple[int, int]:
    """Of a range such as `2-8`, or of one number. Zeros if it is neither."""
    ends = re.fullmatch(r"\s*(\d{1,5})\s*(?:(?:-|\N{EN DASH}|:|\.\.|to)\s*(\d{1,5})\s*)?", str(value))
    return (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)


def _size(value: object) -> tuple[int, int]:
    least, greatest = _ends(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not 0 < least <= greatest <= MAX_NODES:
        remedy = f'Give a number from 1 to {MAX_NODES}, or the least and the greatest, like "2-8".'
        raise InputError(f"{value!r:.80} is not a number of machines", remedy)
    return least, greatest


def _line(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise InputError(f"{value!r:.80} is not a line of text", "Write one in quotes, or leave the key out.")
    return value.strip()


def _time_limit(value: object) -> str:
    """As srun takes it. To Slurm a bare number is minutes, and to gridloom seconds."""
    text = str(value).strip()
    if re.fullmatch(r"\d+-\d+(:\d+){0,2}|\d+:\d+:\d+", text):
        return text
    if re.fullmatch(r"[\d.:]+", text):
        raise InputError(f"{value!r:.80} has no unit", 'Write it like "30min" or "0:30:00".')
    return str(math.ceil(positive(parse_time)(value) / 60))


def _srun_options(value: object) -> tuple[str, ...]:
    options = () if value == [] else tuple(map(_line, texts(value)))
    for option in options:
        found = re.fullmatch(r"--([a-z][a-z-]*)(=.*)?", option)
        if found is None or " --" in option:
            remedy = 'Write each in its long form, with = before its value: ["--mem=4G", "--exclusive"].'
            raise InputError(f"{option!r:.80} is not one option of srun", remedy)
        if found[1] in _OWN_OPTIONS:
            raise InputError(f"gridloom cannot run with a --{found[1]} of yours", "Remove it.")
    return options


def _ports(value: object) -> tuple[int, ...]:
    first, last = _ends(value)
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
    join: Annotated[tuple[int, int], Read(_size)] | None = None
    """In place of `address`: how many machines join by themselves, such as `5`, or the least and the greatest number,
    such as `"2-8"`. See docs/fleets.md#machines-without-ssh."""
    slurm: Annotated[tuple[int, int], Read(_size)] | None = None
    """In place of `address`: how many machines to ask Slurm for, such as `5` or `"2-8"`. See
    docs/slurm-and-compose.md#slurm."""
    local: Flag = False
    """In place of `address`: the machine that starts the run, without SSH."""
    hosts: Names = ()
    """Host groups that run only on these machines. If several tables name a group, it is spread over them."""
    one_each: Names = ()
    """Host groups that get one host on each of these machines. This sets their `count`."""
    nodes: Annotated[int, Read(whole(1, MAX_NODES))] | None = None
    """Node processes on each machine. One that would have no host is not started. Default: one for each core, or
    under Slurm for each CPU of its task."""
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
    """How long to wait for machines to join."""
    settle: Time = 10.0
    """Once the fleet has its least size, the run starts when no machine has joined for so long."""


class SlurmSettings(Settings):
    partition: Annotated[str, Read(_line)] | None = None
    """The job's partition. Default: Slurm's."""
    account: Annotated[str, Read(_line)] | None = None
    """The account that the job is charged to. Default: Slurm's."""
    time: Annotated[str, Read(_time_limit)] | None = None
    """The job's time limit, such as `"2h"` or `"2:00:00"`. Default: the partition's."""
    options: Annotated[tuple[str, ...], Read(_srun_options)] = ()
    """Further options of `srun`, each in its long form, such as `["--mem=4G", "--exclusive"]`."""
    wait: Period = 86400.0
    """How long the job may wait in the queue."""
    python: Annotated[str, Read(_line)] | None = None
    """A Python on the compute nodes that has the same gridloom. Default: the launcher's, at the same path."""
    folder: Annotated[str, Read(_line)] | None = None
    """Where a compute node keeps the run's files. Default: a temporary folder there."""
    listen: Annotated[tuple[str, int], Read(partial(parse_address, port=0))] | None = None
    """The launcher's `HOST` or `HOST:PORT`, at which the compute nodes join. Default: a free port, at the address at
    which they reach `srun`."""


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
    slurm: Table | None = None
    """How Slurm is asked for machines."""
    machines: Table
    """One `[machines.NAME]` table for each machine or group of machines."""
