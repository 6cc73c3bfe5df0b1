"""The first thing that a machine runs over SSH. It is sent as text, and may use only the standard library.

Each call does one thing and ends: `facts FOLDER`, `unpack FOLDER PARCEL` or `steward FOLDER PROGRAM PARCEL...`.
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
"""Ends whatever the user's shell prints when it starts."""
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


def _facts(lib: Path) -> None:
    parcels = sorted(path.name for path in lib.glob("*"))
    address = [*os.environ.get("SSH_CONNECTION", "").split(), "", "", ""][2]
    facts = {"python": describe_python(), "parcels": parcels, "address": address}
    sys.stdout.buffer.write(MARK + json.dumps(facts).encode())


def _unpack(lib: Path, parcel: str) -> None:
    """Machines that share a home folder may do this at once, so the parcel appears whole or not at all."""
    lib.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lib.mkdir(mode=0o700, exist_ok=True)
    draft = tempfile.mkdtemp(prefix=f"draft-{parcel}", dir=lib)
    try:
        with tempfile.TemporaryFile(dir=lib) as packed:
            signal.alarm(_SILENCE_S)
            while data := sys.stdin.buffer.read(1 << 16):
                packed.write(data)
                signal.alarm(_SILENCE_S)
            signal.alarm(0)
            zipfile.ZipFile(packed).extractall(draft)
        with contextlib.suppress(OSError):
            os.rename(draft, lib / parcel)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _steward(lib: Path, program: str, *parcels: str) -> None:
    for parcel in parcels:
        os.utime(lib / parcel)
        sys.path.append(str(lib / parcel))
    from gridloom.deploy.machines.supervisor import serve_over_pipes

    sys.stdout.buffer.write(MARK)  # The launcher says nothing until now, or the buffer of stdin would swallow it.
    sys.stdout.flush()
    serve_over_pipes(program, str(lib.parent))


def _main(verb: str, folder: str, *rest: str) -> None:
    lib = Path(folder).expanduser().absolute() / "lib"
    if any(path.exists() and path.stat().st_uid != os.getuid() for path in (lib.parent, lib)):
        sys.exit(f"{lib.parent} belongs to another user, who could change the code in it")
    if verb == "facts":
        _facts(lib)
    elif verb == "unpack":
        _unpack(lib, *rest)
    else:
        _steward(lib, *rest)


if __name__ == "__main__":
    try:
        _main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
