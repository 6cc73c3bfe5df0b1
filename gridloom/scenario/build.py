"""Validates a whole scenario and makes its plan."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Annotated, Any

import msgspec

from gridloom.model.errors import InputError, located
from gridloom.model.faults import ClockFault, HostFault, MessageFault
from gridloom.model.hosts.host import parse_plausible_memory
from gridloom.model.settings import Period, Read, Settings, Table, as_table, file_format, fold, read_table, whole
from gridloom.model.units import format_time
from gridloom.protocol.plan import LONGEST_RUN_S, Plan
from gridloom.protocol.system import System, SystemContext
from gridloom.scenario.document import Document
from gridloom.scenario.faults import read_faults
from gridloom.scenario.hosts.groups import HostReader
from gridloom.scenario.inputs import Inputs
from gridloom.scenario.memory import check_memory
from gridloom.scenario.sections import WORKLOAD, build_systems, loads, standing_alone, with_true_server
from gridloom.scenario.systems import SYSTEMS
from gridloom.scenario.usercode import UserCode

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
    max_memory: Annotated[float, Read(parse_plausible_memory)] | None = None
    """A scenario whose estimate is above it is refused. Raise it for a run over several machines. See
    docs/scenarios.md#limits. Default: this machine's."""
    hosts: Table
    """The groups of hosts, each a `[hosts.NAME]`."""
    network: Table | None = None
    """What joins the hosts. Default: a star."""
    faults: Any = ()
    """What goes wrong, each a `[[faults]]`. Default: none."""


class Scenario(msgspec.Struct, frozen=True):
    document: Document
    plan: Plan
    systems: list[System]
    network_kind: str
    inputs: Inputs
    code: UserCode
    memory_bytes: float
    """An estimate for the whole run."""


@contextmanager
def built(document: Document, whole_run: bool = True) -> Iterator[Scenario]:
    """The scenario, with users' code importable until the block ends. A node does not hold the `whole_run`."""
    with closing(UserCode(document.folder)) as code:
        with located(file=document.label), _doubting(document.new_tables):
            scenario = _build(document, code, whole_run)
        yield scenario


@contextmanager
def _doubting(new_tables: Mapping[str, str]) -> Iterator[None]:
    """A misspelt name in `--set` makes a new table, whose fault then seems to be the keys that it lacks."""
    try:
        yield
    except InputError as error:
        for place, remedy in new_tables.items():
            if error.problem == "this key is required" and fold(error.place).rpartition(".")[0] == fold(place):
                raise InputError(f"{error.problem} in the table that --set adds", remedy, place=error.place) from None
        raise


def _build(document: Document, code: UserCode, whole_run: bool) -> Scenario:
    table, sections = _without_systems(document.table)
    if "machines" in map(fold, table):
        raise InputError("this is a fleet file", "Write it like: gridloom run SCENARIO --fleet fleet.toml.")
    top = read_table(TopSettings, table, elsewhere=SYSTEMS)
    endless = [section for section in standing_alone(sections) if SYSTEMS[section].endless]
    _check_times(top, endless)
    if not sections:
        raise InputError("nothing runs on the hosts", f"Add one of {', '.join(f'[{name}]' for name in SYSTEMS)}.")
    inputs = Inputs(document.folder)
    inputs.warnings += document.warnings
    groups, overrides = _split_overrides(top.hosts, sections)
    allowed = top.max_memory if whole_run else math.inf
    check_fit = partial(check_memory, loads=loads(sections), allowed=allowed)
    hardware = HostReader(top.seed, top.duration, inputs, check_fit).read(groups, top.network or {})
    faults = read_faults(top.faults, top.seed, hardware.hosts, top.duration, inputs.warnings.append)
    host_faults = [fault for fault in faults if isinstance(fault, HostFault)]
    clock_faults = [with_true_server(f, sections, hardware.groups) for f in faults if isinstance(f, ClockFault)]
    common = top.seed, top.duration, hardware.hosts, hardware.groups, hardware.network
    services = code.load_class, inputs.read_kind, inputs.warnings.append
    systems = build_systems(
        sections,
        lambda section: SystemContext(*common, overrides.get(section, {}), *services, host_faults, clock_faults),
    )
    memory_bytes = check_memory(len(hardware.hosts), hardware.groups, loads(sections, systems), allowed)
    plan = Plan(
        seed=top.seed,
        duration_s=top.duration,
        hosts=hardware.hosts,
        groups=hardware.groups,
        network=hardware.network,
        placements=[placement for system in systems for placement in system.placements()],
        endless=bool(endless),
        sample_s=top.sample or (top.duration and top.duration / SAMPLES),
        host_faults=host_faults,
        message_faults=[fault for fault in faults if isinstance(fault, MessageFault)],
        clock_faults=clock_faults,
        observers=[observer for system in systems for observer in system.observers()],
    )
    inputs.warnings += [*code.warnings, *_unused_groups(plan)]
    return Scenario(document, plan, systems, hardware.kind, inputs, code, memory_bytes)


def _without_systems(table: object) -> tuple[dict[str, Any], dict[str, Mapping[str, Any]]]:
    """Parts a table into its own keys and the systems' sections, which come in a fixed order."""
    own, sections = {}, {}
    for key, value in as_table(table).items():
        if fold(key) not in SYSTEMS:
            own[key] = value
        elif fold(key) in sections:
            raise InputError("the section is given twice, in different spellings", "Spell it one way.", place=key)
        else:
            with located(place=key):
                sections[fold(key)] = as_table(value)
    return own, {section: sections[section] for section in SYSTEMS if section in sections}


def _split_overrides(
    groups: Mapping[str, Any], sections: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, dict[str, Mapping[str, Any]]]]:
    plain = dict(groups)
    overrides: dict[str, dict[str, Mapping[str, Any]]] = {}
    for name, table in groups.items():
        if isinstance(table, Mapping):
            with located(place=f"hosts.{name}"):
                plain[name], own = _without_systems(table)
                for section, override in own.items():
                    may_run = section in sections or (WORKLOAD in sections and SYSTEMS[section].schedulers)
                    if not (may_run and (SYSTEMS[section].host_keys or SYSTEMS[section].takes_overrides)):
                        raise InputError("there is nothing for this to override", "Remove it.", place=section)
                    overrides.setdefault(section, {})[name] = override
    return plain, overrides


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


def _unused_groups(plan: Plan) -> list[str]:
    """A misspelt name in `--set` makes a new group, and would otherwise change nothing without a word."""
    used = bytearray(len(plan.hosts))
    for placement in plan.placements:
        for host in placement.hosts:
            used[host] = True
    unused = (name for name, hosts in plan.groups.items() if not any(used[host] for host in hosts))
    return [f"no agent runs on hosts.{name}." for name in unused]
