"""Finding hosts by globs of their names."""

from __future__ import annotations

import fnmatch
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property

from gridloom.model.errors import InputError, suggest


class HostNames:
    """Sorted names. A glob is tried only on those with its prefix, since a scenario may have a glob for each host."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    def pick(self, globs: Sequence[str]) -> list[int]:
        """The indices of the hosts that match any of the globs, in order. Each must match something."""
        picked: set[int] = set()
        for glob in globs:
            matched = self.matching(glob)
            if not matched:
                hint = f"Did you mean '{glob}-*'?" if self.matching(f"{glob}-*") else suggest(glob, self.names)
                raise InputError(f"'{glob}' matches no host", hint)
            picked.update(matched)
        return sorted(picked)

    def matching(self, glob: str) -> list[int]:
        head, order = re.split(r"[*?\[]", glob)[0], self._order
        width = None if head == glob else len(head)
        first, last = (find(order, head, key=lambda k: self.names[k][:width]) for find in (bisect_left, bisect_right))
        if glob in (head, f"{head}*"):
            return order[first:last]
        matches = re.compile(fnmatch.translate(glob)).match
        return [k for k in order[first:last] if matches(self.names[k])]

    @cached_property
    def _order(self) -> list[int]:
        return sorted(range(len(self.names)), key=self.names.__getitem__)
