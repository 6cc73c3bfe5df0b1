"""Reads a user's text file, with a size limit and with errors that say what to do."""

from __future__ import annotations

import gzip
import io
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.readers.diagnostics import error_at

MB = 1_000_000

_BLOCK = 1 << 16
_SAVE_AS_TEXT = "Save it as plain text or CSV in UTF-8. Unpack it first if it is in an archive other than gzip."
_KEEP_LESS = "Check that it is the right file, or keep only the part that you need."


def read_text(path: Path, limit_bytes: int, allow_zeros: bool = False) -> str:
    """The file's text, unpacked if it is gzipped, without a byte-order mark and with each line end a line feed."""
    data = b"".join(read_blocks(path, limit_bytes))
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise error_at(path, line, "the file is not UTF-8 text", _SAVE_AS_TEXT) from None
    if "\0" in text and not allow_zeros:  # UTF-16 without a byte-order mark is valid UTF-8.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise error_at(path, line, "the file is not UTF-8 text: it holds a zero byte", _SAVE_AS_TEXT)
    return text


def read_blocks(path: Path, limit_bytes: int) -> Iterator[bytes]:
    """The file's bytes, unpacked if it is gzipped, a block at a time."""
    with _open_binary(path) as file:
        if (size := path.stat().st_size) > limit_bytes:
            problem = f"the file is too large: {size:,} bytes, where the limit is {limit_bytes:,}"
            raise InputError(problem, _KEEP_LESS, path)
        while block := file.read(_BLOCK):
            if file.tell() > limit_bytes:
                raise InputError(f"the file unpacks to more than the limit of {limit_bytes:,} bytes", _KEEP_LESS, path)
            yield block


def read_head(path: Path) -> bytes:
    """The file's first bytes, which are enough to tell its format."""
    with _open_binary(path) as file:
        return file.read(4096)


def beside(folder: Path, written: str) -> Path:
    """Resolves a path that is written in a file in `folder`, perhaps with the backslashes of Windows."""
    path = folder / os.path.expanduser(written)
    return path if os.path.lexists(path) else folder / os.path.expanduser(written.replace("\\", "/"))


def suffix(path: Path) -> str:
    """The ending of the file's name, in lower case and without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def _open_binary(path: Path) -> Iterator[io.BufferedIOBase]:
    try:
        mode = path.stat().st_mode
    except (OSError, ValueError) as error:
        raise _open_error(path, error) from None
    if not stat.S_ISREG(mode):
        kind = "a folder" if stat.S_ISDIR(mode) else "a device or a pipe"
        raise InputError(f"this is {kind}, not a file", "Name a text file.", path)
    try:
        with path.open("rb") as file:
            # Gzip is told by content, since a browser may unpack a download and keep its name.
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("the gzip file is damaged or cut short", "Fetch or pack it again.", path) from None
    except OSError as error:
        raise _open_error(path, error) from None


def _open_error(path: Path, error: Exception) -> InputError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        remedy = "Check the path. One written in a file is relative to that file's folder."
        if not str(path).isprintable():
            remedy = "A backslash in double quotes is an escape: write the path with / or in single quotes."
        return InputError("there is no such file", remedy, path)
    cause = error.strerror if isinstance(error, OSError) else error
    return InputError(f"the file cannot be read: {cause}", "Check its name and its permissions.", path)
