"""Reads and checks a project file, the TOML file that `gridloom serve` is given."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec.structs import replace

from gridloom.agents.boinc.project_settings import ProjectSettings, ProjectSetup
from gridloom.agents.boinc.scenario.projects import project_setups
from gridloom.agents.boinc.server.policy.base import ServerPolicy
from gridloom.deploy.addresses import LOOPBACK, parse_address, parse_url
from gridloom.model.errors import InputError, located
from gridloom.model.settings import (
    Flag,
    Names,
    Period,
    Read,
    Settings,
    Table,
    as_table,
    file_format,
    fold,
    keys_of,
    positive,
    read_table,
    texts,
    whole,
)
from gridloom.model.units import parse_size
from gridloom.readers.text import MB
from gridloom.readers.toml import read_toml
from gridloom.serve.logs import printable
from gridloom.serve.project.application import Application, read_application
from gridloom.serve.standalone import standalone_context

MAX_OUTPUT_BYTES = 100_000 * MB
ACCOUNT_NAME = re.compile(r"\w[\w .@+-]{0,99}")
_KEY = re.compile(r"[A-Za-z0-9_-]{16,128}")
_SHARED_DEFAULTS = {"task": "1min", "deadline": "1d", "reconnect": "5s"}
_SHARED_KEYS = (
    *_SHARED_DEFAULTS,
    *("quorum", "extra_replicas", "send", "memory", "homogeneous_redundancy", "adaptive_replication"),
)
"""The keys that `[work]` shares with a simulated project. The simulation's reader reads them."""


def _listen(value: object) -> tuple[str, int]:
    return parse_address(value, 8080)


def _line(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or re.search(r"[\x00-\x1f]", value) or len(value) > 4000:
        raise InputError(f"{value!r:.80} is not a line of text", "Write it in quotes, and in a path use / for \\.")
    return value.strip()


def _texts(value: object) -> tuple[str, ...]:
    return () if value == [] else texts(value)


def _accounts(value: object) -> dict[str, str]:
    accounts = as_table(value)
    for name, key in accounts.items():
        if not ACCOUNT_NAME.fullmatch(name):
            raise InputError("this cannot be a name", "Use up to 100 letters, digits, spaces and _.@+-", place=name)
        if not isinstance(key, str) or not _KEY.fullmatch(key.strip()):
            remedy = "Give 16 to 128 letters and digits in quotes, such as `openssl rand -hex 16` prints."
            raise InputError("this cannot be a key", remedy, place=name)
    keys = {name: key.strip() for name, key in accounts.items()}
    if len(set(keys.values())) < len(keys) or len(set(map(str.lower, keys))) < len(keys):
        raise InputError("two accounts have the same key or name", "Give each its own.")
    return keys


_Line = Annotated[str, Read(_line)]
_Texts = Annotated[tuple[str, ...], Read(_texts)]


class WorkSettings(Settings, kw_only=True):
    command: _Line
    """A script that starts with `#!`, or a program. It reads the file `in` and writes the file `out`."""
    arguments: _Texts = ()
    """The command's arguments."""
    files: _Texts = ()
    """Further files, which the command finds in its working folder."""
    platforms: Names | None = None
    """BOINC's platform names. By default a script goes to any Unix host, and a program to those it was built for."""
    inputs: _Line = "inputs"
    """The folder with one file for each unit. Names that start with `.` or end with `~` are left out."""
    results: _Line = "results"
    """The folder for the results. A result has its input's name, subfolders included."""
    time_limit: Period | None = None
    """A task that runs for longer is ended, and fails. By default, the deadline."""
    max_output: Annotated[float, Read(positive(parse_size))] = 100.0 * MB
    """A task whose output is larger fails."""
    max_errors: Annotated[int, Read(whole(1, 1000))] = 4
    """A unit is given up once this many of its tasks have failed or disagreed."""
    one_per_account: Flag = False
    """Whether a unit's tasks must go to different accounts, and not only to different hosts."""


class ServerSettings(Settings, kw_only=True):
    format: Annotated[int, Read(file_format(1))] = 1
    """The version of this file's format."""
    name: _Line | None = None
    """The project's name, which volunteers see. By default, the name of the file's folder."""
    listen: Annotated[tuple[str, int], Read(_listen)] = (LOOPBACK, 8080)
    """The address and port to listen at. Port 0 takes any free one."""
    url: Annotated[str, Read(parse_url)] | None = None
    """The public address, if the server is behind a proxy. By default, the address that each client called."""
    state: _Line = "state"
    """The folder for the database, the signing key and outputs that wait for their quorum."""
    accounts: Annotated[Mapping[str, str], Read(_accounts)] = {}
    """Account names with their keys, of 16 to 128 letters and digits. In the BOINC Manager, the key is the password."""
    sign_up: Flag = False
    """Whether anybody may make an account from a BOINC client."""
    banned: _Texts = ()
    """The names of accounts that are refused."""
    work: Table
    """The application, its inputs and results, and the limits of its tasks."""


@dataclass(frozen=True)
class ProjectFile:
    path: Path
    name: str
    server: ServerSettings
    work: WorkSettings
    application: Application
    setup: ProjectSetup
    """The server agent's parameters. Their workload only holds the size of a task."""
    state: Path
    inputs: Path
    results: Path

    @property
    def task_flop(self) -> float:
        bag = self.setup.workload.bag(0)
        assert bag is not None
        return bag.task(0).flop

    @property
    def deadline_s(self) -> float:
        return self.setup.apps[0].deadline_s

    @property
    def time_limit_s(self) -> float:
        return self.work.time_limit or self.deadline_s


def read_project(path: Path, listen: str | None = None) -> ProjectFile:
    path = path / "project.toml" if os.path.isdir(path) else path
    table = read_toml(path, 10 * MB)
    folder = path.absolute().parent
    with located(place="--listen"):
        overrides = {} if listen is None else {"listen": _listen(listen)}
    with located(file=path):
        if "hosts" in table:
            raise InputError("this is a scenario", f"Run it with: gridloom run {path}")
        _refuse_misplaced(table, (*_SHARED_KEYS, *WorkSettings.__struct_fields__), "Move it below the heading [work].")
        server = replace(read_table(ServerSettings, table), **overrides)
        if not (server.accounts or server.sign_up):
            raise InputError("nobody could join", 'Add accounts = { me = "KEY" }, or sign_up = true.', place="accounts")
        name = (server.name or printable(folder.name or path.stem))[:100]
        with located(place="work"):
            work, setup = _read_work(server.work, name, folder)
            application = read_application(folder, work.command, work.arguments, work.files, work.platforms)
        places = {"state": server.state, "work.inputs": work.inputs, "work.results": work.results}
        return ProjectFile(path, name, server, work, application, setup, *_checked_folders(folder, places))


def _refuse_misplaced(table: Mapping[str, Any], misplaced: Sequence[str], remedy: str) -> None:
    for key in table:
        if fold(key) in misplaced:
            raise InputError("the key is in the wrong place", remedy, place=key)


def _read_work(table: Mapping[str, Any], name: str, folder: Path) -> tuple[WorkSettings, ProjectSetup]:
    _refuse_misplaced(table, ServerSettings.__struct_fields__, "Move it above the heading [work].")
    for key in table:
        if fold(key) in keys_of(ProjectSettings) and fold(key) not in _SHARED_KEYS:
            raise InputError("only a scenario's project has this key", "Remove it.", place=key)
    shared = {key: value for key, value in table.items() if fold(key) in _SHARED_KEYS}
    work = read_table(WorkSettings, {key: table[key] for key in table if key not in shared}, _SHARED_KEYS)
    if not 1 <= work.max_output <= MAX_OUTPUT_BYTES:
        raise InputError("that is out of range", "Give from 1 byte to 100 GB.", place="max_output")
    for key, value in shared.items():
        if fold(key) == "task" and isinstance(value, list | Mapping):
            raise InputError("one estimate serves for all units", 'Write it like "10min".', place=key)
    shared |= {key: value for key, value in _SHARED_DEFAULTS.items() if key not in map(fold, shared)}
    (setup,) = project_setups(name, shared, standalone_context((), folder), 0.0)
    if issubclass(setup.policy, ServerPolicy):
        raise InputError("a ServerPolicy runs only in scenarios", "Give a SendPolicy, or a built-in one.", place="send")
    return replace(work, max_output=float(round(work.max_output))), setup


def _checked_folders(base: Path, places: Mapping[str, str]) -> list[Path]:
    folders = {key: Path(os.path.realpath(base / os.path.expanduser(text))) for key, text in places.items()}
    for key, folder in folders.items():
        if os.path.lexists(folder) and not os.path.isdir(folder):
            raise InputError(f"{folder} is not a folder", "Name a folder.", place=key)
        if Path(os.path.realpath(base)).is_relative_to(folder):
            raise InputError(f"{folder} holds the project itself", "Give it a folder of its own.", place=key)
    for (key, folder), (other_key, other) in itertools.permutations(folders.items(), 2):
        if folder.is_relative_to(other):
            raise InputError(f"it is within {other_key}", "Give each a folder of its own.", place=key)
    if not os.path.isdir(folders["work.inputs"]):
        remedy = "Make it, and put a file in it for each unit. Paths are relative to the project file."
        raise InputError(f"there is no folder {folders['work.inputs']}", remedy, place="work.inputs")
    return list(folders.values())
