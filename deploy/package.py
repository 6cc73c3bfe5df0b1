"""Lists and hashes the files of the installed gridloom."""

from __future__ import annotations

import functools
import hashlib
import os
from pathlib import Path

PACKAGE = Path(os.path.abspath(__file__)).parents[1]


def files(*suffixes: str) -> list[Path]:
    """Without suffixes, all of them. In a checkout, most of them are behind symbolic links."""
    found = (Path(folder, name) for folder, _, names in os.walk(PACKAGE, followlinks=True) for name in names)
    return sorted(file for file in found if not suffixes or file.suffix in suffixes)


@functools.cache
def source_hash() -> str:
    """Equal wherever the same gridloom is installed, compiled or not."""
    texts = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files(".py", ".c", ".h"))
    return hashlib.sha256(b"".join(texts)).hexdigest()
