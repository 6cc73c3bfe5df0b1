"""The error for input that the user can mend."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """Bad input: what is wrong, in which file, at which key or line, and what to do about it."""

    def __init__(self, problem: str, remedy: str = "", file: Path | str = "", place: str = "") -> None:
        super().__init__(problem, remedy, str(file), place)
        self.problem = problem
        self.remedy = remedy
        self.file = str(file)
        self.place = place

    def __str__(self) -> str:
        text = ": ".join(part for part in (self.file, self.place, self.problem) if part)
        return f"{text}. {self.remedy}" if self.remedy else text


@contextmanager
def located(file: Path | str = "", place: str = "") -> Iterator[None]:
    """Adds a file and a place to the `InputError`s of a block.

    Keys nest with dots. An error that already names another file keeps it, after the place that led there.
    """
    try:
        yield
    except InputError as error:
        if error.file and error.file != str(file):
            inner = str(InputError(error.problem, "", error.file, error.place))
            raise InputError(inner, error.remedy, file, place) from None
        joint = "" if error.place.startswith("[") or not (place and error.place) else "."
        raise InputError(error.problem, error.remedy, file, place + joint + error.place) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for a name that is not known: the nearest one, or else the first few."""
    names = list(known)
    folded = {name.lower(): name for name in names[:5000]}
    nearest = difflib.get_close_matches(word.lower(), folded, n=1)
    if nearest:
        return f"Did you mean '{folded[nearest[0]]}'?"
    if not names:
        return "None is defined."
    return f"Choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
