"""Reading the file that `--fleet` names."""

from __future__ import annotations

import os
import re
import secrets
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from gridloom.deploy.addresses import parse_address
from gridloom.deploy.machines.spec import DEFAULT_FOLDER, MAX_NODES, Door, Fleet, Login, Machine
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.settings import (
    Flag,
    Names,
    Period,
    Read,
    Settings,
    Table,
    Time,
    choice,
    file_format,
    fold,
    read_named,
    read_table,
    whole,
)
from gridloom.readers.text import MB, read_text
from gridloom.scenario.document import Document, parse_toml

JOIN_PORT = 7600
SECRET_VARIABLE = "GRIDLOOM_SECRET"
SHORTEST_SECRET = 16
MAX_PORTS = 4096


def _ports(value: object) -> tuple[int, ...]:
    ends = re.fullmatch(r"\s*(\d{1,5})\s*(?:(?:-|\N{EN DASH}|:|\.\.)\s*(\d{1,5})\s*)?", str(value))
    first, last = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
    if not 0 < first <= last <= min(65535, first + MAX_PORTS - 1):
        raise InputError(f"{value!r:.80} is not a range of up to {MAX_PORTS:,} ports", 'Write it like "7700-7715".')
    return tuple(range(first, last + 1))


def _door_address(value: object) -> tuple[str, int]:
    return parse_address(value, JOIN_PORT)


class _Access(Settings):
    """The keys of `[ssh]`, which each machine can override."""

    user: str | None = None
    """The account. Default: by your SSH configuration."""
    port: Annotated[int, Read(whole(1, 65535))] | None = None
    """That of sshd. Default: by your SSH configuration."""
    identity: str | None = None
    """A private key. One with a passphrase must be in `ssh-agent`: nothing prompts. Default: by your SSH
    configuration."""
    known_hosts: str | None = None
    """The file of host keys. Default: by your SSH configuration."""
    config: str | None = None
    """Another SSH configuration. Default: `~/.ssh/config`."""
    python: str | None = None
    """The interpreter. A command over SSH often has a short PATH, so give the whole path if need be. Default:
    `python3`."""
    folder: str | None = None
    """For libraries and stores. If homes are on a file server, name one of the user's own on a local disk. Default:
    `~/.cache/gridloom`."""


class _Machines(_Access):
    address: Names = ()
    """Names, IP addresses or SSH aliases. `user@name:port` works too."""
    join: Annotated[int, Read(whole(1, MAX_NODES))] | None = None
    """Instead, so many machines that join by themselves. See docs/fleets.md#machines-without-ssh."""
    local: Flag = False
    """Instead, the machine that starts the run, without SSH."""
    hosts: Names = ()
    """Host groups that are pinned here. If several tables name a group, it is spread over them."""
    one_each: Names = ()
    """Host groups that get one host on each of these machines. This sets their `count`."""
    nodes: Annotated[int, Read(whole(1, MAX_NODES))] | None = None
    """Processes on each machine. One that would have no host is not started. Default: one for each core."""
    listen: str | None = None
    """The address at which other machines reach this one. Default: the one at which the launcher does."""
    ports: Annotated[tuple[int, ...], Read(_ports)] | None = None
    """As at the top, for these machines."""


class _Join(Settings):
    listen: Annotated[tuple[str, int], Read(_door_address)]
    """The launcher's `HOST` or `HOST:PORT`, at which machines join. The usual port is 7600."""
    secret_file: str | None = None
    """Holds the secret, and is made if it is missing. Default: `$GRIDLOOM_SECRET` holds it."""
    wait: Period = 300.0
    """For all to join."""


class _Top(Settings, kw_only=True):
    format: Annotated[int, Read(file_format(1))] = 1
    """The version of this file format."""
    shaping: Flag = True
    """Whether the scenario's latencies and bandwidths are imposed. See docs/fleets.md#the-real-network-and-real-cpu."""
    compute: Annotated[str, Read(choice("model", "real"))] = "model"
    """`"real"` burns CPU."""
    patience: Time = 120.0
    """How long, in real time, the end of the run waits for a node that is down."""
    ports: Annotated[tuple[int, ...], Read(_ports)] = (0,)
    """A range such as `"7700-7715"`, for firewalls. A machine needs one port for each node. Default: any free ones."""
    packages: Names = ()
    """Further libraries that your agents import. They must be installed beside gridloom."""
    ssh: Table | None = None
    """How machines are reached."""
    join: Table | None = None
    """Where machines without SSH join."""
    machines: Table
    """Each is a `[machines.NAME]`."""


def read_fleet(path: Path) -> Fleet:
    table = parse_toml(read_text(path, MB), path)
    with located(file=path):
        if "hosts" in table and "machines" not in table:
            raise InputError("this is a scenario", "Write it like: gridloom run SCENARIO --fleet fleet.toml.")
        top = read_table(_Top, table)
        with located(place="ssh"):
            common = read_table(_Access, top.ssh or {})
            _login(common, path.parent)
        with located(place="machines"):
            tables = read_named(top.machines, lambda name, own: _machines(name, own, common, top, path.parent))
            machines = [machine for some in tables.values() for machine in some]
            _check_all(machines)
        with located(place="packages"):
            for name in top.packages:
                _check_package(name)
        with located(place="join"):
            door = _door(top.join, any(machine.way == "join" for machine in machines), path.parent)
    return Fleet(machines, top.shaping, top.compute == "real", top.patience, top.packages, door)


def read_secret(file: Path | None, option: str) -> str:
    """From the file, or else from the environment. No message ever quotes it."""
    secret = (os.environ.get(SECRET_VARIABLE, "") if file is None else read_text(file, 4096)).strip()
    if not secret and file is None:
        raise InputError("there is no secret", f"Name its file with {option}, or set {SECRET_VARIABLE}.")
    if len(secret) < SHORTEST_SECRET:
        problem = f"the secret has fewer than {SHORTEST_SECRET} characters, so it could be guessed"
        raise InputError(problem, "Use the one that the launcher writes to its `secret_file`.", file or SECRET_VARIABLE)
    return secret


def fit_scenario(fleet: Fleet, document: Document) -> None:
    """Checks the groups that the fleet names, and gives those with one host for each machine their count."""
    hosts = next((value for key, value in document.table.items() if fold(key) == "hosts"), None)
    if not isinstance(hosts, Mapping):
        return  # The scenario's own check says so.
    each = Counter(group for machine in fleet.machines for group in machine.one_each)
    for machine in fleet.machines:
        for key, groups in (("hosts", machine.pinned), ("one_each", machine.one_each)):
            with located(place=f"machines.{machine.table}.{key}"):
                for group in groups:
                    if group not in hosts:
                        raise InputError(f"the scenario has no host group '{group}'", suggest(group, hosts))
                    if key == "hosts" and group in each:
                        raise InputError(f"'{group}' also has one host for each machine", "Keep one of the two.")
    for group, count in each.items():
        if isinstance(table := hosts[group], dict):
            if {"match", "file"} & set(map(fold, table)):
                raise InputError(
                    f"hosts.{group} takes its hosts from a file, so it cannot have one for each machine",
                    "Pin it with `hosts` instead.",
                )
            table[next((key for key in table if fold(key) == "count"), "count")] = count


def _machines(name: str, table: Any, common: _Access, top: _Top, folder: Path) -> list[Machine]:
    own = read_table(_Machines, table)
    if bool(own.address) + bool(own.join) + own.local != 1:
        remedy = 'Give one of address = "pc1" for SSH, join = 3 for machines that join, or local = true.'
        raise InputError("it is not clear which machines these are", remedy)
    given = {key: value for key in _Access.__struct_fields__ if (value := getattr(own, key)) is not None}
    if given and not own.address:
        raise InputError("only a machine with an address is reached by SSH", "Remove the key.", place=next(iter(given)))
    if own.listen is not None and (len(own.address) > 1 or (own.join or 0) > 1):
        raise InputError("it is the address of one machine", "Give that machine a table of its own.", place="listen")
    access = msgspec.structs.replace(common, **given)
    rest: dict[str, Any] = {"table": name, "nodes": own.nodes, "listen": own.listen, "ports": own.ports or top.ports}
    rest |= {"pinned": own.hosts, "one_each": tuple(dict.fromkeys(own.one_each))}
    if own.local:
        return [Machine(name, "local", **rest)]
    if own.join:
        return [Machine(f"{name} {k + 1} of {own.join}", "join", **rest) for k in range(own.join)]
    machines = []
    for text in own.address:
        with located(place="address"):
            user, host, port = _split(text.strip())
        login = _login(msgspec.structs.replace(access, user=user or access.user, port=port or access.port), folder)
        label = text.strip().rpartition("@")[2]
        machines.append(
            Machine(label, "ssh", address=host, login=login, folder=access.folder or DEFAULT_FOLDER, **rest)
        )
    return machines


def _split(text: str) -> tuple[str | None, str, int | None]:
    """`user@host:port`, as ssh and scp have taught people to write it."""
    found = re.fullmatch(r"(?:([^\s]+)@)?(?:(\w[\w.-]*)|\[([0-9A-Fa-f:.]+)\])(?::(\d{1,5}))?", text)
    if found is not None:
        return found[1], found[2] or found[3], whole(1, 65535)(found[4]) if found[4] else None
    if re.fullmatch(r"[0-9A-Fa-f]*:[0-9A-Fa-f:.]*:[0-9A-Fa-f.]+", text):
        return None, text, None
    raise InputError(f"{text!r:.80} is not an address or an SSH alias", 'Write it like "pc1" or ["pc1", "10.0.0.2"].')


def _login(access: _Access, folder: Path) -> Login:
    files: dict[str, Any] = {}
    for key in ("identity", "known_hosts", "config"):
        if (written := getattr(access, key)) is not None:
            files[key] = folder / os.path.expanduser(written)
            if not os.path.isfile(files[key]):
                remedy = "Check the path, or remove the key to use your own SSH configuration."
                raise InputError(f"there is no file {files[key]}", remedy, place=key)
    return Login(access.user, access.port, python=access.python or "python3", **files)


def _check_all(machines: list[Machine]) -> None:
    if not 1 <= len(machines) <= MAX_NODES:
        remedy = f"List from 1 to {MAX_NODES}, in tables like [machines.room]."
        raise InputError(f"there are {len(machines):,} machines", remedy)
    if sum(machine.way == "local" for machine in machines) > 1:
        raise InputError("two tables are both this machine", "Keep `local` in one.")
    name, count = Counter(machine.name for machine in machines).most_common(1)[0]
    if count > 1:
        raise InputError(f"'{name}' is listed twice", "Keep one; `nodes` says how many processes it runs.")


def _check_package(name: str) -> None:
    from importlib import metadata

    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) or not any(True for _ in metadata.distributions(name=name)):
        raise InputError(f"'{name}' is not installed here", "Install it first: the machines get the same version.")


def _door(table: object, needed: bool, folder: Path) -> Door | None:
    if not needed:
        return None
    if table is None:
        raise InputError("machines are to join, but not where", 'Add [join] with listen = "HOST:7600" and secret_file.')
    settings = read_table(_Join, table)
    file = None if settings.secret_file is None else folder / os.path.expanduser(settings.secret_file)
    if file is not None and not os.path.lexists(file):
        try:
            with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as made:
                made.write(secrets.token_hex(24) + "\n")
        except OSError as error:
            raise InputError(
                f"{file} cannot be made ({error.strerror})", "Name another.", place="secret_file"
            ) from None
    return Door(*settings.listen, read_secret(file, "`secret_file`"), settings.wait)
