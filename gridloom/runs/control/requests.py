"""What a caller and a live run say to each other on the run's socket.

The caller sends the token and one request. The run sends one reply, or for `Logs` a reply for each batch of lines.
All but the token are frames of msgpack.
"""

from __future__ import annotations

from typing import Any

import msgspec

FILE = "control.json"
ACTIONS_TABLE = "ctl_actions"
MAX_REQUEST_BYTES = 1 << 20
TOKEN_BYTES = 64


class Access(msgspec.Struct):
    """The content of `FILE`."""

    socket: str
    token: str


class Status(msgspec.Struct, tag=True):
    pass


class Fault(msgspec.Struct, tag=True):
    table: dict[str, Any]


class Heal(msgspec.Struct, tag=True):
    hosts: list[str]


class AddHosts(msgspec.Struct, tag=True):
    count: int
    group: str | None
    name: str | None
    table: dict[str, Any]


class Submit(msgspec.Struct, tag=True):
    name: str | None
    table: dict[str, Any]
    folder: str
    """The caller's, where a relative `file` is."""


class State(msgspec.Struct, tag=True):
    agent: str


class Logs(msgspec.Struct, tag=True):
    hosts: list[str]


class Where(msgspec.Struct, tag=True):
    hosts: str


class Speedup(msgspec.Struct, tag=True):
    factor: float | str


class Pause(msgspec.Struct, tag=True):
    pass


class Resume(msgspec.Struct, tag=True):
    pass


class Stop(msgspec.Struct, tag=True):
    pass


Request = Status | Fault | Heal | AddHosts | Submit | State | Logs | Where | Speedup | Pause | Resume | Stop


class Reply(msgspec.Struct):
    value: Any = None
    refusal: tuple[str, str, str, str] | None = None
    """The problem, remedy, file and place of an `InputError`."""
