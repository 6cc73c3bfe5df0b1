"""A fleet as its file describes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

DEFAULT_FOLDER = "~/.cache/gridloom"
MAX_NODES = 256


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
    access: Literal["local", "ssh", "join"]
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


@dataclass(frozen=True)
class JoinSpec:
    """Where machines without SSH join, and the secret that they must have."""

    address: str
    port: int
    secret: str = field(repr=False)
    wait_s: float = 300.0


@dataclass(frozen=True)
class Fleet:
    machines: Sequence[Machine]
    shaping: bool = True
    real_compute: bool = False
    patience_s: float = 120.0
    """How long the end of a run waits for a node that is down."""
    packages: Sequence[str] = ()
    join: JoinSpec | None = None


class MachineError(Exception):
    """Why a machine cannot take part, and what to do about it."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}. {remedy}".strip())
        self.problem = problem
