"""Quantities, spelt as SimGrid spells them ("16m", "1.5Gf") or as people do ("16 min", "1.5 GFLOPS")."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from gridloom.model.errors import InputError

REFERENCE_SPEED = 1e9
"""Flop/s of the machine on which work given as a time is measured."""

SPEEDS = 1e-6, 1e20
WORKS = 1e-6, 1e40
SIZES = 0.0, 1e18
BANDWIDTHS = 1e-6, math.inf
"""The ranges of values above 0. Far beyond them, the times and counts that follow would overflow."""

HOUR = 3600.0
DAY = 86400.0
YEAR = 365 * DAY

_QUANTITY = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(\D*)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

_TIMES = {
    spelling: seconds
    for spellings, seconds in (
        ("ps", 1e-12),
        ("ns", 1e-9),
        ("us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s microsecond microseconds", 1e-6),
        ("ms msec millisecond milliseconds", 1e-3),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", 60.0),
        ("h hr hrs hour hours", HOUR),
        ("d day days", DAY),
        ("w week weeks", 7 * DAY),
        ("y year years", YEAR),
    )
    for spelling in spellings.split()
}
_PREFIXES = {"": 1.0}
for _power, _name in enumerate(("kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta"), start=1):
    _PREFIXES |= {_name: 1000.0**_power, _name[0]: 1000.0**_power, _name[0] + "i": 1024.0**_power}


def _prefixed(unit: str, endings: tuple[str, ...]) -> float | None:
    for ending in endings:
        if unit.endswith(ending) and unit[: -len(ending)] in _PREFIXES:
            return _PREFIXES[unit[: -len(ending)]]
    return None


def _time_unit(unit: str) -> float | None:
    if unit == "M":
        raise InputError("'M' could be minutes or months", "Write min for minutes, or give days.")
    return _TIMES.get(unit.lower())


def _speed_unit(unit: str) -> float | None:
    return _prefixed(unit.lower(), ("f", "flops", "flop/s", "flops/s"))


def _work_unit(unit: str) -> float | None:
    seconds = _time_unit(unit)
    return _prefixed(unit.lower(), ("f", "flop", "flops")) if seconds is None else seconds * REFERENCE_SPEED


def _size_unit(unit: str) -> float | None:
    if unit.endswith("b"):
        prefix = "k" if unit == "kb" else unit[:-1].capitalize()
        raise InputError(f"'{unit}' could be bits or bytes", f"Write '{prefix}B' for bytes or '{prefix}bit' for bits.")
    bits = _prefixed(unit.lower(), ("bit", "bits"))
    return _prefixed(unit.lower(), ("b", "byte", "bytes")) if bits is None else bits / 8


def _bandwidth_unit(unit: str) -> float | None:
    amount, per = unit[:-2], unit[-2:]
    if per.lower() not in ("ps", "/s"):
        return None
    if amount.endswith("B") and per.isupper():
        raise InputError(
            f"'{unit}' could be bits or bytes",
            f"Write '{amount[:-1]}bps' for bits or '{amount}ps' for bytes a second.",
        )
    return _size_unit(amount + "it" if amount.endswith("b") else amount)


def _split(value: object, kind: str, example: str) -> tuple[float, str]:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return (float(value) if abs(value) < 1e300 else math.inf), ""
    found = _QUANTITY.fullmatch(value.strip()) if isinstance(value, str) and len(value) < 200 else None
    if found is None:
        raise InputError(f"{value!r:.80} is not {kind}", f"Write it like {example}.")
    digits = found[1]
    if _THOUSANDS.fullmatch(digits):
        raise InputError(
            f"the comma in {value!r} could mark thousands or decimals",
            f"Write {digits.replace(',', '')} or {digits.replace(',', '.')}.",
        )
    return float(digits.replace(",", ".")), found[2]


def _parse(value: object, kind: str, example: str, scale_of: Callable[[str], float | None]) -> float:
    number, unit = _split(value, kind, example)
    scale = scale_of(unit) if unit else 1.0
    if scale is None:
        raise InputError(f"'{unit}' in {value!r} is not a unit of {kind}", f"Write it like {example}.")
    if not 0 <= number * scale < math.inf:
        raise InputError(f"{value!r:.80} is negative or not finite", f"Write it like {example}.")
    return number * scale


def _within(amount: float, value: object, limits: tuple[float, float], unit: str) -> float:
    if amount and not limits[0] <= amount <= limits[1]:
        span = f"from {limits[0]:g} to {limits[1]:g}" if limits[1] < math.inf else f"at least {limits[0]:g}"
        raise InputError(f"{value!r:.80} is out of range", f"Give {span} {unit}.")
    return amount


def parse_number(value: object) -> float:
    """A plain number that is not negative."""
    return _parse(value, "a plain number", "2 or 0.5", lambda unit: None)


def parse_fraction(value: object) -> float:
    """A number from 0 to 1, or a percentage."""
    fraction = _parse(value, "a fraction", '0.1 or "10%"', {"%": 0.01}.get)
    if fraction > 1:
        raise InputError(f"{value!r} is above 1", 'Write it like 0.1 or "10%".')
    return fraction


def parse_time(value: object) -> float:
    """Seconds."""
    return _parse(value, "a time", '"30s", "16 min", "2h" or "7d"', _time_unit)


def to_seconds(time: float | str) -> float:
    """A time that an agent gives: any number, or a text with a unit."""
    try:
        return float(time)
    except ValueError:
        return parse_time(time)


def parse_speed(value: object) -> float:
    """Flop/s."""
    return _within(_parse(value, "a speed", '"1.5Gf" or "800 MFLOPS"', _speed_unit), value, SPEEDS, "flop/s")


def parse_size(value: object) -> float:
    """Bytes."""
    return _within(_parse(value, "a size", '"4kB" or "5 MiB"', _size_unit), value, SIZES, "bytes")


def parse_bandwidth(value: object) -> float:
    """Bytes a second."""
    bandwidth = _parse(value, "a bandwidth", '"10Mbps" (bits) or "1MBps" (bytes)', _bandwidth_unit)
    return _within(bandwidth, value, BANDWIDTHS, "bytes/s")


def parse_work(value: object) -> float:
    """Flop. A bare number could be flop or seconds, so the unit is required."""
    example = '"170 Tflop", or "30h" for its time on the 1 Gf reference machine'
    if not _split(value, "an amount of work", example)[1]:
        raise InputError(f"the work {value!r} has no unit", f"Write it like {example}.")
    return _within(_parse(value, "an amount of work", example, _work_unit), value, WORKS, "flop")


def format_time(seconds: float) -> str:
    """A time in the largest unit that leaves it at 2 or more."""
    if seconds >= 1000 * DAY:
        return f"{seconds / DAY:,.0f} d" if seconds < 1e15 else f"{seconds / YEAR:.4g} y"
    for unit, size in (("d", DAY), ("h", HOUR), ("min", 60.0), ("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= (size if size <= 1 else 2 * size):
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds:.4g} s"


def format_amount(value: float, unit: str) -> str:
    """A speed, size or bandwidth with a decimal prefix: `format_amount(1.5e9, "f")` is "1.5 Gf"."""
    if math.isinf(value):
        return "unlimited"
    power = max((p for p in range(7) if value >= 1000.0**p), default=0)
    return f"{value / 1000.0**power:.4g} {' kMGTPE'[power].strip()}{unit}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 unit` or `2,000 units`. `plural` is for a noun that does not just add an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
