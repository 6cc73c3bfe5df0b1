"""Packs gridloom and its libraries into zip files, called bundles, for a machine that has only Python.

A library goes as it is installed here if its wheel suits the machine. Otherwise pip fetches the wheel of the same
version that does, or of the last before it that runs on that Python. A bundle is named after its content, and is kept
both here and on the machine.
"""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gridloom.deploy import package
from gridloom.deploy.machines.bootstrap import describe_python
from gridloom.deploy.machines.spec import MachineError

OLDEST_PYTHON = (3, 11)
NODE_LIBRARIES = (
    "cloudpickle",
    "msgpack",
    "msgspec",
    "mypy-extensions",
    "numpy",
    "psutil",
    "pymetis; python_version < '3.15'",
    "uvloop",
)

Python = Mapping[str, str]
"""As `describe_python` gives it."""
Files = Iterator[tuple[Path, str]]

_FETCH_S = 600
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Bundle:
    name: str
    files: Callable[[Path], Files]
    """Takes a scratch folder, and gives each file with its place in the bundle."""

    def archive(self) -> Path:
        """The zip file, which is made if it is not cached."""
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gridloom", "bundles")
        path = folder / f"{self.name}.zip"
        with _LOCK:
            if not path.is_file():
                folder.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    draft = Path(scratch, "draft.zip")
                    with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, True, 1, strict_timestamps=False) as bundle:
                        for file, place in self.files(Path(scratch)):
                            bundle.write(file, place)
                    draft.replace(path)
                for old in sorted(folder.glob("*.zip"), key=os.path.getmtime)[:-20]:
                    old.unlink(missing_ok=True)
        return path


def bundles_for(python: Python, packages: Sequence[str]) -> list[Bundle]:
    with _LOCK:
        return [_gridloom(python), _libraries(python, packages)]


def importable_names(packages: Sequence[str]) -> set[str]:
    """The top-level modules that a machine can import from its bundles."""
    found = _with_dependencies([*NODE_LIBRARIES, *packages], describe_python()).values()
    files = (file for _, installed in found for file in (installed and installed.files) or ())
    return {"gridloom", *(file.parts[0].partition(".")[0] for file in files)}


def _gridloom(python: Python) -> Bundle:
    """The compiled kernel goes along only where it will load. Elsewhere the same source runs uncompiled."""
    here = describe_python()
    alike = all(python[key] == here[key] for key in ("abi", "system", "machine"))
    compiled = alike and all(_numbers(python[key]) >= _numbers(here[key]) for key in ("libc", "macos"))
    files = package.files(".py", *[".so"] * compiled)
    places = [file.relative_to(package.PACKAGE.parent).as_posix() for file in files]
    name = _content_name("gridloom", [*(place.encode() for place in places), *(file.read_bytes() for file in files)])
    return Bundle(name, lambda scratch: zip(files, places, strict=True))


def _libraries(python: Python, packages: Sequence[str]) -> Bundle:
    version, platforms = _numbers(python["version"])[:2], _platforms(python)
    abi = f"cp{python['abi'].split('-')[1]}"
    suitable = {*tags.cpython_tags(version, [abi], platforms), *tags.compatible_tags(version, None, platforms)}
    copied, fetched = [], []
    for requirement, installed in _with_dependencies([*NODE_LIBRARIES, *packages], python).values():
        if installed is None:
            fetched.append(f"{requirement.name}{requirement.specifier}")
        elif not _runs_on(installed, python):
            fetched.append(f"{installed.name}{requirement.specifier & f'<{installed.version}'}")
        elif python == describe_python() or suitable & _tags_of(installed):
            copied.append(installed)
        else:
            fetched.append(f"{installed.name}=={installed.version}")

    def files(scratch: Path) -> Files:
        for distribution in copied:
            for file in distribution.files or ():
                path = Path(str(distribution.locate_file(file)))
                if not {"..", "__pycache__", "tests"} & set(file.parts) and path.is_file():
                    yield path, file.as_posix()
        if fetched:
            _fetch(fetched, python, abi, platforms, scratch / "fetched")
            for path in (scratch / "fetched").rglob("*"):
                yield path, path.relative_to(scratch / "fetched").as_posix()

    contents = sorted(f"{d.name} {d.version} {d.read_text('RECORD')}" for d in copied)
    contents += [*sorted(fetched), abi, platforms[0]] if fetched else []
    return Bundle(_content_name("libraries", [text.encode() for text in contents]), files)


def _with_dependencies(
    names: Sequence[str], python: Python
) -> dict[str, tuple[Requirement, metadata.Distribution | None]]:
    """The libraries, and all that they need on that Python."""
    environment = {
        "python_version": python["version"].rpartition(".")[0],
        "python_full_version": python["version"],
        "sys_platform": python["system"],
        "platform_system": python["system"].capitalize(),
        "platform_machine": python["machine"],
        "os_name": "posix",
        "extra": "",
    }
    found: dict[str, tuple[Requirement, metadata.Distribution | None]] = {}
    needed = [Requirement(name) for name in names]
    for need in needed:  # It grows as their needs are found.
        key = canonicalize_name(need.name)
        if key not in found and (need.marker is None or need.marker.evaluate(environment)):
            installed = next(iter(metadata.distributions(name=need.name)), None)
            found[key] = need, installed
            needed += map(Requirement, (installed and installed.requires) or ())
    return found


def _runs_on(distribution: metadata.Distribution, python: Python) -> bool:
    allowed = SpecifierSet(",".join(distribution.metadata.get_all("Requires-Python", [])))
    return ".".join(map(str, _numbers(python["version"])[:3])) in allowed


def _tags_of(distribution: metadata.Distribution) -> set[tags.Tag]:
    lines = re.findall(r"^Tag: *(\S+)", distribution.read_text("WHEEL") or "", re.MULTILINE)
    return {tag for line in lines for tag in tags.parse_tag(line)}


def _platforms(python: Python) -> list[str]:
    machine = python["machine"]
    if python["system"] == "darwin":
        major, minor = (*_numbers(python["macos"]), 0)[:2]
        return list(tags.mac_platforms((major, minor), machine))
    if not python["libc"].startswith("glibc"):
        return [f"musllinux_1_{minor}_{machine}" for minor in (2, 1)]
    newest = _numbers(python["libc"])[1]
    legacy = [f"manylinux{year}_{machine}" for year in (2014, 2010, 1)]
    return [*(f"manylinux_2_{minor}_{machine}" for minor in range(newest, 4, -1)), *legacy]


def _fetch(wanted: list[str], python: Python, abi: str, platforms: list[str], folder: Path) -> None:
    command = [sys.executable, "-m", "pip", "install", "--target", str(folder), "--no-deps", "--no-compile"]
    command += ["--only-binary=:all:", "--implementation=cp", f"--python-version={python['version']}", f"--abi={abi}"]
    command += [*(f"--platform={name}" for name in platforms), "--retries=1", "--quiet", *wanted]
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=_FETCH_S)
    except subprocess.TimeoutExpired:
        done = subprocess.CompletedProcess(command, 1, "", f"it took over {_FETCH_S} s")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2].removeprefix("ERROR: ").rstrip(".")
        raise MachineError(
            f"pip could not fetch the libraries for its Python {python['version']} on {python['machine']}: {cause}",
            "The launcher needs its package index once for each kind of Python. Or set `python` to one like its own.",
        )


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def _content_name(kind: str, contents: Sequence[bytes]) -> str:
    return f"{kind}-{hashlib.sha256(b'/'.join(contents)).hexdigest()[:24]}"
