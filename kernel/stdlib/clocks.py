"""Model time for `time` and `datetime`. A run begins at the epoch, 1970-01-01 00:00 UTC."""

from __future__ import annotations

import gc
import os
import sys
import time
import weakref
from datetime import UTC, date, datetime
from types import BuiltinFunctionType
from typing import Any

from gridloom.kernel.stdlib.model_time import elapsed, shown
from gridloom.kernel.stdlib.patches import Patches, unpatched
from gridloom.kernel.tasks.this_thread import refuse, thread

_CPU_CLOCKS = ("process_time", "process_time_ns", "thread_time", "thread_time_ns")
_bound_earlier: dict[int, Any] = {}
_searched_for: weakref.WeakSet[Any] = weakref.WeakSet()


def _clock_gettime(agent: Any, real: object, which: int) -> float:
    if which in (time.CLOCK_PROCESS_CPUTIME_ID, time.CLOCK_THREAD_CPUTIME_ID):
        _refuse_cpu_time(agent, time.clock_gettime)
    return shown(agent) if which == time.CLOCK_REALTIME else elapsed(agent)


def _in_ns(read: Any) -> Any:
    return lambda *arguments: round(read(*arguments) * 1e9)


def _refuse_cpu_time(agent: object, real: Any) -> None:
    refuse(
        f"{'os' if real.__name__ == 'times' else 'time'}.{real.__name__}()",
        "Code takes no model time. Read a job's cpu_s, or time it with benchmark().",
    )


def sleep(agent: Any, real: object, seconds: float) -> None:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    if thread.slept_s is not None:
        thread.slept_s += float(seconds)
        elapsed(agent)  # It may be polling for what another task will do.
    elif seconds > 0:
        refuse("time.sleep()", "It would block the agent. Await asyncio.sleep(), or call it in asyncio.to_thread().")


def _at_seconds(agent: Any, real: Any, seconds: float | None = None) -> Any:
    return real(shown(agent) if seconds is None else seconds)


def _asctime(agent: Any, real: Any, *moment: object) -> Any:
    return real(*moment or [time.localtime()])


def _strftime(agent: Any, real: Any, layout: str, *moment: object) -> Any:
    return real(layout, *moment or [time.localtime()])


def _now(agent: Any, real: object, cls: Any, tz: Any = None) -> Any:
    return cls.fromtimestamp(shown(agent), tz)


def _utcnow(agent: Any, real: object, cls: Any) -> Any:
    return cls.fromtimestamp(shown(agent), UTC).replace(tzinfo=None)


def _today(agent: Any, real: object, cls: Any) -> Any:
    return cls.fromtimestamp(shown(agent))


_CLASS_METHODS: dict[str, Any] = {"now": _now, "utcnow": _utcnow, "today": _today}


def find_bound_methods(agent: Any) -> None:
    """Finds `default_factory=datetime.now` and the like, for an agent's class or function from before the run.

    That takes a pass over all objects, which is made once for each module that has such agents.
    """
    module = sys.modules.get(agent.__module__)
    subject = agent if module is None or module.__name__ == "__main__" else module  # A notebook adds to that one.
    if subject in _searched_for:
        return
    _searched_for.add(subject)
    copies = {id(unpatched(method)) for method in _bound_earlier.values()}
    for found in gc.get_referrers(datetime, date):
        if type(found) is BuiltinFunctionType and found.__name__ in _CLASS_METHODS and id(found) not in copies:
            _bound_earlier[id(found)] = found


def _bound(agent: Any, real: Any, *arguments: object, **options: object) -> Any:
    return _CLASS_METHODS[real.__name__](agent, real, real.__self__, *arguments, **options)


def patch(patches: Patches) -> None:
    readers: dict[str, Any] = {"time": shown, "monotonic": elapsed, "perf_counter": elapsed}
    for name, read in (readers | {"clock_gettime": _clock_gettime}).items():
        patches.replace(time, name, read, top_level=True)
        patches.replace(time, f"{name}_ns", _in_ns(read), top_level=True)
    for name in ("gmtime", "localtime", "ctime"):
        patches.replace(time, name, _at_seconds, top_level=True)
    patches.replace(time, "asctime", _asctime, top_level=True)
    patches.replace(time, "strftime", _strftime, top_level=True)
    patches.replace(time, "sleep", sleep)
    for name in _CPU_CLOCKS:
        patches.replace(time, name, _refuse_cpu_time)
    patches.replace(os, "times", _refuse_cpu_time)
    for name, read in _CLASS_METHODS.items():
        patches.replace_class_method(date if name == "today" else datetime, name, read)
    for method in _bound_earlier.values():
        patches.redirect(method, _bound, top_level=True)
