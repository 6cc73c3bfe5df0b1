"""Flushes the files that users' code opens and leaves open.

Python would lose their last lines. Agents and modules are in reference cycles, where the garbage collector may close a
file's descriptor before its buffer, and nodes and workers exit without collecting at all.
"""

from __future__ import annotations

import gc
import io
from contextlib import suppress
from typing import IO, Any
from weakref import WeakValueDictionary

from gridloom.kernel.stdlib.patches import Patches, unpatched

_real_open = unpatched(io.open)
_files: WeakValueDictionary[int, IO[Any]] = WeakValueDictionary()


def flush_open_files() -> None:
    for reference in _files.valuerefs():
        if (file := reference()) is not None:
            with suppress(ValueError, RuntimeError):  # It is closed, or this call has interrupted a write to it.
                file.flush()


def flush_quietly(*arguments: object) -> None:
    """What cannot be written stays in its buffer, so a later `flush_open_files` raises the error."""
    with suppress(OSError):
        flush_open_files()


def _open(*arguments: object, **options: object) -> Any:
    file = _real_open(*arguments, **options)
    if file.writable() and file.seekable():  # Flushing a pipe could block.
        _files[id(file)] = file
    return file


def patch(patches: Patches) -> None:
    """It applies to all code, since a user's system runs as no agent, and since `open` does what it did before."""
    patches.append(gc.callbacks, flush_quietly)
    patches.redirect_for_all(io.open, _open)
