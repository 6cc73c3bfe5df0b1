"""Opens a user's text file."""

from __future__ import annotations

import stat
from pathlib import Path

from gridloom.model.errors import InputError

MB = 1_000_000

_SAVE_AS_TEXT = "Save it as plain text in UTF-8; unpack it first if it is compressed."


def read_text(path: Path, limit_bytes: int) -> str:
    """The file's text, without a byte-order mark and with every line ending as a line feed."""
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        raise _unopened(path, error) from None
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a device or a pipe"
        raise InputError(f"this is {kind}, not a file", "Name a text file.", path)
    if status.st_size > limit_bytes:
        raise InputError(
            f"the file is too large: {status.st_size:,} bytes, where the limit is {limit_bytes:,}",
            "Check that it is the right file, or keep only the part that you need.",
            path,
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise _unopened(path, error) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("the file is not UTF-8 text", _SAVE_AS_TEXT, path, f"line {line}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError("the file is not UTF-8 text: it holds a zero byte", _SAVE_AS_TEXT, path, f"line {line}")
    return text


def _unopened(path: Path, error: Exception) -> InputError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        remedy = "Check the path. One written in a file is relative to that file's folder."
        return InputError("there is no such file", remedy, path)
    cause = error.strerror if isinstance(error, OSError) else error
    return InputError(f"the file cannot be read: {cause}", "Check its name and its permissions.", path)


def remark(file: Path, line: int, problem: str, remedy: str = "") -> str:
    """A warning, worded like an error. Line 0 stands for the whole file."""
    return str(InputError(problem, remedy, file, f"line {line}" if line else ""))
