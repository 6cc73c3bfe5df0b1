"""`InputError`, and helpers that word error messages."""

from __future__ import annotations

import errno
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

OUT_OF_MEMORY = "the run needs more memory than it may take. Use fewer hosts or tasks, or allow it more memory."

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class InputError(ValueError):
    """Bad input: what is wrong, in which file, at which key or line, and what to do about it."""

    def __init__(self, problem: str, remedy: str = "", file: Path | str = "", place: str = "") -> None:
        problem, remedy, file, place = shortened(problem), shortened(remedy), shortened(str(file)), shortened(place)
        super().__init__(problem, remedy, file, place)
        self.problem = problem
        self.remedy = remedy
        self.file = file
        self.place = place

    def __str__(self) -> str:
        text = ": ".join(part for part in (self.file, self.place, self.problem) if part)
        return f"{text}. {self.remedy}" if self.remedy else text


def shortened(text: str) -> str:
    """Cuts the middle out of very long words and texts, since errors quote their input."""
    if len(text) > 2000:
        text = f"{text[:1000]}...{text[-500:]}"
    return re.sub(r"\S{400,}", lambda word: f"{word[0][:100]}...{word[0][-100:]}", text)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Adds the path to the error of a full disk, which has none if the file was already open."""
    try:
        yield
    except OSError as error:
        if error.filename is None and is_out_of_room(error):
            error.filename = str(path)
        raise


def is_out_of_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _NO_ROOM


def describe_os_error(error: OSError) -> str:
    if not is_out_of_room(error):
        return shortened(str(error))
    remedy = "Free some space, or choose another place with --out."
    return str(
        InputError(f"there is no room to write ({error.strerror})", remedy, error.filename2 or error.filename or "")
    )


class located:
    """Adds a file and a place to the `InputError`s of a block.

    Keys nest with dots. An error that already names another file keeps it, after the place that led there.
    """

    def __init__(self, file: Path | str = "", place: str = "") -> None:
        self._file = file
        self._place = place

    def __enter__(self) -> None:
        return

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            raise self._with_location(error) from None

    def _with_location(self, error: InputError) -> InputError:
        file, place = self._file, self._place
        if error.file and error.file != shortened(str(file)):
            return InputError(str(InputError(error.problem, "", error.file, error.place)), error.remedy, file, place)
        joint = "" if error.place.startswith("[") or not (place and error.place) else "."
        return InputError(error.problem, error.remedy, file, place + joint + error.place)


def nearest(word: str, known: Iterable[str], likeness: float) -> str | None:
    """The known word that is most like this one, if any has that likeness, from 0 to 1."""
    from difflib import get_close_matches  # Most runs have no mistake.

    return next(iter(get_close_matches(word, list(known), 1, likeness)), None)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint if the word is nearly a known one, or else an empty text."""
    near = nearest(word, known, 0.8)
    return "" if near is None else f"Did you mean '{near}'?"


def suggest(word: str, known: Iterable[str]) -> str:
    """A remedy for a name that is not known: the nearest one, or else the first few."""
    names = list(known)
    folded = {name.lower(): name for name in names[:5000]}
    if (near := nearest(word[:200].lower(), folded, 0.6)) is not None:
        return f"Did you mean '{folded[near]}'?"
    if not names:
        return "None is defined."
    return f"Choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"


def warn_of_unraisable(unraisable: Any) -> None:
    """A `sys.unraisablehook` for errors that belong to no running agent: one line for each, with no traceback."""
    error, frames, place = unraisable.exc_value, unraisable.exc_traceback, ""
    if isinstance(error, Exception) and not isinstance(error, MemoryError):
        while frames is not None:
            place, frames = f" at {frames.tb_frame.f_code.co_filename}, line {frames.tb_lineno}", frames.tb_next
        _warn_once(f"Python ignored an error while it freed an object{place}: {error!r:.200}")


@cache
def _warn_once(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
