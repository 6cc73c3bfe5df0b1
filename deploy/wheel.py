"""Packs the installed gridloom as a wheel, so that an image can be built from any install, with no package index."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from gridloom.deploy import package
from gridloom.version import __version__

WHEEL_NAME = f"gridloom-{__version__}-py3-none-any.whl"
_COMPILED = (".pyc", ".so", ".pyd")


def write_wheel(path: Path) -> None:
    """It leaves out the compiled kernel, which may not load in the image."""
    installed, info = metadata.distribution("gridloom"), f"gridloom-{__version__}.dist-info"
    sources = (file for file in package.files() if file.suffix not in _COMPILED)
    contents = {file.relative_to(package.PACKAGE.parent).as_posix(): file.read_bytes() for file in sources}
    headers = ["Metadata-Version: 2.1", "Name: gridloom", f"Version: {__version__}"]
    headers += [f"Requires-Dist: {requirement}" for requirement in _requirements()]
    contents |= {
        f"{info}/METADATA": "\n".join([*headers, ""]).encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nGenerator: gridloom\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": (installed.read_text("entry_points.txt") or "").encode(),
    }
    record = io.StringIO()
    rows = [(name, _digest(data), len(data)) for name, data in contents.items()]
    csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
    with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in (contents | {f"{info}/RECORD": record.getvalue().encode()}).items():
            wheel.writestr(name, data)


def pinned_requirements() -> list[str]:
    """The libraries that gridloom needs, at the versions that are installed here."""
    found = ((need, next(iter(metadata.distributions(name=need.name)), None)) for need in _requirements())
    return [
        f"{need.name}=={Version(installed.version).public}" + (f"; {need.marker}" if need.marker else "")
        for need, installed in found
        if installed
    ]


def _requirements() -> list[Requirement]:
    return [Requirement(text) for text in metadata.requires("gridloom") or () if "extra ==" not in text]


def _digest(data: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
