"""Looks into a node's running agents, and changes nothing: their state, and the trace of followed hosts."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec

from gridloom.kernel.hosts.context import AgentSlot
from gridloom.kernel.hosts.injection import Injector
from gridloom.model.globs import HostNames

MAX_DEPTH = 4
MAX_ITEMS = 50
MAX_VALUES = 5000
MAX_TEXT = 500
MAX_FOLLOWED_BYTES = 1 << 20
"""For each poll. Further lines are only counted."""


def answer(injector: Injector, address: str) -> bytes:
    """JSON for a `Query`."""
    services = injector.services
    slot = services.router.find(address)
    assert isinstance(slot, AgentSlot)
    assert services.store_backend is not None
    agent = None if slot.context is None else slot.context.agent
    state = {"host_state": injector.states[slot.host_index].state(), "class": slot.group.agent_class.__name__}
    return msgspec.json.encode(
        state
        | {
            "incarnation": None if agent is None else slot.starts - 1,
            "attributes": None if agent is None else _Walk().fields(agent, 0),
            "store": _Walk().plain(services.store_backend.load(address), 0),
        }
    )


class _Walk:
    """Makes plain data of a bounded size. It reads attributes directly, so that no property or `__repr__` runs."""

    def __init__(self) -> None:
        self._left = MAX_VALUES
        self._open: set[int] = set()

    def plain(self, value: Any, depth: int) -> Any:
        """A value that cannot be read must not end the node."""
        try:
            return self._plain(value, depth)
        except Exception:
            return f"<{type(value).__name__}>"

    def _plain(self, value: Any, depth: int) -> Any:
        self._left -= 1
        if type(value).__module__ == "numpy":
            value = value[: MAX_ITEMS + 1].tolist() if getattr(value, "ndim", 0) == 1 else _scalar(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            return int(value) if value.bit_length() < 64 else f"<int of {value.bit_length()} bits>"
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, str):
            return value[:MAX_TEXT].encode(errors="backslashreplace").decode() + "..." * (len(value) > MAX_TEXT)
        listed = isinstance(value, list | tuple | set | frozenset | deque)
        sized = listed or isinstance(value, dict | bytes | bytearray)
        name = f"<{type(value).__name__}{f' of {len(value):,}' if sized else ''}>"
        if depth >= MAX_DEPTH or self._left < 0 or id(value) in self._open or isinstance(value, type):
            return name
        if listed:
            return [self.plain(item, depth + 1) for item in islice(value, MAX_ITEMS)] + [name] * (
                len(value) > MAX_ITEMS
            )
        if isinstance(value, dict):
            pairs = islice(value.items(), MAX_ITEMS)
            shown = {str(self.plain(key, depth + 1)): self.plain(item, depth + 1) for key, item in pairs}
            return shown | ({"...": name} if len(value) > MAX_ITEMS else {})
        return name if type(value).__module__.startswith(_NOT_AGENT_STATE) else self.fields(value, depth) or name

    def fields(self, value: object, depth: int) -> dict[str, Any]:
        slots = (vars(cls).get(key, ()) for cls in type(value).__mro__ for key in ("__slots__", "__mypyc_attrs__"))
        names = [*getattr(value, "__dict__", ()), *(name for own in slots for name in own)]
        names = [name for name in names if not name.startswith(("__", "_gridloom")) and hasattr(value, name)]
        self._open.add(id(value))
        fields = {name: self.plain(getattr(value, name), depth + 1) for name in names[: 2 * MAX_ITEMS]}
        self._open.remove(id(value))
        return fields


_NOT_AGENT_STATE = ("gridloom.kernel", "gridloom.simclock", "gridloom.deploy", "asyncio", "builtins", "random")


def _scalar(value: Any) -> Any:
    return value.item() if getattr(value, "ndim", 1) == 0 else f"<{type(value).__name__}>"


class Follower:
    """Has the followed hosts traced, and keeps their lines out of `trace.jsonl` unless `--trace` asks for them."""

    def __init__(self, injector: Injector, traced_globs: Sequence[str]) -> None:
        self.skipped = 0
        """The lines for which there was no room."""
        self._injector = injector
        self._globs = traced_globs
        self._traced: set[str] = set()
        self._followed: set[str] = set()
        self._lines = bytearray()

    def follow(self, hosts: Sequence[int]) -> None:
        """Call it again once hosts have been added."""
        services = self._injector.services
        names = services.host_names()
        known = HostNames(names)
        self._traced = {names[i] for glob in self._globs for i in known.matching(glob)}
        self._followed = {names[i] for i in hosts}
        wanted = self._traced | self._followed
        for mailbox in services.router.mailboxes:
            mailbox.traced = names[mailbox.host_index] in wanted
        for i, state in self._injector.states.items():
            state.traced_as = names[i] if names[i] in wanted else None
        services.tracer.tap = self._tap if hosts else None

    def take_lines(self) -> tuple[bytes, int]:
        taken = bytes(self._lines), self.skipped
        self._lines, self.skipped = bytearray(), 0
        return taken

    def _tap(self, event: str, host: str, details: Mapping[str, Any]) -> bool:
        services = self._injector.services
        hosts = {details[end].partition("@")[2] for end in ("from", "to")} if event == "lost" else {host}
        if not (services.replaying or hosts.isdisjoint(self._followed)):
            if len(self._lines) < MAX_FOLLOWED_BYTES:
                self._lines += services.tracer.line(event, host, details)
            else:
                self.skipped += 1
        return not hosts.isdisjoint(self._traced)
