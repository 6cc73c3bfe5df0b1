"""Lazy sequences with an item for each host, so that a million equal hosts take no more memory than one."""

from __future__ import annotations

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, repeat
from typing import Any, TypeVar

T = TypeVar("T")

MAX_LISTED = 50_000


class _LazySequence(Sequence[T]):
    def __init__(self, count: int) -> None:
        self._indices = range(count)

    @abstractmethod
    def _at(self, index: int) -> T: ...

    def __getitem__(self, index: Any) -> Any:
        picked = self._indices[index]
        return list(map(self._at, picked)) if isinstance(picked, range) else self._at(picked)

    def __len__(self) -> int:
        return len(self._indices)


class Repeated(_LazySequence[T]):
    def __init__(self, value: T, count: int) -> None:
        super().__init__(count)
        self.value = value

    def _at(self, index: int) -> T:
        return self.value

    def __iter__(self) -> Iterator[T]:
        return repeat(self.value, len(self))


class Mapped(_LazySequence[T]):
    """Like `map`, over sequences of one length. An item is made anew each time that it is asked for."""

    def __init__(self, make: Callable[..., T], *columns: Sequence[Any]) -> None:
        super().__init__(len(columns[0]))
        self._make = make
        self._columns = columns

    def _at(self, index: int) -> T:
        return self._make(*[column[index] for column in self._columns])

    def __iter__(self) -> Iterator[T]:
        return map(self._make, *self._columns)


class Chained(_LazySequence[T]):
    def __init__(self, parts: Sequence[Sequence[T]]) -> None:
        self.parts = parts
        self._firsts = [0, *accumulate(map(len, parts))]
        super().__init__(self._firsts[-1])

    def _at(self, index: int) -> T:
        part = bisect_right(self._firsts, index) - 1
        return self.parts[part][index - self._firsts[part]]

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.parts)


def listed_if_short(items: Sequence[T]) -> Sequence[T]:
    """A list is far quicker to read, and is worth its memory up to `MAX_LISTED` items."""
    return list(items) if len(items) <= MAX_LISTED else items
