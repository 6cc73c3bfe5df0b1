"""A fleet as its file describes it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

ANY_ADDRESS = "0.0.0.0"
DEFAULT_FOLDER = "~/.cache/gridloom"
MAX_NODES = 256
SECRET_VARIABLE = "GRIDLOOM_SECRET"


def environment_without_secret() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != SECRET_VARIABLE}


@dataclass(frozen=True)
class SshLogin:
    """None leaves a setting to the user's SSH configuration."""

    user: str | None = None
    port: int | None = None
    identity: Path | None = None
    known_hosts: Path | None = None
    config: Path | None = None
    python: str = "python3"


@dataclass(frozen=True)
class Machine:
    name: str
    access: Literal["local", "ssh", "join", "slurm"]
    table: str = ""
    """The `[machines.NAME]` that it is in."""
    address: str = ""
    login: SshLogin = field(default_factory=SshLogin)
    folder: str = DEFAULT_FOLDER
    nodes: int | None = None
    """None is one for each core."""
    listen: str | None = None
    """The address of its nodes. None is the one at which the launcher reaches it."""
    ports: Sequence[int] = (0,)
    pinned: Sequence[str] = ()
    """The host groups in its key `hosts`."""
    one_each: Sequence[str] = ()
    least: int = 0
    """If it joins: how many machines its table needs. The table has a `Machine` for each that it may have."""

    @property
    def joins(self) -> bool:
        """Whether this is a place, which any machine with the secret can take."""
        return self.access in ("join", "slurm")


@dataclass(frozen=True)
class JoinSpec:
    """Where machines without SSH join, and the secret that they must have."""

    address: str
    port: int
    secret: str = field(repr=False)
    wait_s: float = 300.0
    settle_s: float = 10.0
    """Once the fleet has its least size, how long it waits for each further machine."""


@dataclass(frozen=True)
class SlurmSpec:
    """How Slurm is asked for machines."""

    python: str
    address: str
    port: int
    wait_s: float
    """The longest wait in the queue."""
    folder: str = ""
    job_options: Sequence[str] = ()
    """Options of srun that apply only to a new allocation."""
    options: Sequence[str] = ()


@dataclass(frozen=True)
class Fleet:
    machines: Sequence[Machine]
    shaping: bool = True
    real_compute: bool = False
    patience_s: float = 120.0
    """How long the end of a run waits for a node that is down."""
    packages: Sequence[str] = ()
    join: JoinSpec | None = None
    slurm: SlurmSpec | None = None


class MachineError(Exception):
    """Why a machine cannot take part, and what to do about it."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}. {remedy}".strip())
        self.problem = problem


class ConnectionLost(MachineError):
    """The machine is gone or cut off, though it may be fit."""
