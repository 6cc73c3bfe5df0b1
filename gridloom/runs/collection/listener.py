"""The `RunListener` that a runtime is given, and the signal handlers that make it stop the run."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from gridloom.deploy.streams import discarding_once_closed
from gridloom.protocol.output import Output
from gridloom.runs.collection.collector import Collector
from gridloom.runs.collection.progress import ProgressDisplay


class Listener:
    """Passes a runtime's output to the collector, shows progress and warnings, and tells the runtime when to stop."""

    def __init__(self, collector: Collector, verbose: bool) -> None:
        self.stop = False
        self.display: ProgressDisplay | None = None
        self._collector = collector
        self._verbose = verbose

    def take(self, output: Output) -> None:
        self._collector.take(output)

    def carry_on(self, now: float) -> bool:
        if self.display is not None:
            self.display.show(now)
        return not (self.stop or self._collector.system_error())

    def warn(self, warnings: Iterable[str]) -> None:
        for text in dict.fromkeys(warnings) if self._verbose else ():
            print(f"warning: {text}", file=sys.stderr)


@contextmanager
def stopping_on_signals(listener: Listener) -> Iterator[None]:
    """The first Ctrl-C or signal stops the run between two events. A second breaks into an agent that never waits.

    A terminal that closes sends SIGHUP more than once, and takes no more output. The summary must still be written.
    """

    def stop(number: int, frame: object) -> None:
        if listener.stop and number in (signal.SIGINT, signal.SIGTERM):
            raise KeyboardInterrupt
        listener.stop = True

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(discarding_once_closed())
            numbers = [signal.SIGINT, signal.SIGTERM]
            if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored by nohup.
                numbers.append(signal.SIGHUP)
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, stop) or signal.SIG_DFL)
        yield
