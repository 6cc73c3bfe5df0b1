"""Puts the replacements of the standard library in place while any thread runs agents, and takes them away after."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.hosts.context import AgentSlot, KernelContext
from gridloom.kernel.stdlib import clocks, files, libraries, network, randomness, tasks, threads
from gridloom.kernel.stdlib.cpython import require_gil
from gridloom.kernel.stdlib.patches import Patches
from gridloom.kernel.stdlib.programs import import_for_each_program, top_level_of
from gridloom.kernel.stdlib.running import TopLevel
from gridloom.kernel.tasks.this_thread import on_clock, outside_the_model, thread


class _Installation:
    """There is one for the process, which several threads may use at once."""

    def __init__(self) -> None:
        self._patches = Patches()
        self._users: set[object] = set()
        self._libraries: set[str] = set()
        """Those that are patched."""
        self._lock = threading.RLock()

    @contextmanager
    def held(self, clock: Clock) -> Iterator[None]:
        user = object()
        try:
            with self._lock:
                if not self._users:
                    self._patch()
                self._users.add(user)
                self._patch_libraries()
            with on_clock(clock):
                yield
        finally:
            try:
                self._release(user)
            except KeyboardInterrupt:
                self._release(user)
                raise

    def _release(self, user: object) -> None:
        with self._lock:
            self._users.discard(user)
            if not self._users:
                self._libraries.clear()
                self._patches.undo()
        files.flush_quietly()

    def _patch(self) -> None:
        require_gil()
        for module in (clocks, files, randomness, threads, network, tasks):
            module.patch(self._patches)
        self._patches.replace(sys.modules["_frozen_importlib"], "_find_and_load", self._import, top_level=True)

    def _patch_libraries(self) -> None:
        for name, patch in libraries.PATCHES.items():
            module = None if name in self._libraries else sys.modules.get(name)
            if module is not None and not getattr(module.__spec__, "_initializing", False):
                patch(self._patches, module)
                self._libraries.add(name)

    def _import(self, agent: Any, real: Any, name: str, *arguments: object) -> Any:
        """A library stays imported after the run, so what it draws or times as it loads must be real."""
        if name in sys.modules or (isinstance(agent, TopLevel) and agent.is_neighbour(name)):
            return real(name, *arguments)
        if (top_level := top_level_of(agent)) is not None and top_level.is_neighbour(name):
            return import_for_each_program(top_level, partial(real, name, *arguments))
        module = outside_the_model(agent, real, name, *arguments)
        with self._lock:
            self._patch_libraries()
        return module


_INSTALLATION = _Installation()


def importing(folder: Path) -> Any:
    """The context in which a user's file, and the neighbours that it imports, run their top-level code."""
    return _INSTALLATION.held(TopLevel(folder).clock)


def watching_files() -> Any:
    """The context for a user's code that is not modelled. The files that it opens are flushed as an agent's are."""
    return _INSTALLATION.held(thread.clock)


class StandardLibrary:
    """One run's part of it. The sockets are imported on first use, since most runs have none."""

    def __init__(self, loop: Any, clock: Clock) -> None:
        self._loop = loop
        self._clock = clock
        self._network: Any = None

    def installed(self) -> Any:
        """The context in which this thread runs the agents."""
        return _INSTALLATION.held(self._clock)

    def new_socket_loop(self, agent: KernelContext) -> Any:
        from gridloom.kernel.sockets.loop import SocketLoop

        return SocketLoop(self._loop, self.network(agent.slot), agent)

    def network(self, slot: AgentSlot) -> Any:
        if self._network is None:
            from gridloom.kernel.sockets.network import SocketNetwork

            self._network = SocketNetwork(slot.services)
        return self._network
