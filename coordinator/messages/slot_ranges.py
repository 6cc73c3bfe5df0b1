"""Run-length encoding of slots, so that a request for 100,000 tasks is as small as one for ten."""

from collections.abc import Iterable, Iterator

SlotRanges = tuple[tuple[int, int, int], ...]
"""Each range is its first slot, its length, and a tag that its slots share: their generation, or their group."""


def pack(slots: Iterable[tuple[int, int]]) -> SlotRanges:
    ranges: list[list[int]] = []
    for slot, tag in slots:
        if ranges and ranges[-1][0] + ranges[-1][1] == slot and ranges[-1][2] == tag:
            ranges[-1][1] += 1
        else:
            ranges.append([slot, 1, tag])
    return tuple([(first, length, tag) for first, length, tag in ranges])


def unpack(ranges: SlotRanges) -> Iterator[tuple[int, int]]:
    return ((slot, tag) for first, length, tag in ranges for slot in range(first, first + length))


def count_slots(ranges: SlotRanges) -> int:
    return sum([length for _, length, _ in ranges])


def drop_first(ranges: SlotRanges, count: int) -> SlotRanges:
    for index, (first, length, tag) in enumerate(ranges):
        if count < length:
            return ((first + count, length - count, tag), *ranges[index + 1 :])
        count -= length
    return ()
