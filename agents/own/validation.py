"""Checks of what a user's system declares and returns. Each raises `InputError` with the fault and its remedy."""

from __future__ import annotations

import inspect
import math
import re
import textwrap
import traceback
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MutableSet, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

import msgspec

from gridloom.model.errors import InputError, located, suggest
from gridloom.model.memory import Footprint
from gridloom.model.settings import Settings, fold, keys_of
from gridloom.protocol.agent import Agent
from gridloom.protocol.figures.prometheus import Metrics
from gridloom.protocol.figures.summary import Figure, Findings
from gridloom.protocol.plan import Placement
from gridloom.protocol.system import System

_Name = Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_]*\Z")]
_UNITS = ", ".join(f'"{unit}"' for unit in get_args(get_type_hints(Figure)["unit"]))
ATTRIBUTES: dict[str, tuple[Any, str]] = {
    "section": (_Name, '"push_gossip"'),
    "schedulers": (list[_Name], '["my_fifo"]'),
    "figures": (list[Figure], f'[Figure("delay_s", "mean delay", "seconds", "lower")]. The units are {_UNITS}'),
    "metrics": (Metrics, 'Metrics("Title", series=[Series("sent_total", "Help.", "sent", "sum")])'),
    "endless": (bool, "False"),
    "hosts_key": (str, '"peers"'),
    **dict.fromkeys(("host_keys", "headlines", "zero_if_absent", "other_tables"), (list[str], '["a", "b"]')),
}
"""The type of each attribute of a `System`, and an example."""
_RUN_TABLES = ("hosts", "messages", "records", "series")


def name_of(cls: type, member: str) -> str:
    """Such as `Gossip.measure() (gossip.py, line 40)`, or `Gossip.figures`."""
    found = getattr(cls, member, None)
    code = getattr(found, "__code__", None)
    if code is None or _is_gridloom(found.__module__):
        return f"{cls.__name__}.{member}{'()' * inspect.isroutine(found)}"
    return f"{cls.__name__}.{member}() ({Path(code.co_filename).name}, line {code.co_firstlineno})"


@contextmanager
def calling(cls: type, method: str) -> Iterator[None]:
    """Turns an exception in a user's code into an `InputError` that shows the user's frames, and none of gridloom's."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        own = traceback.StackSummary.extract(f for f in frames if not _is_gridloom(f[0].f_globals.get("__name__", "")))
        text = "".join(traceback.format_exception_only(error)).strip().rstrip(".")
        if not own:
            raise InputError(f"{name_of(cls, method)} failed with {text}", "Compare it with docs/systems.md.") from None
        stack = "".join(traceback.format_list(own[-5:])).rstrip()
        raise InputError(f"{cls.__name__}.{own[0].name}() raised {text}", f"Fix your code:\n{stack}") from None


def converted(value: object, kind: Any, source: str, example: str) -> Any:
    """A copy of a value as plain data of the type `kind`. `source` says what gave the value."""
    try:
        return msgspec.convert(msgspec.to_builtins(value, enc_hook=_builtin), kind)
    except (TypeError, ValueError, msgspec.ValidationError) as error:
        detail = str(error).replace("`", "")
        shown = textwrap.shorten(f"{value!r:.200}", 80, placeholder=" ...")
        raise InputError(f"{source} gives {shown}: {detail}", f"Write it like {example}.") from None


def check_system(cls: type[System]) -> None:
    if inspect.isabstract(cls):
        missing = min(cls.__abstractmethods__)
        raise InputError(f"{cls.__name__} has no {missing}()", "Define it, as docs/systems.md shows.")
    for name, (kind, example) in ATTRIBUTES.items():
        converted(getattr(cls, name), kind, name_of(cls, name), example)
    check_footprint(cls)
    for name in filter(lambda name: inspect.iscoroutinefunction(getattr(cls, name)), dir(System)):
        raise InputError(f"{name_of(cls, name)} cannot wait", "Write `def`, not `async def`.")
    if not (isinstance(cls.Settings, type) and issubclass(cls.Settings, Settings)):
        raise InputError(f"{cls.__name__}.Settings has the wrong base", "Write class Settings(System.Settings).")
    with calling(cls, "Settings"):
        keys = keys_of(cls.Settings)
    _check_keys(cls.Settings, f"{cls.__name__}.Settings")
    for key in filter(lambda key: keys and key not in keys, cls.host_keys):
        raise InputError(f"{cls.__name__}.host_keys has '{key}', which is no key", suggest(key, keys))
    if keys and cls.hosts_key and cls.hosts_key not in keys:
        raise InputError(
            f"{cls.__name__}.hosts_key is '{cls.hosts_key}', which is no key", suggest(cls.hosts_key, keys)
        )


def check_footprint(system: System | type[System]) -> None:
    """It is the one attribute that `setup` may set too."""
    if not isinstance(system.footprint, Footprint):
        raise InputError(f"the footprint is {system.footprint!r:.80}", "Write it like Footprint(bytes_per_host).")


def _check_keys(settings: type[Settings], name: str) -> None:
    """msgspec takes a value without a type for a constant, which hides any key of that name. It checks no default."""
    for key in filter(re.compile("[a-z]").match, dir(settings)):
        value = inspect.getattr_static(settings, key)
        if not (callable(value) or hasattr(value, "__get__")):
            raise InputError(
                f"{name}.{key} has no type, so it is no key", f"Write it like {key}: TYPE = {value!r:.40}."
            )
    for key, (field, parse) in keys_of(settings).items():
        if key != fold(key):
            raise InputError(f"no scenario could give {name}.{key}", f"Call it {fold(key)}.")
        built_in = _is_gridloom(getattr(parse, "__module__", ""))  # A user's parser may take only texts.
        if built_in and type(field.default) in (int, float) and math.isfinite(field.default):
            with located(place=f"the default of {name}.{key}"):
                parse(field.default)


def listed(value: Any, kind: type, source: str) -> list[Any]:
    """The items of a list or a generator, which must all be of a kind."""
    items = list(value) if isinstance(value, Iterable) else [None]
    if not all(isinstance(item, kind) for item in items):
        raise InputError(f"{source} gives {value!r:.80}", f"Return a list of {kind.__name__}s.")
    return items


def check_placement(placed: Placement, section: str, hosts: int, source: str) -> None:
    def refuse(problem: str, remedy: str) -> InputError:
        return InputError(f"{source} places {placed.name!r:.80} {problem}", remedy)

    if not (isinstance(placed.name, str) and re.fullmatch(r"\w[\w .:-]{0,99}", placed.name)):
        raise refuse("under a name that cannot be in an address", "Use up to 100 letters, digits, _, -, : and dots.")
    if not (isinstance(placed.agent, type) and issubclass(placed.agent, Agent)):
        raise refuse(f"as {placed.agent!r:.80}", "Give a subclass of Agent: the class, not an instance.")
    known = all(type(host) is int and 0 <= host < hosts for host in placed.hosts)
    if not (known and isinstance(placed.hosts, Sequence) and len(set(placed.hosts)) == len(placed.hosts)):
        raise refuse(f"on {placed.hosts!r:.80}", f"Give host groups, or a list of distinct ints from 0 to {hosts - 1}.")
    each = len(placed.params) == len(placed.hosts) and all(isinstance(own, Mapping) for own in placed.params)
    if placed.system != section or not each:
        raise refuse("for another system, or without params for each host", "Use self.place().")
    for params in {id(own): own for own in placed.params}.values():
        for key, value in params.items():
            if isinstance(value, MutableSet | deque | bytearray | System):
                problem = f"with a {type(value).__name__} as '{key}', which agents could change in one process only"
                raise refuse(problem, "Give a tuple or a frozenset, and let agents report with record() or row().")


def checked_findings(findings: object, cls: type[System]) -> Findings:
    """A copy as plain data."""
    source = name_of(cls, "measure" if cls.summarize is System.summarize else "summarize")
    if not isinstance(findings, Findings) or not isinstance(findings.summary, Mapping):
        raise InputError(f"{source} gives {findings!r:.80}", "Return a Findings, as super().summarize(outcome) does.")
    if list(findings.summary) != [cls.section]:
        problem = f"{source} adds the keys {list(findings.summary)} to the summary, where they could hide others"
        raise InputError(problem, f"Put all its figures under '{cls.section}'.")
    figures = checked_figures(findings.summary[cls.section], cls, source)
    rest = msgspec.structs.replace(findings, summary={cls.section: figures})
    checked: Findings = converted(rest, Findings, name_of(cls, "summarize"), "docs/systems.md#tables-and-warnings")
    for table in checked.tables:
        if not re.fullmatch(r"[A-Za-z0-9_][\w-]{0,79}", table.table) or table.table.lower() in _RUN_TABLES:
            remedy = f"Use up to 80 letters, digits, _ and -, and none of {', '.join(_RUN_TABLES)}."
            raise InputError(f"{source} gives a table called {table.table!r:.80}", remedy)
        row = tuple.__class_getitem__((str | int | float | bool | None,) * len(table.columns))
        converted(table.rows, list.__class_getitem__(row), f"{source}, for {table.table},", "a cell for each column")
    return checked


def checked_figures(figures: object, cls: type[System], source: str) -> dict[str, Any]:
    if not isinstance(figures, Mapping):
        raise InputError(f"{source} gives {figures!r:.80}", 'Return a dict of figures, like {"delay_s": 1.5}.')
    plain: dict[str, Any] = _json(figures, cls.section, source)
    for key in (figure.key for figure in cls.figures):
        if not isinstance(plain.get(key, ""), int | float | None):
            remedy = "Return a number, None or Unknown(reason) under that key."
            raise InputError(f"{source} gives no number for '{key}', which is in {cls.__name__}.figures", remedy)
    return plain


def _json(value: Any, name: str, source: str) -> Any:
    value = value.tolist() if type(value).__module__ == "numpy" else value
    if isinstance(value, Mapping) and all(isinstance(key, str | int) for key in value):
        return {str(key): _json(item, f"{name}.{key}", source) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json(item, name, source) for item in value]
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    remedy = "Give a finite number, a text, None or Unknown(reason), or a dict of those."
    raise InputError(f"{source} gives {value!r:.80} for {name}, which JSON cannot hold", remedy)


def _builtin(value: Any) -> Any:
    if type(value).__module__ == "numpy":
        return value.tolist()
    if isinstance(value, Iterable):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _is_gridloom(module: str) -> bool:
    return module == "contextlib" or (module.startswith("gridloom.") and not module.startswith("gridloom.examples"))
