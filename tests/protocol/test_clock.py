"""Compiled, the clock has the queue in C, and uncompiled the one in Python."""

import math
import random

import pytest

from gridloom.protocol.hosting.clock import Clock
from gridloom.protocol.hosting.events import Event, parts


@pytest.mark.parametrize("seed", range(4))
def test_the_queue_gives_events_by_time_then_rank_then_arrival(seed):
    draw, queue, queued, now = random.Random(seed), parts.Queue(), {}, 0.0
    events = [object() for _ in range(draw.choice([6, 150]))]
    for arrival in range(10_000):
        event = draw.choice(events)
        if event in queued:
            queue.cancel(queued[event][-1])
        time, rank = now + draw.choice([0, 1.0, draw.random(), draw.random(), 1e300, math.inf]), draw.randint(-1, 1)
        queued[event] = time, rank, arrival, queue.push(event, time, rank, parts.survey([[], {1: ()}]))
        first = min(queued, key=queued.get)
        time = queued[first][0]
        assert (queue.next_time(), queue.size()) == (time, len(queued))
        assert queue.pop(math.nextafter(time, -math.inf)) is None
        if time < 1e300 and draw.random() < 0.4:
            assert queue.pop(time) is first
            now = queued.pop(first)[0]


class Noting(Event):
    def __init__(self, clock, log, name, then=lambda: None):
        super().__init__()
        self.action = lambda: (log.append((clock.now, name)), then())

    def fire(self):
        self.action()


def test_ready_events_run_before_timed_ones_and_the_past_means_now():
    clock, log = Clock(), []

    def follow_up():
        clock.schedule(Noting(clock, log, "past"), 0.0)
        clock.schedule_first(Noting(clock, log, "next"), 2.0)
        clock.soon(Noting(clock, log, "ready"))

    moved = Noting(clock, log, "moved")
    clock.schedule_last(Noting(clock, log, "last"), 2.0)
    clock.schedule(moved, 1.0)
    clock.schedule(Noting(clock, log, "first", follow_up), 2.0)
    clock.schedule(moved, 2.0)
    clock.schedule(Noting(clock, log, "beyond"), 3.0)
    assert not clock.advance(2.0, 2)
    assert clock.advance(2.0, 100)
    assert log == [(2, "first"), (2, "ready"), (2, "next"), (2, "moved"), (2, "past"), (2, "last")]
    assert clock.next_time() == 3
