"""A graph's nodes and edges, and the positions, bandwidths and latencies that their attributes give."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from gridloom.model.errors import InputError
from gridloom.model.settings import positive
from gridloom.model.units import parse_bandwidth, parse_fraction, parse_number, parse_size, parse_time

EARTH_RADIUS_M = 6_371_000
FIBRE_M_PER_S = 2e8
SPEED_NAMES = ("bandwidth", "capacity")
LATENCY_NAMES = ("latency", "delay")
UPLOAD_NAMES = ("hostbandwidthup", "bandwidthup")
DOWNLOAD_NAMES = ("hostbandwidthdown", "bandwidthdown")

Position = tuple[float, float, float]
"""A unit vector from the Earth's centre."""

_LINE_BPS = {"t1": 1.544e6, "ds1": 1.544e6, "e1": 2.048e6, "e3": 34.368e6, "t3": 44.736e6, "ds3": 44.736e6}
_LINE = re.compile(r"(oc|stm|ds|t|e)[- ]?([1-9]\d{0,3})c?", re.IGNORECASE)
_BPS_PER_LEVEL = {"oc": 51.84e6, "stm": 155.52e6}


class Item(NamedTuple):
    """A node, an edge, or the attributes of the whole graph."""

    kind: str
    attributes: dict[str, str]
    """By `attribute_name`. A node has `id`, and an edge `source` and `target`, unless the file is at fault."""
    line: int


@lru_cache(maxsize=1024)
def attribute_name(written: str) -> str:
    return re.sub(r"[\s_-]", "", written).lower()


def first_of(attributes: Mapping[str, str], names: Iterable[str]) -> str:
    return next(filter(None, map(attributes.get, names)), "")


def read_position(attributes: Mapping[str, str]) -> Position | None:
    written = first_of(attributes, ("latitude", "lat")), first_of(attributes, ("longitude", "lon", "long", "lng"))
    if all(text.lower() in ("", "none", "nan", "null") for text in written):
        return None
    north, east = _degrees(written[0], "latitude", 90), _degrees(written[1], "longitude", 360)
    return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)


def _degrees(text: str, name: str, limit: int) -> float:
    with suppress(ValueError):
        degrees = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        if abs(degrees) <= limit:
            return math.radians(degrees)
    problem = f"{text!r:.40} is not a {name}" if text else f"the node has no {name}"
    raise InputError(problem, f"Give degrees from -{limit} to {limit}, with south and west below 0.")


def centroid(positions: Iterable[Position]) -> Position:
    x, y, z = (math.fsum(axis) for axis in zip(*positions, strict=True))
    length = math.hypot(x, y, z)
    return (x / length, y / length, z / length) if length else (0.0, 0.0, 1.0)


def fibre_latency(a: Position, b: Position) -> float:
    """The time that light takes in a fibre along the great circle."""
    return 2 * math.asin(min(1.0, math.dist(a, b) / 2)) * EARTH_RADIUS_M / FIBRE_M_PER_S


def stated_latency(attributes: Mapping[str, str]) -> float | None:
    return _with_unit(first_of(attributes, LATENCY_NAMES), parse_time)


def stated_speed(attributes: Mapping[str, str]) -> float | None:
    """Bytes a second."""
    if attributes.get("linkspeedraw"):
        return positive(parse_number)(attributes["linkspeedraw"]) / 8
    return _with_unit(first_of(attributes, SPEED_NAMES), positive(parse_bandwidth))


def stated_loss(attributes: Mapping[str, str]) -> float:
    return parse_fraction(attributes.get("packetloss") or 0)


def host_bandwidths(attributes: Mapping[str, str]) -> list[float | None]:
    """Up and down, in bytes a second. Shadow leaves out "a second", as in "8 Mbit"."""
    texts = (first_of(attributes, names) for names in (UPLOAD_NAMES, DOWNLOAD_NAMES))
    return [_with_unit(t, positive(parse_bandwidth if t.lower().endswith(("ps", "/s")) else parse_size)) for t in texts]


def is_above_zero(text: str) -> bool:
    return re.match(r"[0.,]*[1-9]", text) is not None


def labelled_speed(attributes: Mapping[str, str]) -> float | None:
    """From a label that is nothing but a speed or a kind of line, such as 10 Gbps or OC-192c."""
    for label in (attributes.get(name, "") for name in ("linklabel", "linktype")):
        if line := _LINE.fullmatch(label):
            family = line[1].lower()
            bits = _BPS_PER_LEVEL.get(family, 0) * int(line[2]) or _LINE_BPS.get(family + line[2])
            if bits:
                return bits / 8
        with suppress(InputError):
            if speed := _with_unit(label, parse_bandwidth):
                return speed
    return None


def _with_unit(text: str, parse: Callable[[str], float]) -> float | None:
    """Tools differ in what they mean by a bare number, so one gives None."""
    return parse(text) if text[-1:].isalpha() else None
