"""The rules by which tasks share a host."""

from types import SimpleNamespace

import pytest

from gridloom.protocol.packing import Room

pytestmark = pytest.mark.quick


def task(threads=1, memory_bytes=0.0):
    return SimpleNamespace(threads=threads, memory_bytes=memory_bytes)


def test_a_task_with_more_threads_than_cores_takes_the_whole_host():
    room = Room(4)
    assert (room.cores_for(task(16)), room.fits_now(task(16)), room.holding([task(16)]).free_cores) == (4, True, 0)
    assert [room.holding([task(2)]).fits_now(task(threads)) for threads in (2, 3, 16)] == [True, False, False]


def test_memory_is_never_overcommitted_but_may_be_filled_exactly():
    room = Room(8, 0.3).holding([task(1, 0.1), task(1, 0.1)])
    assert [room.fits_now(task(1, size)) for size in (0.1, 0.11)] == [True, False]
    assert [room.fits_when_idle(task(1, size)) for size in (0.3, 0.31)] == [True, False]
