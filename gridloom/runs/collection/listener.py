"""The `RunListener` that a runtime is given, and the signal handlers that make it stop the run."""

from __future__ import annotations

import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from gridloom.deploy.streams import discarding_once_closed
from gridloom.kernel.stdlib.patches import unpatched
from gridloom.protocol.output import Output, Rows
from gridloom.runs.collection.collector import Collector
from gridloom.runs.collection.progress import Estimate, ProgressDisplay
from gridloom.runs.status import State, StatusWriter

_SAME_SIGNAL_S = 0.2
"""Signals this close together count as one: `timeout` signals its child and then the whole process group."""


class StopRequest:
    stop = False


class Listener(StopRequest):
    """Passes a runtime's output to the collector, shows progress and warnings, and tells the runtime when to stop."""

    def __init__(self, collector: Collector, estimate: Estimate, status: StatusWriter, verbose: bool) -> None:
        self.warned: set[str] = set()
        self.display: ProgressDisplay | None = None
        self._collector = collector
        self._estimate = estimate
        self._status = status
        self._verbose = verbose
        self._now = 0.0

    def take(self, output: Output) -> None:
        self._collector.take(output)
        if doubts := self._collector.files.doubts:
            self.warn([doubts.pop()])
        if isinstance(output, Rows) and output.table == "ctl_actions":
            for action in output.pick("time_s", "action", "text"):
                self._on_action(*action)

    def should_continue(self, now: float) -> bool:
        now = self._now = max(now, self._now)  # A node that returns reports 0 until it has caught up.
        if now == 0:
            self._estimate.restart(now)  # The time for setting up would distort it.
        if self._status.is_due(now):
            self._status.advance(now, *self._estimate.describe(now))
        if self.display is not None and self.display.is_due():
            part, text = self._estimate.describe(now)
            status = self._status.status
            self.display.show(part, status.describe() if status.state == "paused" else text)
        return not (self.stop or self._collector.system_error())

    def warn(self, warnings: Iterable[str]) -> None:
        for text in dict.fromkeys(warnings) if self._verbose else ():
            self.warned.add(text)
            print(f"warning: {text}", file=sys.stderr)

    def set_state(self, state: State) -> None:
        self._status.status.model_s = self._now
        self._status.set_state(state)
        self._collector.monitor.hold_clock(state != "running")

    def _on_action(self, time_s: float, action: str, text: str) -> None:
        self._collector.monitor.add_action(time_s, action, text)
        if action in ("pause", "resume", "stop"):
            self.set_state("paused" if action == "pause" else "running")
        if action in ("resume", "speedup"):
            self._estimate.restart(self._now)


@contextmanager
def stopping_on_signals(listener: StopRequest) -> Iterator[None]:
    """The first Ctrl-C or signal stops the run between two events. A second breaks into an agent that never waits.

    A terminal that closes sends SIGHUP more than once, and takes no more output. The summary must still be written.
    """
    first_at, monotonic = 0.0, unpatched(time.monotonic)  # The handler may run within an agent's step.

    def stop(number: int, frame: object) -> None:
        nonlocal first_at
        if not listener.stop:
            listener.stop, first_at = True, monotonic()
        elif number in (signal.SIGINT, signal.SIGTERM) and monotonic() - first_at > _SAME_SIGNAL_S:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(discarding_once_closed())
            numbers = [signal.SIGINT, signal.SIGTERM]
            if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored by nohup.
                numbers.append(signal.SIGHUP)
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, stop) or signal.SIG_DFL)
        yield
