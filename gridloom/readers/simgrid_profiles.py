"""The hosts of a SimGrid platform: their speeds, and the profiles attached to them."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from gridloom.model.availability import Switched
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.hosts import Host
from gridloom.model.profile import Profile
from gridloom.model.units import parse_number
from gridloom.readers import profiles
from gridloom.readers import simgrid_schema as schema
from gridloom.readers.markup import Element
from gridloom.readers.text import read_text, remark

_HOST_KINDS = {"HOST_AVAIL": "state", "SPEED": "speed", "POWER": "speed"}
_LINK_KINDS = {"LINK_AVAIL": "state", "BANDWIDTH": "bandwidth", "LATENCY": "latency"}


class Notes:
    """Warnings, one for each kind of thing however often it occurs."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._cases: dict[tuple[str, str], list[tuple[int, str]]] = {}

    def add(self, line: int, subject: str, problem: str, remedy: str) -> None:
        self._cases.setdefault((problem, remedy), []).append((line, subject))

    def link_profile(self, line: int, link: str, kind: str) -> None:
        remedy = "Such a link stays on, at its nominal bandwidth and latency."
        self.add(line, f"link '{link}'", f"link {kind} profiles are not modelled", remedy)

    def warnings(self) -> list[str]:
        warnings = []
        for (problem, remedy), cases in self._cases.items():
            named = [cases[0][1], *(f"{subject} on line {line}" for line, subject in cases[1:5])]
            more = f" and {len(cases) - 5:,} more" if len(cases) > 5 else ""
            warnings.append(remark(self._file, cases[0][0], f"{problem}: {', '.join(named)}{more}", remedy))
        return warnings


def speed_and_cores(element: Element) -> tuple[float, int]:
    speeds = schema.value(element, "speed", schema.speeds)
    state = schema.value(element, "pstate", schema.whole, "0")
    cores = schema.value(element, "core", schema.whole, "1")
    if state >= len(speeds):
        raise InputError(f"pstate {state} has no speed", f"Choose from 0 to {len(speeds) - 1}.")
    if not (speeds[state] and cores):
        raise InputError("a host needs a speed and a core", "Give it both, or make it a <router>.")
    return speeds[state], cores


class HostProfiles:
    """Collects speed and state profiles. They are attached at the end, as a <trace_connect> may stand anywhere."""

    def __init__(self, file: Path, notes: Notes) -> None:
        self.files = [file]
        self.warnings: list[str] = []
        self._file = file
        self._notes = notes
        self._traces: dict[str, Element] = {}
        self._connections: list[Element] = []
        self._sources: dict[tuple[str, str], tuple[int, Path | Element]] = {}
        self._initial: dict[tuple[str, str], float] = {}

    def host(self, element: Element) -> None:
        attributes = element.attributes
        name = attributes["id"]
        for kind in ("speed", "state"):
            if written := attributes.get(f"{kind}_file"):
                self._sources[name, kind] = (element.line, self._file.parent / written)
        if "availability" in attributes and (factor := schema.value(element, "availability", parse_number)) != 1:
            self._initial[name, "speed"] = factor
        if "state" in attributes and schema.choice(element, "state", ("ON", "OFF")) == "OFF":
            self._initial[name, "state"] = 0.0

    def trace(self, element: Element) -> None:
        name = element.attributes["id"]
        if name in self._traces:
            raise InputError(f"the trace '{name}' is already defined on line {self._traces[name].line}", "Rename one.")
        if ("file" in element.attributes) == bool(element.text):
            raise InputError(f"the trace '{name}' needs either a file or points of its own", "Give one of the two.")
        self._traces[name] = element

    def connect(self, element: Element) -> None:
        self._connections.append(element)

    def attach(self, hosts: list[Host], old: bool) -> None:
        """Replaces the hosts that have profiles. `old` is for a platform of version 3."""
        if not (self._sources or self._initial or self._connections or self._traces):
            return
        places = {host.name: k for k, host in enumerate(hosts)}
        for connection in self._connections:
            with schema.at_line(self._file, connection.line):
                self._follow(connection, places)
        connected = {connection.attributes["trace"] for connection in self._connections}
        for name, trace in self._traces.items():
            if name not in connected:
                self._notes.add(trace.line, f"'{name}'", "a trace has no effect", "Attach it with <trace_connect>.")
        patterns: dict[Path | Element | None, profiles.Pattern] = {}
        made: dict[tuple[Path | Element | None, float], Profile] = {}
        for name, kind in dict.fromkeys([*self._sources, *self._initial]):
            line, source = self._sources.get((name, kind), (0, None))
            initial = self._initial.get((name, kind), 1.0)
            if source is not None and source not in patterns:
                patterns[source] = self._read(source, line, old)
                self.warnings += patterns[source].warnings
            if (source, initial) not in made:
                points, period, _ = patterns.get(source) or ([(0.0, initial)], 0.0, [])
                with located(self._file, f"line {line}" if line else ""):
                    made[source, initial] = profiles.checked_profile(points, period, initial)
            profile, k = made[source, initial], places[name]
            change = {"speed_profile": profile} if kind == "speed" else {"availability": Switched(profile)}
            hosts[k] = replace(hosts[k], **change)

    def _follow(self, connection: Element, places: dict[str, int]) -> None:
        line, name, trace = connection.line, connection.attributes["element"], connection.attributes["trace"]
        kind = schema.choice(connection, "kind", [*_HOST_KINDS, *_LINK_KINDS], "HOST_AVAIL")
        if trace not in self._traces:
            raise InputError(f"there is no trace '{trace}'", suggest(trace, self._traces))
        if kind in _LINK_KINDS:
            self._notes.link_profile(line, name, _LINK_KINDS[kind])
            return
        if name not in places:
            raise InputError(f"there is no host '{name}'", suggest(name, places))
        key = (name, _HOST_KINDS[kind])
        if key in self._sources:
            raise InputError(f"'{name}' already has a {key[1]} profile, from line {self._sources[key][0]}", "Keep one.")
        element = self._traces[trace]
        if "file" not in element.attributes:
            self._sources[key] = (line, element)
            return
        self._sources[key] = (line, self._file.parent / element.attributes["file"])
        if schema.value(element, "periodicity", schema.periodicity, "0"):
            problem = "as in SimGrid, the periodicity of a trace in a file has no effect"
            self._notes.add(element.line, f"'{trace}'", problem, "Put a PERIODICITY line in that file.")

    def _read(self, source: Path | Element, line: int, old: bool) -> profiles.Pattern:
        if isinstance(source, Element):
            periodicity = schema.value(source, "periodicity", schema.periodicity, "0")
            return profiles.parse_pattern("".join(source.text), self._file, source.text_line, periodicity, old)
        self.files.append(source)
        with located(self._file, f"line {line}"):
            return profiles.parse_pattern(read_text(source, profiles.LIMIT_BYTES), source, old=old)
