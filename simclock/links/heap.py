# Compiled with mypyc.
"""Binary heaps in lists, whose items know their positions, so that any of them can leave or change its key.

The first item is the lowest. Unlike the clock's queue a heap can be looked into, and it is the same code compiled or
not, so ties fall the same way.
"""

from __future__ import annotations

from abc import abstractmethod
from typing import TypeVar

from mypy_extensions import i64


class Item:
    """In at most one heap at a time. The lowest `key` comes first, and among equal keys the lowest `order`.

    It is abstract and has three subclasses. With more classes than that, mypyc checks an item's type far more slowly.
    """

    @abstractmethod
    def __init__(self) -> None:
        self.key = 0.0
        self.order: i64 = 0
        self.position: i64 = -1
        """Negative while the item is in no heap."""


T = TypeVar("T", bound=Item)
V = TypeVar("V")


def put(heap: list[T], item: T, key: float) -> None:
    """Adds the item, or moves it if it is there already."""
    earlier, item.key = item.key, key
    if item.position < 0:
        item.position = len(heap)
        heap.append(item)
        _sift_up(heap, item)
    elif key < earlier:
        _sift_up(heap, item)
    else:
        _sift_down(heap, item)


def remove(heap: list[T], item: T) -> None:
    last = pop_last(heap)
    if last is not item:
        _place(heap, last, item.position)
        _sift_up(heap, last)
        if last.position == item.position:
            _sift_down(heap, last)
    item.position = -1


def pop_last(items: list[V]) -> V:
    """Where `pop` empties a list, Python moves its memory to the C library's allocator, which is slow."""
    if len(items) > 1:
        return items.pop()
    last = items[0]
    items.clear()
    return last


def _sift_up(heap: list[T], item: T) -> None:
    hole = item.position
    while hole > 0:
        above = (hole - 1) >> 1
        parent = heap[above]
        if not _before(item, parent):
            break
        _place(heap, parent, hole)
        hole = above
    if hole != item.position:
        _place(heap, item, hole)


def _sift_down(heap: list[T], item: T) -> None:
    hole = item.position
    size: i64 = len(heap)
    while (below := 2 * hole + 1) < size:
        if below + 1 < size:
            below += _before(heap[below + 1], heap[below])
        child = heap[below]
        if not _before(child, item):
            break
        _place(heap, child, hole)
        hole = below
    if hole != item.position:
        _place(heap, item, hole)


def _place(heap: list[T], item: T, position: i64) -> None:
    heap[position] = item
    item.position = position


def _before(one: Item, other: Item) -> bool:
    return one.order < other.order if one.key == other.key else one.key < other.key
