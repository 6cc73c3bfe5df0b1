"""Validates a whole scenario and makes its plan."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, cast

import msgspec

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.faults import ClockFault, HostFault, HostFaults, MessageFault
from gridloom.model.hosts.host import parse_plausible_memory
from gridloom.model.settings import (
    Flag,
    Period,
    Read,
    Settings,
    Table,
    as_table,
    file_format,
    fold,
    keys_of,
    read_table,
    whole,
)
from gridloom.model.units import format_time
from gridloom.protocol.agent import Agent
from gridloom.protocol.output import Rows
from gridloom.protocol.plan import LONGEST_RUN_S, Plan
from gridloom.protocol.sections import SystemContext, value_of
from gridloom.protocol.system import System
from gridloom.scenario.checks import load_check, load_checks, refuse_misplaced_checks
from gridloom.scenario.document import Document
from gridloom.scenario.faults import FaultReader
from gridloom.scenario.hosts.added import first_added
from gridloom.scenario.hosts.groups import HostReader
from gridloom.scenario.hosts.keys import GroupSettings
from gridloom.scenario.hunt import HuntSettings, read_hunt
from gridloom.scenario.inputs import Inputs
from gridloom.scenario.memory import check_memory
from gridloom.scenario.mistakes import check_names, unknown_series, unread_files, unused_groups
from gridloom.scenario.sections import Sections, raw_value, split_sections
from gridloom.scenario.systems import WORKLOAD, Systems, installed_systems
from gridloom.scenario.tables import TableChoice, read_table_choice, refuse_unknown_tables
from gridloom.scenario.usercode import UserCode

if TYPE_CHECKING:
    from gridloom.agents.own.checked import CheckedSystem

FORMAT = 1
SAMPLES = 200
MAX_SAMPLES = 1_000_000


class TopSettings(Settings, kw_only=True):
    format: Annotated[int, Read(file_format(FORMAT))] = FORMAT
    """The version of this file format."""
    seed: Annotated[int, Read(whole(0, 2**63 - 1))] = 1
    """Every host, agent and purpose draws from its own stream of it, so changing a policy changes neither speeds nor
    availability."""
    duration: Period | None = None
    """The run ends here at the latest, events at this very time included. Only your own agents can do without."""
    sample: Period | None = None
    """The period of `series.csv`. Without a duration, it grows with the run. Default: 1/200 of `duration`."""
    tables: Annotated[TableChoice, Read(read_table_choice)] | None = None
    """Which per-event tables are written: `"all"`, `"none"`, or names and globs like `["boinc_units", "raap_*"]`. It
    changes no figure. See docs/running.md#choosing-the-tables. Default: all in a run, and none in a study."""
    max_memory: Annotated[float, Read(parse_plausible_memory)] | None = None
    """A scenario whose estimate is above it is refused. Raise it for a run over several machines. See
    docs/scenarios.md#limits. Default: this machine's."""
    hosts: Table
    """The groups of hosts, each a `[hosts.NAME]`."""
    network: Table | None = None
    """What joins the hosts. Default: a star."""
    faults: Any = ()
    """What goes wrong, each a `[[faults]]`. Default: none."""
    invariants: Any = ()
    """Functions that must hold throughout the run, like `["checks.py:one_leader"]`. See docs/invariants.md. Default:
    none."""
    end_checks: Any = ()
    """Functions like those of `invariants`, which are called once, at the end. Default: none."""
    shuffle: Flag = False
    """Simultaneous timers and messages fire in an order that is drawn from the seed. Only on the virtual clock."""
    hunt: Table | None = None
    """What `gridloom hunt` may do. See docs/testing.md. Default: every kind of fault, on every host."""
    systems: Any = ()
    """Systems of your own, like `["gossip.py:Gossip"]`. Each then has its own section. See docs/systems.md. Default:
    none."""


class Scenario(msgspec.Struct):
    """A validated scenario: its plan, its systems, and the files and code that it uses. `gridloom ctl` changes it."""

    document: Document
    plan: Plan
    systems: list[System]
    network_kind: str
    inputs: Inputs
    code: UserCode
    memory_bytes: float
    """An estimate for the whole run."""
    system_sources: Mapping[str, str | type]
    """By section, the class of each system that is not built in, as the key `systems` would name it."""
    hunt: HuntSettings
    faults: FaultReader
    """It can read further faults, to be injected."""
    tables: TableChoice | None
    """None if it does not have the key."""
    possible_sections: list[str]
    """Those of the systems that run, and of the schedulers that its workload could select."""

    @property
    def own_systems(self) -> list[CheckedSystem]:
        """Those of `systems` that are not built in."""
        return [cast("CheckedSystem", system) for system in self.systems if system.section in self.system_sources]

    @property
    def has_one_system(self) -> bool:
        """Whether all agents belong to one system. The agent that takes in a workload's jobs does not count."""
        return len({placement.system for placement in self.plan.placements} - {WORKLOAD}) == 1

    def give_rows(self, rows: Rows) -> None:
        """To each system that reads them."""
        for system in self.systems:
            if system.section == rows.system or rows.table in system.other_tables:
                system.on_rows(rows)


@contextmanager
def built(document: Document, whole_run: bool = True) -> Iterator[Scenario]:
    """Builds a scenario. Users' code stays importable until the block ends.

    A live node holds only a part of the run, so `whole_run=False` skips the check of memory.
    """
    with closing(UserCode(document.folder)) as code:
        yield build(document, code, whole_run)


def build(document: Document, code: UserCode, whole_run: bool = True) -> Scenario:
    with located(file=document.label), _hinting_at_misspelt_set(document.new_tables):
        return _build(document, code, Inputs(document.folder), whole_run)


def rebuilt(scenario: Scenario, keys: Mapping[str, Any], checks_memory: bool = False) -> Scenario:
    """The scenario with other top-level keys, for another run. It reads no file again."""
    table = {key: value for key, value in scenario.document.table.items() if fold(key) not in keys}
    table |= {key: value for key, value in keys.items() if value is not None}
    inputs = copy(scenario.inputs)
    inputs.warnings = []
    with located(file=scenario.document.label):
        return _build(msgspec.structs.replace(scenario.document, table=table), scenario.code, inputs, checks_memory)


def with_faults(scenario: Scenario, tables: object) -> Scenario:
    """With another `[[faults]]` section. It is far quicker than `rebuilt`, but its systems know only the old faults."""
    reader = scenario.faults.empty_copy()
    reader.read_all(tables)
    table = {key: value for key, value in scenario.document.table.items() if fold(key) != "faults"}
    document = msgspec.structs.replace(scenario.document, table=table | {"faults": tables})
    plan = msgspec.structs.replace(scenario.plan, **_faults_of(reader))
    return msgspec.structs.replace(scenario, document=document, plan=plan, faults=reader)


def _faults_of(reader: FaultReader) -> dict[str, Any]:
    """As the fields of a `Plan`."""
    faults = [occurrence.fault() for occurrence in reader.occurrences]
    return {
        "host_faults": HostFaults(fault for fault in faults if isinstance(fault, HostFault)),
        "message_faults": [fault for fault in faults if isinstance(fault, MessageFault)],
        "clock_faults": [fault for fault in faults if isinstance(fault, ClockFault)],
        "occurrences": reader.occurrences,
    }


@contextmanager
def _hinting_at_misspelt_set(new_tables: Mapping[str, str]) -> Iterator[None]:
    """A misspelt name in `--set` makes a new table. If it lacks a required key, this suggests the right name."""
    try:
        yield
    except InputError as error:
        for place, remedy in new_tables.items():
            if error.problem == "this key is required" and fold(error.place).rpartition(".")[0] == fold(place):
                raise InputError(f"{error.problem} in the table that --set adds", remedy, place=error.place) from None
        raise


def _build(document: Document, code: UserCode, inputs: Inputs, whole_run: bool) -> Scenario:
    if {"measured", "hosts"}.intersection(map(fold, as_table(document.table))) == {"measured"}:
        raise InputError("this is a calibration", "Write it like: gridloom run SCENARIO --set network.file=lab.toml.")
    if "machines" in map(fold, as_table(document.table)):
        raise InputError("this is a fleet file", "Write it like: gridloom run SCENARIO --fleet fleet.toml.")
    known = _known_systems(document.table, code)
    refuse_misplaced_checks({key: own for key, own in document.table.items() if fold(key) not in known.sources})
    table, tables = split_sections(document.table, known)
    top = read_table(TopSettings, table, elsewhere=known)
    sections = Sections(tables, known)
    endless = [section for section in sections.independent if known[section].endless]
    _check_times(top, endless)
    if not tables:
        raise InputError("nothing runs on the hosts", f"Add one of {', '.join(f'[{name}]' for name in known)}.")
    possible = [section for section in known if sections.may_run(section)]
    if top.tables is not None:
        refuse_unknown_tables(top.tables, possible)
    inputs.warnings += document.warnings
    idle = (section for section in known.sources if not sections.may_run(section))
    inputs.warnings += [f"{known[section].__name__} does not run, since there is no [{section}]." for section in idle]
    groups, overrides = _split_overrides(top.hosts, known, sections)
    allowed = top.max_memory if whole_run else math.inf
    check_fit = partial(check_memory, loads=sections.loads(), allowed=allowed)
    hardware = HostReader(top.seed, top.duration, inputs, check_fit).read(groups, top.network or {})
    true_clocks, load = sections.true_clocks(hardware.groups), partial(load_check, code=code)
    added = first_added(groups, hardware.groups)
    reader = FaultReader(top.seed, hardware.hosts, top.duration, true_clocks, load, inputs.warnings.append, added)
    reader.read_all(top.faults)
    faults = _faults_of(reader)
    truth = faults["host_faults"], faults["clock_faults"]
    common = top.seed, top.duration, hardware.hosts, hardware.groups, hardware.network
    services = code.load_class, inputs.read_kind, inputs.warnings.append
    systems = sections.build(
        lambda section: SystemContext(*common, overrides.get(section, {}), *services, *truth, first_added=added)
    )
    memory_bytes = check_memory(len(hardware.hosts), hardware.groups, sections.loads(systems), allowed)
    plan = Plan(
        seed=top.seed,
        duration_s=top.duration,
        hosts=hardware.hosts,
        groups=hardware.groups,
        network=hardware.network,
        placements=[placement for system in systems for placement in system.placements()],
        endless=any(getattr(system, "endless", True) for system in systems if system.section in endless),
        sample_s=top.sample or (top.duration and top.duration / SAMPLES),
        observers=[observer for system in systems for observer in system.observers()],
        triggers=reader.triggers,
        invariants=load_checks("invariants", top.invariants, code),
        end_checks=load_checks("end_checks", top.end_checks, code),
        shuffle=top.shuffle,
        first_added=added,
        **faults,
    )
    if known.sources:
        check_names(systems)
        inputs.warnings += [*unknown_series(systems, known.sources), *unread_files(tables, known.sources, inputs)]
    for placed in filter(lambda placed: placed.system in known.sources, plan.placements):
        with located(place=placed.system):
            code.check(placed.agent, Agent)
    inputs.warnings += [*code.warnings, *unused_groups(plan)]
    hunt = read_hunt(top.hunt or {}, hardware.hosts)
    rest = memory_bytes, known.sources, hunt, reader, top.tables, possible
    return Scenario(document, plan, systems, hardware.kind, inputs, code, *rest)


def _known_systems(table: Mapping[str, Any], code: UserCode) -> Systems:
    """Loads the classes in `systems`. Installed packages are searched only for a section or scheduler that is left."""
    value_of("", table, "format", file_format(FORMAT), FORMAT)  # A newer format is refused before any code is run.
    known, taken = Systems(), [*keys_of(TopSettings), *keys_of(GroupSettings)]
    named = raw_value(table, "systems") or []
    with located(place="systems"):
        for source in named if isinstance(named, list) else [named]:
            known.load(source, code, taken)
    for key in sorted(table, key=fold):
        if isinstance(table[key], Mapping) and fold(key) not in (*known, *keys_of(TopSettings)):
            known.load_installed(fold(key), code, taken)
            if fold(key) not in known:
                own = f'For a system of your own, install its package, or add systems = ["{key}.py:CLASS"] at the top.'
                names = [*keys_of(TopSettings), *known, *dict(installed_systems())]
                raise InputError("unknown key", f"{suggest(key, names)} {own}", place=key)
    scheduler = raw_value(raw_value(table, WORKLOAD), "scheduler")
    if isinstance(scheduler, str) and fold(scheduler) not in (*known, *known.schedulers()):
        known.load_installed(fold(scheduler), code, taken)
    return known


def _split_overrides(
    groups: Mapping[str, Any], known: Systems, sections: Sections
) -> tuple[dict[str, Any], dict[str, dict[str, Mapping[str, Any]]]]:
    """The host groups without their `[hosts.NAME.<section>]` tables, and those tables by section and group."""
    plain = dict(groups)
    overrides: dict[str, dict[str, Mapping[str, Any]]] = {}
    for name, table in groups.items():
        if isinstance(table, Mapping):
            with located(place=f"hosts.{name}"):
                plain[name], own = split_sections(table, known)
                for key in filter(lambda key: fold(key) not in keys_of(GroupSettings), plain[name]):
                    raise InputError("unknown key", _group_key_remedy(name, key, known, sections), place=key)
                for section, override in own.items():
                    if not (sections.may_run(section) and known[section].host_keys):
                        remedy = (
                            "Remove it, or set host_keys in the class." if section in known.sources else "Remove it."
                        )
                        raise InputError("there is nothing for this to override", remedy, place=section)
                    overrides.setdefault(section, {})[name] = override
    return plain, overrides


def _group_key_remedy(group: str, key: str, known: Systems, sections: Sections) -> str:
    overridable = [section for section in known if sections.may_run(section) and known[section].host_keys]
    meant = [f"hosts.{group}.{section}.{key}" for section in overridable if fold(key) in known[section].host_keys]
    return f"Did you mean {' or '.join(meant)}?" if meant else suggest(key, [*keys_of(GroupSettings), *overridable])


def _check_times(top: TopSettings, endless: list[str]) -> None:
    if top.duration is None:
        if endless:
            raise InputError(
                f"[{endless[0]}] never ends by itself", 'Add duration = "7d" at the top.', place="duration"
            )
    elif top.duration > LONGEST_RUN_S:
        raise InputError("the run is too long", f"The limit is {format_time(LONGEST_RUN_S)}.", place="duration")
    elif top.sample is not None and top.duration / top.sample > MAX_SAMPLES:
        raise InputError(f"that makes over {MAX_SAMPLES:,} samples", "Sample less often.", place="sample")
