"""The only functions of the kernel that have two implementations: these, and those in C in `native/`.

Both give the same results. Where compiled code calls one of these, setup.py makes it call the C version directly, with
the types of the annotations here. So a queue or stepper must not pass between compiled and uncompiled code.
"""

from __future__ import annotations

import asyncio
import heapq
import math
import struct
from collections.abc import Generator
from contextvars import Context
from typing import Any

import msgspec
from mypy_extensions import i32, i64

_RANK = 1 << 44
_SCALARS = frozenset({int, float, str, bytes, bool, type(None)})
_pack_float = struct.Struct(">Bd").pack_into


def in_c() -> bool:
    return False


class _Queue:
    def __init__(self) -> None:
        self.heap: list[tuple[float, int]] = []
        """Times and tickets. Cancelled entries stay in it until they make up half of it."""
        self.events: dict[int, Any] = {}
        self.pushes = 0


def new_queue() -> Any:
    """A priority queue that orders events by time, then by rank (from -1 to 2**20 - 2), then as they were pushed."""
    return _Queue()


def push(queue: Any, event: Any, time: float, rank: i32, working_set: Any) -> i32:
    """Returns a ticket for `cancel`, never negative. In C, the working set is prefetched before the event is due."""
    queue.pushes += 1
    ticket: int = (rank + 1) * _RANK + queue.pushes
    queue.events[ticket] = event
    heapq.heappush(queue.heap, (time, ticket))
    return ticket


def cancel(queue: Any, ticket: i32) -> None:
    del queue.events[ticket]
    if len(queue.heap) > 2 * len(queue.events) + 64:
        queue.heap = [entry for entry in queue.heap if entry[1] in queue.events]
        heapq.heapify(queue.heap)


def pop(queue: Any, until: float) -> Any:
    """The first event, or None unless one is due by then."""
    while queue.heap and queue.heap[0][0] <= until:
        event = queue.events.pop(heapq.heappop(queue.heap)[1], None)
        if event is not None:
            return event
    return None


def next_time(queue: Any) -> float:
    while queue.heap and queue.heap[0][1] not in queue.events:
        heapq.heappop(queue.heap)
    return float(queue.heap[0][0]) if queue.heap else math.inf


def next_rank(queue: Any) -> i32:
    """The rank of the first event. There must be one."""
    next_time(queue)
    rank: int = queue.heap[0][1] // _RANK - 1
    return rank


def queued(queue: Any) -> i64:
    return len(queue.events)


class _Stepper:
    def __init__(self, loop: Any) -> None:
        self.loop = loop
        self.result: object = None


def new_stepper(loop: Any) -> Any:
    """A stepper runs the coroutines of a loop's tasks from one `await` to the next."""
    return _Stepper(loop)


def enter_task(stepper: Any, task: Any) -> None:
    """Makes the task the one that `asyncio.current_task` gives."""
    asyncio._enter_task(stepper.loop, task)


def leave_task(stepper: Any, task: Any) -> None:
    asyncio._leave_task(stepper.loop, task)


def offer(stepper: Any, waitable: Any) -> Generator[Any, Any, Any]:
    """The iterator behind `await waitable`. It yields that, and returns what the coroutine is resumed with."""
    return (yield waitable)


def resume(stepper: Any, context: Context, coroutine: Any, value: Any) -> Any:
    """What the coroutine yields next; or if it returns, the stepper, which then has its result."""
    try:
        return context.run(coroutine.send, value)
    except StopIteration as stop:
        stepper.result = stop.value
        return stepper


def take_result(stepper: Any) -> Any:
    result, stepper.result = stepper.result, None
    return result


def call_method(target: Any, name: str, first: Any, second: Any) -> Any:
    """In C, it makes no bound method."""
    return getattr(target, name)(first, second)


def is_plain(value: Any, frozen: Any, levels: i32) -> bool:
    """Whether it has only built-in scalars, in up to `levels` of tuples and frozen Structs such as `frozen`."""
    parts = [value]
    while parts := [part for part in parts if type(part) not in _SCALARS]:
        outer, parts, levels = parts, [], levels - 1
        for part in outer:
            is_frozen = type(type(part)) is type(frozen) and part.__struct_config__.frozen
            if levels < 0 or not (is_frozen or type(part) is tuple):
                return False
            parts += msgspec.structs.astuple(part) if is_frozen else part
    return True


def pack_float(buffer: bytearray, offset: i32, value: float) -> None:
    """Writes the value's msgpack encoding, which has nine bytes."""
    _pack_float(buffer, offset, 0xCB, value)


def find_working_set(root: Any) -> Any:
    """In C, the addresses of the objects that can be reached from `root` and are not widely shared, for prefetching."""
    return None


def prefetch_floats(floats: Any, first: i64) -> None:
    """In C, prefetches a dozen or so items of an array of floats, from this index on."""


def use_huge_pages(on: bool) -> None:
    """In C and on Linux, sets whether Python's new objects go on huge pages."""
