"""The profiles that a SimGrid platform attaches to its hosts and links."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.hosts.availability import Switched
from gridloom.model.hosts.host import Host
from gridloom.model.network.link_profiles import LinkProfiles
from gridloom.model.network.routes import Link
from gridloom.model.profile import Profile
from gridloom.model.units import parse_number
from gridloom.readers.diagnostics import GroupedWarnings
from gridloom.readers.simgrid import profiles, schema
from gridloom.readers.simgrid.links import Links
from gridloom.readers.text import beside
from gridloom.readers.xml import Element

_KINDS = {
    "HOST_AVAIL": ("host", "state"),
    "SPEED": ("host", "speed"),
    "POWER": ("host", "speed"),
    "LINK_AVAIL": ("link", "state"),
    "BANDWIDTH": ("link", "bandwidth"),
    "LATENCY": ("link", "latency"),
}

_Key = tuple[str, str, str]
"""A "host" or a "link", its name, and the quantity that changes."""
_Source = Path | Element | None
"""A profile's file, its inline <trace>, or None for a constant."""


class AttachedProfiles:
    """Collects the profiles, and attaches them at the end, since a <trace_connect> may stand anywhere."""

    def __init__(self, file: Path, warnings: GroupedWarnings) -> None:
        self.files = [file]
        self.warnings: list[str] = []
        self.connections: list[Element] = []
        self._file = file
        self._warnings = warnings
        self._traces: dict[str, Element] = {}
        self._sources: dict[_Key, tuple[int, _Source]] = {}
        self._initial: dict[_Key, tuple[int, float]] = {}
        self._parsed_files: dict[_Source, profiles.ParsedProfile] = {}
        self._profiles: dict[tuple[_Source, float], Profile] = {}

    def add_attributes(self, owner: str, element: Element) -> None:
        """Records the profile files and initial values in the attributes of a "host" or a "link"."""
        attributes = element.attributes
        name = attributes["id"]
        for kind in ("speed", "bandwidth", "latency", "state"):
            if written := attributes.get(f"{kind}_file"):
                self._sources[owner, name, kind] = (element.line, beside(self._file.parent, written))
        if "availability" in attributes and (factor := schema.value(element, "availability", parse_number)) != 1:
            self._initial[owner, name, "speed"] = (element.line, factor)
        if "state" in attributes and schema.choice(element, "state", ("ON", "OFF")) == "OFF":
            self._initial[owner, name, "state"] = (element.line, 0.0)

    def trace(self, element: Element) -> None:
        name = element.attributes["id"]
        if name in self._traces:
            raise InputError(f"the trace '{name}' is already defined on line {self._traces[name].line}", "Rename one.")
        if ("file" in element.attributes) == bool(element.text):
            raise InputError(f"the trace '{name}' needs either a file or points of its own", "Give one of the two.")
        self._traces[name] = element

    def attach(self, hosts: list[Host], links: Links, version3: bool) -> dict[Link, LinkProfiles]:
        """Replaces the hosts that have profiles, and returns those of links."""
        if not (self._sources or self._initial or self.connections or self._traces):
            return {}
        places = {host.name: k for k, host in enumerate(hosts)}
        for connection in self.connections:
            try:
                self._resolve_connection(connection, places, links)
            except InputError as error:
                raise schema.with_location(error, self._file, connection.line) from None
        connected = {connection.attributes["trace"] for connection in self.connections}
        for name, trace in self._traces.items():
            if name not in connected:
                self._warnings.add(trace.line, f"'{name}'", "a trace has no effect", "Attach it with <trace_connect>.")
        sources = {key: (line, None) for key, (line, _) in self._initial.items()} | self._sources
        of_links: dict[Link, dict[str, Profile]] = {}
        for key, (line, source) in sources.items():
            owner, name, kind = key
            initial = self._initial.get(key, (line, 1.0))[1]
            try:
                if owner == "host":
                    profile, k = self._profile(source, line, initial, version3), places[name]
                    change = {"speed_profile": profile} if kind == "speed" else {"availability": Switched(profile)}
                    hosts[k] = replace(hosts[k], **change)
                    continue
                for link in links.directions(name):
                    profile = self._profile(source, line, initial if kind == "state" else getattr(link, kind), version3)
                    _set_link_profile(link, of_links.setdefault(link, {}), kind, profile)
            except InputError as error:
                raise schema.with_location(error, self._file, line) from None
        return {link: LinkProfiles(**own) for link, own in of_links.items()}

    def _resolve_connection(self, connection: Element, places: Mapping[str, int], links: Links) -> None:
        line, name, trace = connection.line, connection.attributes["element"], connection.attributes["trace"]
        owner, kind = _KINDS[schema.choice(connection, "kind", _KINDS, "HOST_AVAIL")]
        if trace not in self._traces:
            raise InputError(f"there is no trace '{trace}'", suggest(trace, self._traces))
        if owner == "link":
            links.directions(name)
        elif name not in places:
            raise InputError(f"there is no host '{name}'", suggest(name, places))
        key = owner, name, kind
        if key in self._sources:
            raise InputError(f"'{name}' already has a {kind} profile, from line {self._sources[key][0]}", "Keep one.")
        element = self._traces[trace]
        if "file" not in element.attributes:
            self._sources[key] = (line, element)
            return
        self._sources[key] = (line, beside(self._file.parent, element.attributes["file"]))
        if schema.value(element, "periodicity", schema.periodicity, "0"):
            problem = "as in SimGrid, the periodicity of a trace in a file has no effect"
            self._warnings.add(element.line, f"'{trace}'", problem, "Put a PERIODICITY line in that file.")

    def _profile(self, source: _Source, line: int, initial: float, version3: bool) -> Profile:
        if (source, initial) not in self._profiles:
            if source is None:
                parsed = profiles.ParsedProfile([0.0], [initial], 0.0, [])
            else:
                parsed = self._parsed(source, line, version3)
            self._profiles[source, initial] = parsed.profile(initial)
        return self._profiles[source, initial]

    def _parsed(self, source: Path | Element, line: int, version3: bool) -> profiles.ParsedProfile:
        """Caches files only: a platform may have a <trace> for each host, at four times a profile's memory."""
        parsed = self._parsed_files.get(source)
        if parsed is None:
            parsed = self._read(source, line, version3)
            self.warnings += parsed.warnings
            if isinstance(source, Path):
                self._parsed_files[source] = parsed
        return parsed

    def _read(self, source: Path | Element, line: int, version3: bool) -> profiles.ParsedProfile:
        if isinstance(source, Path):
            self.files.append(source)
            with located(self._file, f"line {line}"):
                return profiles.read_profile(source, version3)
        periodicity = schema.value(source, "periodicity", schema.periodicity, "0")
        return profiles.parse_profile("".join(source.text), self._file, source.text_line, periodicity, version3)


def _set_link_profile(link: Link, own: dict[str, Profile], kind: str, profile: Profile) -> None:
    if kind in own:
        raise InputError(f"'{link.name}' already has a {kind} profile, as half of its link", "Keep one.")
    if kind == "bandwidth" and 0 in profile.values:
        problem = f"the bandwidth of '{link.name}' falls to 0 at {profile.times[profile.values.index(0)]:g} s"
        raise InputError(problem, "Give it more, or turn the link off with a state profile.")
    own[kind] = profile
