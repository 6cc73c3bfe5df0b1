"""Reads and checks the file that `--fleet` names."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from gridloom.deploy.machines.spec import (
    ANY_ADDRESS,
    DEFAULT_FOLDER,
    MAX_NODES,
    Fleet,
    JoinSpec,
    Machine,
    SlurmSpec,
    SshLogin,
)
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.settings import fold, read_named, read_table, whole
from gridloom.readers.text import MB
from gridloom.readers.toml import read_toml
from gridloom.runs.live.fleet_keys import AccessSettings, FleetSettings, JoinSettings, MachineSettings, SlurmSettings
from gridloom.runs.live.secret import make_secret, read_secret
from gridloom.scenario.document import Document


def read_fleet(path: Path) -> Fleet:
    table = read_toml(path, MB)
    with located(file=path):
        if "hosts" in table and "machines" not in table:
            raise InputError("this is a scenario", "Write it like: gridloom run SCENARIO --fleet fleet.toml.")
        top = read_table(FleetSettings, table)
        with located(place="ssh"):
            common = read_table(AccessSettings, top.ssh or {})
            _login(common, path.parent)
        with located(place="machines"):
            tables = read_named(top.machines, lambda name, own: _machines(name, own, common, top, path.parent))
            machines = [machine for some in tables.values() for machine in some]
            _check_all(machines)
        with located(place="packages"):
            for name in top.packages:
                _check_package(name)
        with located(place="join"):
            join = _join_spec(top.join, any(machine.access == "join" for machine in machines), path.parent)
        with located(place="slurm"):
            slurm = _slurm_spec(top.slurm or {}, any(machine.access == "slurm" for machine in machines))
    return Fleet(machines, top.shaping, top.compute == "real", top.patience, top.packages, join, slurm)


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


def _machines(name: str, table: Any, common: AccessSettings, top: FleetSettings, folder: Path) -> list[Machine]:
    own = read_table(MachineSettings, table)
    if bool(own.address) + bool(own.join) + bool(own.slurm) + own.local != 1:
        remedy = 'Give one of address = "pc1" for SSH, join = 3 for machines that join, slurm = 3, or local = true.'
        raise InputError("it is not clear which machines these are", remedy)
    given = {key: value for key in AccessSettings.__struct_fields__ if (value := getattr(own, key)) is not None}
    if given and not own.address:
        raise InputError("only a machine with an address is reached by SSH", "Remove the key.", place=next(iter(given)))
    least, greatest = own.join or own.slurm or (0, 0)
    if own.one_each and least < greatest:
        remedy = "Give the table one size, or pin the group with `hosts`."
        raise InputError("the number of hosts must be known before machines join", remedy, place="one_each")
    if own.listen is not None and max(len(own.address), greatest) > 1:
        raise InputError("it is the address of one machine", "Give that machine a table of its own.", place="listen")
    access = msgspec.structs.replace(common, **given)
    rest: dict[str, Any] = {"table": name, "nodes": own.nodes, "listen": own.listen, "ports": own.ports or top.ports}
    rest |= {"pinned": own.hosts, "one_each": tuple(dict.fromkeys(own.one_each))}
    if own.local:
        return [Machine(name, "local", **rest)]
    if greatest:
        names = (f"{name} {k + 1} of {greatest}" for k in range(greatest))
        return [Machine(place, "join" if own.join else "slurm", least=least, **rest) for place in names]
    machines = []
    for text in own.address:
        with located(place="address"):
            user, host, port = _split_address(text.strip())
        login = _login(msgspec.structs.replace(access, user=user or access.user, port=port or access.port), folder)
        label = text.strip().rpartition("@")[2]
        machines.append(
            Machine(label, "ssh", address=host, login=login, folder=access.folder or DEFAULT_FOLDER, **rest)
        )
    return machines


def _split_address(text: str) -> tuple[str | None, str, int | None]:
    """`user@host:port`, as ssh and scp have taught people to write it."""
    found = re.fullmatch(r"(?:([^\s]+)@)?(?:(\w[\w.-]*)|\[([0-9A-Fa-f:.]+)\])(?::(\d{1,5}))?", text)
    if found is not None:
        return found[1], found[2] or found[3], whole(1, 65535)(found[4]) if found[4] else None
    if re.fullmatch(r"[0-9A-Fa-f]*:[0-9A-Fa-f:.]*:[0-9A-Fa-f.]+", text):
        return None, text, None
    raise InputError(f"{text!r:.80} is not an address or an SSH alias", 'Write it like "pc1" or ["pc1", "10.0.0.2"].')


def _login(access: AccessSettings, folder: Path) -> SshLogin:
    files: dict[str, Any] = {}
    for key in ("identity", "known_hosts", "config"):
        if (written := getattr(access, key)) is not None:
            files[key] = folder / os.path.expanduser(written)
            if not os.path.isfile(files[key]):
                remedy = "Check the path, or remove the key to use your own SSH configuration."
                raise InputError(f"there is no file {files[key]}", remedy, place=key)
    return SshLogin(access.user, access.port, python=access.python or "python3", **files)


def _check_all(machines: list[Machine]) -> None:
    if not 1 <= len(machines) <= MAX_NODES:
        remedy = f"List from 1 to {MAX_NODES}, in tables like [machines.room]."
        raise InputError(f"there are {len(machines):,} machines", remedy)
    if sum(machine.access == "local" for machine in machines) > 1:
        raise InputError("two tables are both this machine", "Keep `local` in one.")
    if len({machine.table for machine in machines if machine.access == "slurm"}) > 1:
        raise InputError("two tables ask Slurm for machines, and a fleet is one job", "Keep `slurm` in one.")
    name, count = Counter(machine.name for machine in machines).most_common(1)[0]
    if count > 1:
        raise InputError(f"'{name}' is listed twice", "Keep one; `nodes` says how many processes it runs.")


def _check_package(name: str) -> None:
    from importlib import metadata

    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) or not any(True for _ in metadata.distributions(name=name)):
        raise InputError(f"'{name}' is not installed here", "Install it first: the machines get the same version.")


def _join_spec(table: object, needed: bool, folder: Path) -> JoinSpec | None:
    if not needed:
        return None
    if table is None:
        raise InputError("machines are to join, but not where", 'Add [join] with listen = "HOST:7600" and secret_file.')
    settings = read_table(JoinSettings, table)
    file = None if settings.secret_file is None else folder / os.path.expanduser(settings.secret_file)
    if file is not None and not os.path.lexists(file):
        with located(place="secret_file"):
            make_secret(file)
    return JoinSpec(*settings.listen, read_secret(file, "`secret_file`"), settings.wait, settings.settle)


def _slurm_spec(table: object, needed: bool) -> SlurmSpec | None:
    own = read_table(SlurmSettings, table)
    if not needed:
        return None
    job = [f"--{key}={value}" for key in ("partition", "account", "time") if (value := getattr(own, key))]
    python, listen = os.path.expanduser(own.python or sys.executable), own.listen or (ANY_ADDRESS, 0)
    return SlurmSpec(python, *listen, own.wait, own.folder or "", job, own.options)
