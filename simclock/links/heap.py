# Compiled with mypyc.
"""A binary heap whose items know their positions, so that any of them can leave or change its key.

Unlike the clock's queue it can be looked into, and it is the same code compiled or not, so ties fall the same way.
"""

from __future__ import annotations

from typing import Generic, TypeVar


class Item:
    """In at most one heap at a time. The lowest `key` comes first, and among equal keys the lowest `order`."""

    def __init__(self) -> None:
        self.key = 0.0
        self.order = 0
        self.position = -1
        """Negative while the item is in no heap."""


T = TypeVar("T", bound=Item)


class Heap(Generic[T]):
    def __init__(self) -> None:
        self.items: list[T] = []
        """The first is the lowest."""

    def put(self, item: T, key: float) -> None:
        """Adds the item, or moves it if it is here already."""
        item.key = key
        if item.position < 0:
            item.position = len(self.items)
            self.items.append(item)
        self._sift(item, item.position)

    def remove(self, item: T) -> None:
        last = self.items.pop()
        if last is not item:
            self._sift(last, item.position)
        item.position = -1

    def _sift(self, item: T, start: int) -> None:
        items = self.items
        hole = start
        while hole > 0:
            above = (hole - 1) >> 1
            parent = items[above]
            if not _before(item, parent):
                break
            items[hole] = parent
            parent.position = hole
            hole = above
        if hole == start:
            size = len(items)
            below = 2 * hole + 1
            while below < size:
                child = items[below]
                if below + 1 < size:
                    other = items[below + 1]
                    if _before(other, child):
                        child = other
                        below += 1
                if not _before(child, item):
                    break
                items[hole] = child
                child.position = hole
                hole = below
                below = 2 * hole + 1
        items[hole] = item
        item.position = hole


def _before(one: Item, other: Item) -> bool:
    return one.key < other.key or (one.key == other.key and one.order < other.order)
