"""The first thing that a machine runs over SSH. It is sent as text, and may use only the standard library.

Each call does one thing and ends: `describe FOLDER`, `unpack FOLDER BUNDLE` or `supervise FOLDER PROGRAM BUNDLE...`.
"""

import contextlib
import json
import os
import platform
import shutil
import signal
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

MARK = b"\n<gridloom>\n"
"""Marks the end of whatever the user's shell prints when it starts."""
_SILENCE_S = 10


def describe_python() -> dict[str, str]:
    return {
        "version": platform.python_version(),
        "implementation": sys.implementation.name,
        "abi": str(sysconfig.get_config_var("SOABI")),
        "system": sys.platform,
        "machine": platform.machine(),
        "libc": " ".join(platform.libc_ver()).strip(),
        "macos": platform.mac_ver()[0],
    }


def _describe(lib: Path) -> None:
    bundles = sorted(path.name for path in lib.glob("*"))
    address = [*os.environ.get("SSH_CONNECTION", "").split(), "", "", ""][2]
    found = {"python": describe_python(), "bundles": bundles, "address": address}
    sys.stdout.buffer.write(MARK + json.dumps(found).encode())


def _unpack(lib: Path, bundle: str) -> None:
    """Machines that share a home folder may do this at once, so the bundle appears whole or not at all."""
    lib.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lib.mkdir(mode=0o700, exist_ok=True)
    draft = tempfile.mkdtemp(prefix=f"draft-{bundle}", dir=lib)
    try:
        with tempfile.TemporaryFile(dir=lib) as archive:
            signal.alarm(_SILENCE_S)
            while data := sys.stdin.buffer.read(1 << 16):
                archive.write(data)
                signal.alarm(_SILENCE_S)
            signal.alarm(0)
            zipfile.ZipFile(archive).extractall(draft)
        with contextlib.suppress(OSError):
            os.rename(draft, lib / bundle)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _supervise(lib: Path, program: str, *bundles: str) -> None:
    for bundle in bundles:
        os.utime(lib / bundle)
        sys.path.append(str(lib / bundle))
    from gridloom.deploy.machines.supervisor import serve_over_pipes

    sys.stdout.buffer.write(MARK)  # The launcher waits for this, or the buffer of stdin would swallow its commands.
    sys.stdout.flush()
    serve_over_pipes(program, lib.parent)


def _main(verb: str, folder: str, *rest: str) -> None:
    lib = Path(folder).expanduser().absolute() / "lib"
    if any(path.exists() and path.stat().st_uid != os.getuid() for path in (lib.parent, lib)):
        sys.exit(f"{lib.parent} belongs to another user, who could change the code in it")
    if verb == "describe":
        _describe(lib)
    elif verb == "unpack":
        _unpack(lib, *rest)
    else:
        _supervise(lib, *rest)


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
