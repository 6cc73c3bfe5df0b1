"""Files that are whole or absent after a crash or a power cut."""

from __future__ import annotations

import os
from pathlib import Path


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def put(draft: Path, path: Path) -> None:
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def write_private(path: Path, data: bytes) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(0o600)
    draft.write_bytes(data)
    put(draft, path)
