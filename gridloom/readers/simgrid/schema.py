"""Checks the elements and attributes of a SimGrid platform, and parses their values."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from gridloom.model.errors import InputError, suggest
from gridloom.model.units import parse_bandwidth, parse_number, parse_speed, parse_time
from gridloom.readers.xml import Element

_T = TypeVar("_T")

OLD_TAGS = {"AS": "zone", "ASroute": "zoneRoute", "bypassASroute": "bypassZoneRoute"}
_OLD_ATTRIBUTES = {"power": "speed", "availability_file": "speed_file"}

SKIPPED = {
    **dict.fromkeys(("disk", "storage", "storage_type", "mount", "mstorage"), "disks are not modelled"),
    **dict.fromkeys(("actor", "process"), "agents are placed by the scenario"),
}
"""Elements that change no speed and no route, and why they are ignored."""

_REFUSED = {
    "include": ("is not read", "Paste the included file in its place."),
    "random": ("is not modelled", "Write fixed speeds, or draw them in the scenario."),
}


class _Spec(NamedTuple):
    """The attributes and children that an element may have."""

    required: frozenset[str]
    allowed: frozenset[str]
    children: frozenset[str]


def _spec(required: str, optional: str = "", children: str = "") -> _Spec:
    return _Spec(frozenset(required.split()), frozenset(f"{required} {optional}".split()), frozenset(children.split()))


_IN_ZONE = "prop zone cluster cabinet host peer router link backbone host_link route zoneRoute trace trace_connect"
_CLUSTER = "core sharing_policy topology topo_parameters bb_bw bb_lat bb_sharing_policy router_id limiter_link"
_SPECS = {
    "platform": _spec("version", children="config zone cluster trace trace_connect"),
    "config": _spec("", "id", "prop"),
    "prop": _spec("id value"),
    "zone": _spec("id routing", children=f"{_IN_ZONE} bypassRoute bypassZoneRoute"),
    "host": _spec("id speed", "core pstate speed_file state_file coordinates availability state", "prop"),
    "peer": _spec("id speed bw_in bw_out", "lat coordinates speed_file state_file"),
    "router": _spec("id", "coordinates"),
    "cluster": _spec("id radical speed bw lat", f"prefix suffix {_CLUSTER} loopback_bw loopback_lat", "prop"),
    "cabinet": _spec("id radical speed bw lat", "prefix suffix"),
    "link": _spec("id bandwidth", "latency sharing_policy bandwidth_file latency_file state_file state", "prop"),
    "backbone": _spec("id bandwidth", "latency"),
    "host_link": _spec("id up down"),
    "route": _spec("src dst", "symmetrical", "link_ctn"),
    "zoneRoute": _spec("src dst gw_src gw_dst", "symmetrical", "link_ctn"),
    "bypassRoute": _spec("src dst", children="link_ctn"),
    "bypassZoneRoute": _spec("src dst gw_src gw_dst", children="link_ctn"),
    "link_ctn": _spec("id", "direction"),
    "trace": _spec("id", "file periodicity"),
    "trace_connect": _spec("trace element", "kind"),
}


def with_location(error: InputError, file: Path, line: int) -> InputError:
    return InputError(error.problem, error.remedy, error.file or file, error.place or f"line {line}")


def check(element: Element, parent: str) -> None:
    """Renames version 3's tags and attributes in an element and its children, and refuses any that are not read."""
    tag = element.tag = OLD_TAGS.get(element.tag, element.tag)
    place = f"line {element.line}"
    if tag in SKIPPED:
        return
    if tag in _REFUSED:
        raise InputError(f"<{tag}> {_REFUSED[tag][0]}", _REFUSED[tag][1], place=place)
    if tag not in _SPECS:
        raise InputError(f"<{tag:.60}> is not a known element", suggest(tag[:60], _SPECS), place=place)
    if parent and tag not in _SPECS[parent].children:
        parents = " or ".join(f"<{name}>" for name, spec in _SPECS.items() if tag in spec.children) or "no element"
        raise InputError(f"<{tag}> cannot stand in <{parent}>", f"It belongs in {parents}.", place=place)
    spec, attributes = _SPECS[tag], element.attributes
    if not spec.required <= attributes.keys() <= spec.allowed or "" in attributes.values():
        element.attributes = _checked_attributes(element, spec, place)
    check_text(element)
    for child in element.children:
        check(child, tag)


def check_text(element: Element) -> None:
    if element.text and element.tag != "trace":
        problem = f"the text {element.text[0][:99].splitlines()[0].strip()!r:.40} stands loose in <{element.tag}>"
        remedy = "Correct the tag that it belongs to, or make it a <!-- comment -->."
        raise InputError(problem, remedy, place=f"line {element.text_line}")


def _checked_attributes(element: Element, spec: _Spec, place: str) -> dict[str, str]:
    """The attributes under their version 4.1 names. An empty one counts as absent, as in SimGrid."""
    attributes: dict[str, str] = {}
    for written, value in element.attributes.items():
        name = _OLD_ATTRIBUTES.get(written, written)
        if name.startswith(("xmlns", "xsi:")) or not (value or element.tag == "prop"):
            continue
        if name not in spec.allowed:
            problem = f"the attribute '{written:.60}' of <{element.tag}> is not known or not modelled"
            raise InputError(problem, suggest(name[:60], sorted(spec.allowed)), place=place)
        if name in attributes:
            raise InputError(f"<{element.tag}> gives '{name}' under its old name too", "Keep one.", place=place)
        attributes[name] = value
    if missing := sorted(spec.required - attributes.keys()):
        raise InputError(f"<{element.tag}> has no '{missing[0]}'", "Add that attribute.", place=place)
    return attributes


def value(element: Element, name: str, parse: Callable[[str], _T], default: str = "") -> _T:
    """Parses an attribute, and names it in any error."""
    try:
        return parse(element.attributes.get(name, default))
    except InputError as error:
        raise InputError(f"{name}: {error.problem}", error.remedy, place=f"line {element.line}") from None


def choice(element: Element, name: str, known: Collection[str], default: str = "") -> str:
    """An attribute that must be one of the known words, in any letter case."""
    word = element.attributes.get(name, default).strip()
    if word in known:
        return word
    for candidate in known:
        if candidate.lower() == word.lower():
            return candidate
    problem = f"{name}={word!r:.60} is not known or not modelled"
    raise InputError(problem, f"Choose from {', '.join(known)}.", place=f"line {element.line}")


latency = lru_cache(maxsize=1024)(parse_time)


@lru_cache(maxsize=1024)
def bandwidth(text: str) -> float:
    if (amount := parse_bandwidth(text)) == 0:
        raise InputError("nothing can cross a link of bandwidth 0", "Give it more.")
    return amount


@lru_cache(maxsize=1024)
def speeds(text: str) -> tuple[float, ...]:
    """One speed for each power state."""
    parts = text.split(",")
    if len({part.strip()[-1:].isdigit() for part in parts}) > 1 and parts[0].strip().isdigit():
        raise InputError(
            f"the comma in {text!r:.60} could mark decimals or separate power states",
            "Write a decimal point, or give each state its unit.",
        )
    return tuple(parse_speed(part) for part in parts)


@lru_cache(maxsize=1024)
def whole(text: str) -> int:
    """SimGrid's own default for pstate is "0.0"."""
    number = parse_number(text)
    if not number.is_integer() or number > 1e9:
        raise InputError(f"{text!r} is not a whole number up to a billion", "Write it like 4.")
    return int(number)


@lru_cache(maxsize=1024)
def periodicity(text: str) -> float:
    """Seconds; 0 for none, which SimGrid files also write as -1."""
    return 0.0 if re.fullmatch(r"\s*-1(\.0*)?\s*", text) else parse_time(text)


def coordinates(text: str) -> tuple[float, float, float]:
    try:
        x, y, height = (float(part) for part in text.split())
    except ValueError:
        x = y = height = math.nan
    if not abs(x) + abs(y) + abs(height) < 1e100:
        raise InputError(
            f"{text!r:.60} is not x, y and height", 'Each member of a Vivaldi zone needs them, like "25.5 -9.4 1.4".'
        )
    return x, y, height


def radical(text: str) -> list[range]:
    """The numbers of a cluster's hosts."""
    ranges = []
    for part in re.split("[,;]", text):
        found = re.fullmatch(r"\s*(\d{1,15})\s*(?:-\s*(\d{1,15})\s*)?", part)
        if found is None or int(found[2] or found[1]) < int(found[1]):
            raise InputError(f"{part!r:.60} is not a number or a rising range", 'Write it like "1-29,58-60".')
        ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1))
    return ranges


def speed_and_cores(element: Element) -> tuple[float, int]:
    states = value(element, "speed", speeds)
    state = value(element, "pstate", whole, "0")
    cores = value(element, "core", whole, "1")
    if state >= len(states):
        raise InputError(f"pstate {state} has no speed", f"Choose from 0 to {len(states) - 1}.")
    if not (states[state] and cores):
        raise InputError("a host needs a speed and a core", "Give it both, or make it a <router>.")
    return states[state], cores
