"""Compiled, the clock has the calendar queue, and uncompiled the heap of tuples. Both are also tested directly."""

import math
import random

import pytest

from gridloom.protocol.hosting.clock import Clock
from gridloom.protocol.hosting.events import Calendar, Event, TupleHeap


@pytest.mark.parametrize("make_queue", [Calendar, TupleHeap])
@pytest.mark.parametrize("seed", range(4))
def test_a_queue_gives_events_by_time_then_sequence(make_queue, seed):
    # Long enough for the calendar to change the length of its days several times, as the scale of the delays jumps.
    draw, queue, queued, now = random.Random(seed), make_queue(), {}, 0.0
    events = [Event() for _ in range(150)]
    for sequence in range(1, 40_000):
        if sequence % 8000 == 1:
            scale = draw.choice([1e-9, 1e-3, 1.0, 1e6])
        event = draw.choice(events)
        if event in queued:
            queue.remove(event)
        event.time = now + draw.choice([0, scale, scale * draw.random(), scale * draw.random(), 1e300, math.inf])
        event.sequence = sequence
        queue.push(event)
        queued[event] = (event.time, sequence)
        first = min(queued, key=queued.get)
        assert (queue.next_time(), queue.size()) == (first.time, len(queued))
        if first.time < 1e300 and draw.random() < 0.4:
            assert queue.pop() is first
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
