"""An incomplete hypercube: `size` groups at positions 0 to size - 1, where neighbours differ in one bit."""

from __future__ import annotations

from functools import lru_cache
from itertools import islice


def dimension(size: int) -> int:
    return (size - 1).bit_length()


def buddies(position: int, size: int) -> tuple[int, ...]:
    """The positions to which a group forwards what it cannot place, first choice first."""
    return _lists(size)[0][position]


def watchers(position: int, size: int) -> tuple[int, ...]:
    """The positions that have this one as a buddy."""
    return _lists(size)[1][position]


def next_hop(position: int, target: int) -> int:
    """Clears bits before it sets any. So no hop is at a higher position than both ends, and every hop exists."""
    surplus = position & ~target
    if surplus:
        return position ^ (1 << (surplus.bit_length() - 1))
    lacking = target & ~position
    return position | (lacking & -lacking)


def children(position: int, source: int, size: int) -> list[int]:
    """The neighbours to which a group passes a broadcast: those whose route to `source` starts with that group."""
    neighbours = (position ^ (1 << bit) for bit in range(dimension(size)))
    return [other for other in neighbours if other < size and other != source and next_hop(other, source) == position]


@lru_cache(maxsize=16)
def _lists(size: int) -> tuple[list[tuple[int, ...]], list[tuple[int, ...]]]:
    bits = dimension(size)
    masks = sorted(range(1, 1 << bits), key=lambda mask: (mask.bit_count(), mask))
    lists = [tuple(islice((own ^ mask for mask in masks if own ^ mask < size), bits)) for own in range(size)]
    reverse: list[list[int]] = [[] for _ in range(size)]
    for own, chosen in enumerate(lists):
        for buddy in chosen:
            reverse[buddy].append(own)
    return lists, [tuple(groups) for groups in reverse]
