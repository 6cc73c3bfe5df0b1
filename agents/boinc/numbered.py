# Compiled with mypyc.
"""A table of things by their numbers, for a server's millions of units and tasks."""

from __future__ import annotations

from typing import Final, Generic, TypeVar

T = TypeVar("T")

_PAGE_BITS: Final = 5
_PAGE_SIZE: Final = 1 << _PAGE_BITS


class _Page(Generic[T]):
    def __init__(self) -> None:
        self.items: list[T | None] = [None] * _PAGE_SIZE
        self.count = 0


class Numbered(Generic[T]):
    """Neighbouring numbers share a page. If most are in use, an entry takes 15 bytes, where a dict's takes 90."""

    def __init__(self) -> None:
        self._pages: dict[int, _Page[T]] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __contains__(self, number: int) -> bool:
        return self.get(number) is not None

    def __getitem__(self, number: int) -> T:
        item = self.get(number)
        if item is None:
            raise KeyError(number)
        return item

    def get(self, number: int) -> T | None:
        page = self._pages.get(number >> _PAGE_BITS)
        return None if page is None else page.items[number % _PAGE_SIZE]

    def put(self, number: int, item: T) -> None:
        page = self._pages.get(number >> _PAGE_BITS)
        if page is None:
            page = self._pages[number >> _PAGE_BITS] = _Page()
        if page.items[number % _PAGE_SIZE] is None:
            page.count += 1
            self._count += 1
        page.items[number % _PAGE_SIZE] = item

    def pop(self, number: int) -> T | None:
        """None if there is no such number."""
        page = self._pages.get(number >> _PAGE_BITS)
        item = None if page is None else page.items[number % _PAGE_SIZE]
        if page is not None and item is not None:
            page.items[number % _PAGE_SIZE] = None
            page.count -= 1
            self._count -= 1
            if not page.count:
                del self._pages[number >> _PAGE_BITS]
        return item

    def values(self) -> list[T]:
        """In the order of their numbers."""
        return [item for key in sorted(self._pages) for item in self._pages[key].items if item is not None]
