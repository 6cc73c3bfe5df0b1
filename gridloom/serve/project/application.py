"""Checks the program and the files that a project file names, and finds the platforms that can run them."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gridloom.model.errors import InputError, located

MAX_FILES = 100
MAX_FILE_BYTES = 2_000_000_000

_UNIX = ("linux", "darwin", "bsd")
_ELF_MACHINES = {3: "i686-pc-linux-gnu", 62: "x86_64-pc-linux-gnu", 183: "aarch64-unknown-linux-gnu"}
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


@dataclass(frozen=True)
class Application:
    files: Sequence[Path]
    """The program comes first."""
    arguments: Sequence[str]
    platforms: Sequence[str] | None
    """None for a script, which runs on any Unix."""

    def runs_on(self, name: str) -> bool:
        return any(word in name for word in _UNIX) if self.platforms is None else name in self.platforms


def own_platform() -> str:
    machine = platform.machine()
    if sys.platform == "darwin":
        return f"{machine}-apple-darwin"
    return f"{machine}-{'pc' if machine in ('x86_64', 'i686') else 'unknown'}-{platform.system().lower()}-gnu"


def read_application(
    folder: Path, command: str, arguments: Sequence[str], others: Sequence[str], platforms: Sequence[str] | None
) -> Application:
    with located(place="command"):
        if " " in command and not os.path.exists(folder / command):
            remedy = 'Name one file, as in command = "run.py", and give the rest as arguments = ["--fast"].'
            raise InputError(f"there is no file {folder / command}", remedy)
        files = [_checked_file(folder, command)]
        built_for = _platforms_of(files[0])
    with located(place="files"):
        if len(others) > MAX_FILES:
            raise InputError(f"there are over {MAX_FILES}", "Pack them in an archive that the program unpacks.")
        files += [_checked_file(folder, other) for other in others]
        if len({file.name for file in files}) < len(files):
            raise InputError("two files have the same name", "Rename one: they all go in one folder.")
    if any("\0" in word for word in arguments):
        raise InputError("an argument holds a zero byte", "Remove it.", place="arguments")
    return Application(files, arguments, platforms or built_for)


def _checked_file(folder: Path, written: str) -> Path:
    path = folder / os.path.expanduser(written)
    if not os.path.isfile(path):
        raise InputError(f"there is no file {path}", "Paths are relative to the project file.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} cannot be read", "Check its permissions.")
    if path.name in ("in", "out"):
        raise InputError(f"the name '{path.name}' is reserved for a task's input or output", "Rename the file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} has over {MAX_FILE_BYTES:,} bytes", "Split it.")
    return path


def _platforms_of(program: Path) -> Sequence[str] | None:
    with program.open("rb") as file:
        head = file.read(256)
    if head.startswith(b"#!"):
        if b"\r" in head.partition(b"\n")[0]:
            raise InputError(f"{program} has Windows line endings, so it would not start", "Save it with LF endings.")
        return None
    if head.startswith(b"\x7fELF"):
        return (_ELF_MACHINES.get(int.from_bytes(head[18:20], "little")) or own_platform(),)
    if head.startswith(_MACH_O):
        return (own_platform(),)
    remedy = "Start a script with a line like #!/bin/sh, with no byte-order mark or blank line before it."
    raise InputError(f"{program} is neither a script nor a program for Linux or macOS", remedy)
