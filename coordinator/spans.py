"""Lists of slots as runs of neighbours, so that a request for 100,000 tasks is as small as one for ten."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

Spans = tuple[tuple[int, int, int], ...]
"""Each run's first slot, its length, and a mark that its slots share: their generation, or their group."""


def pack(slots: Iterable[tuple[int, int]]) -> Spans:
    spans: list[list[int]] = []
    for slot, mark in slots:
        if spans and spans[-1][0] + spans[-1][1] == slot and spans[-1][2] == mark:
            spans[-1][1] += 1
        else:
            spans.append([slot, 1, mark])
    return tuple([(first, length, mark) for first, length, mark in spans])


def unpack(spans: Spans) -> Iterator[tuple[int, int]]:
    return ((slot, mark) for first, length, mark in spans for slot in range(first, first + length))


def size(spans: Spans) -> int:
    return sum([length for _, length, _ in spans])


def without_front(spans: Spans, count: int) -> Spans:
    for place, (first, length, mark) in enumerate(spans):
        if count < length:
            return ((first + count, length - count, mark), *spans[place + 1 :])
        count -= length
    return ()
