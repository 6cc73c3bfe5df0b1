# Compiled with mypyc.
"""Run-length encoding of slots, so that a request for 100,000 tasks is as small as one for ten."""

from collections.abc import Iterable, Iterator

SlotRanges = tuple[tuple[int, int, int], ...]
"""Each range is its first slot, its length, and a tag that its slots share: their generation, or their group."""


def pack(slots: Iterable[tuple[int, int]]) -> SlotRanges:
    ranges: list[tuple[int, int, int]] = []
    first = length = shared = 0
    for slot, tag in slots:
        if slot != first + length or tag != shared:
            if length:
                ranges.append((first, length, shared))
            first, length, shared = slot, 0, tag
        length += 1
    if length:
        ranges.append((first, length, shared))
    return tuple(ranges)


def unpack(ranges: SlotRanges) -> Iterator[tuple[int, int]]:
    for first, length, tag in ranges:
        for slot in range(first, first + length):
            yield slot, tag


def count_slots(ranges: SlotRanges) -> int:
    return sum(length for _, length, _ in ranges)


def drop_first(ranges: SlotRanges, count: int) -> SlotRanges:
    for index, (first, length, tag) in enumerate(ranges):
        if count < length:
            return ((first + count, length - count, tag), *ranges[index + 1 :])
        count -= length
    return ()
