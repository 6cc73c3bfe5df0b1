"""Reads the `[[faults]]` section: outages, partitions, message faults and clock skew."""

from __future__ import annotations

import itertools
import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec

from gridloom.model.distributions import Constant, Distribution
from gridloom.model.errors import InputError, located
from gridloom.model.faults import HOST_VERBS, MAX_OCCURRENCES, FaultRule, Occurrence
from gridloom.model.globs import HostNames
from gridloom.model.hosts.availability import Stay
from gridloom.model.hosts.host import MAX_HOSTS, Host
from gridloom.model.settings import Fraction, Names, Read, Settings, Time, fold, positive, read_table, whole
from gridloom.model.units import format_time, parse_time
from gridloom.model.values import distribution, read_distribution
from gridloom.protocol.plan import Check, Trigger

MAX_FAULTS = 10_000
MAX_HITS = 5_000_000
"""The most hosts that all the occurrences of repeating faults may hit together."""

_NAMING_VERBS = (*HOST_VERBS, "partition")
_VERBS = (*_NAMING_VERBS, "loss", "duplicate", "delay", "skew")
_DRAWN_KEYS = ("hosts", "pick", "at", "for", "every", "until", "times", "when", "after")


def _start(value: object) -> Distribution | float:
    return read_distribution(value, parse_time) if isinstance(value, Mapping) else parse_time(value)


def _length(value: object) -> Distribution:
    length = read_distribution(value, parse_time)
    positive(lambda _: length.mean())(value)
    return length


class FaultSettings(Settings):
    suspend: Names | None = None
    """Suspends these hosts, as if their owners were using them: computing stops, but messages still arrive."""
    pause: Names | None = None
    """Turns these hosts off. They keep their memory."""
    crash: Names | None = None
    """Crashes these hosts. They lose everything but their agents' `store`."""
    partition: Names | None = None
    """Cuts these hosts off from all others. Messages that are on their way across the cut are lost too."""
    loss: Fraction | None = None
    """Each message is lost with this probability."""
    duplicate: Fraction | None = None
    """Each message arrives twice with this probability."""
    delay: Annotated[Distribution, distribution(parse_time)] | None = None
    """Adds this delay to each message: a constant or a distribution."""
    skew: Time | None = None
    """Each host's clock is off by its own amount, uniform within this time either way. Its agents' `now` and `at`
    follow that clock. Durations and the run folder's times do not change."""
    hosts: Names | None = None
    """Limits `loss`, `duplicate` or `delay` to messages from or to these hosts, and `skew` to their clocks.
    Default: all hosts."""
    direction: Literal["both", "out", "in"] = "both"
    """With `out`, a `partition`, `loss`, `duplicate` or `delay` acts only on messages from its hosts, and with `in`
    only on those to them."""
    peers: Names | None = None
    """Limits a `partition`, `loss`, `duplicate` or `delay` to messages between its hosts and these. Default: all."""
    pick: Annotated[int, Read(whole(1, MAX_HOSTS))] | None = None
    """Hits only so many of its hosts, which are drawn anew each time. Default: all of them."""
    at: Annotated[Distribution | float, Read(_start)] = 0.0
    """When the fault begins: a time or a distribution. Left out beside `every`, it is after one such time."""
    length: Annotated[Distribution, Read(_length)] | None = msgspec.field(name="for", default=None)
    """How long the fault lasts: a time or a distribution. Default: until the run ends."""
    every: Annotated[Distribution, Read(_length)] | None = None
    """Repeats the fault, with this time from one start to the next: a time or a distribution. Default: once."""
    until: Time | None = None
    """The fault ends here at the latest, and does not begin again. Default: the end of the run."""
    times: Annotated[int, Read(whole(1, MAX_OCCURRENCES))] | None = None
    """With `every` or `when`, the most times that it begins. Default: no limit."""
    when: Any = None
    """A function like `"checks.py:new_leader"`. The fault begins whenever that returns some of its hosts, from `at`
    on. See docs/faults.md. Default: none."""
    after: Annotated[Distribution, distribution(parse_time)] | None = None
    """With `when`, how much later the fault begins: a constant or a distribution. Default: at once."""


class FaultReader:
    """Reads faults, and draws all the occurrences of those that do not wait for an event."""

    def __init__(
        self,
        seed: int,
        hosts: Sequence[Host],
        duration_s: float | None,
        true_clocks: frozenset[int],
        load_check: Callable[[object], Check],
        warn: Callable[[str], None],
        first_added: int = MAX_HOSTS,
    ) -> None:
        self.occurrences: list[Occurrence] = []
        self.triggers: list[Trigger] = []
        self.last_start_s = 0.0
        """When the fault of the last table first begins."""
        self._seed = seed
        self._hosts = hosts
        self._duration_s = duration_s
        self._true_clocks = true_clocks
        self._load_check = load_check
        self._warn = warn
        self._first_added = min(first_added, len(hosts))
        self._rules_named: Counter[str] = Counter()
        self._tables_read = self._hits = 0
        self._matched: dict[tuple[str, ...], list[int]] = {}
        """Faults with the same globs share one list of hosts."""

    def read_all(self, tables: object) -> None:
        if not isinstance(tables, list | tuple):
            raise InputError(
                "faults are a list of tables", "Head each with [[faults]], in double brackets.", place="faults"
            )
        if len(tables) > MAX_FAULTS:
            raise InputError(f"there are over {MAX_FAULTS:,}", "Use every, or availability.", place="faults")
        for k, table in enumerate(tables):
            with located(place=f"faults[{k}]"):
                self.read(table)

    def read(self, table: Any) -> list[Occurrence]:
        """Reads one more table, and returns its occurrences."""
        settings, count = read_table(FaultSettings, table), len(self.occurrences)
        _check_timing(settings, self._duration_s)
        rule = self._rule(settings, table)
        starts = _starts(settings, rule)
        first_s = next(starts)
        rule = self._without_later_hosts(rule, first_s)
        if isinstance(_first_start(settings, rule), Constant):
            self._check_start(first_s, rule)
        self._tables_read += 1
        if settings.when is not None:
            with located(place="when"):
                self.triggers.append(Trigger(self._load_check(settings.when), rule, first_s, settings.after))
        else:
            random = rule.stream("hosts and lengths")
            last_s = self._duration_s if settings.every and self._duration_s else math.inf
            for start_s in itertools.islice(itertools.chain([first_s], starts), rule.times):
                if start_s >= rule.until_s or start_s > last_s:
                    break
                self._add(rule.draw(random, start_s, rule.hosts), repeats=settings.every is not None)
        self.last_start_s = first_s
        return self.occurrences[count:]

    def scratch_copy(self) -> FaultReader:
        """A reader that reads the next table as this one would, and leaves this one as it is."""
        scratch = copy(self)
        scratch.occurrences, scratch.triggers, scratch._rules_named = self.occurrences[:], [], self._rules_named.copy()
        scratch._names, scratch._joins, scratch._warn = self._names, self._joins, lambda text: None
        return scratch

    def empty_copy(self) -> FaultReader:
        """A reader for the same hosts that has read no table."""
        empty = self.scratch_copy()
        empty.occurrences, empty._rules_named, empty._tables_read, empty._hits = [], Counter(), 0, 0
        return empty

    def _without_later_hosts(self, rule: FaultRule, start_s: float) -> FaultRule:
        """Hosts that are added after a fault has first begun must not change whom it has hit and drawn."""
        count = next((i for i, joins_s in self._joins.items() if joins_s > start_s), None)
        if count is None:
            return rule
        hosts = None if rule.hosts is None else rule.hosts[: bisect_left(rule.hosts, count)]
        if hosts is not None and not hosts:
            return rule
        return msgspec.structs.replace(rule, hosts=hosts, host_names=rule.host_names[:count])

    @cached_property
    def _joins(self) -> dict[int, float]:
        """When each added host joins."""
        stays = {i: self._hosts[i].availability for i in range(self._first_added, len(self._hosts))}
        return {i: stay.joins_s for i, stay in stays.items() if isinstance(stay, Stay)}

    @cached_property
    def _names(self) -> HostNames:
        return HostNames([host.name for host in self._hosts])

    def _check_start(self, start_s: float, rule: FaultRule) -> None:
        if start_s >= rule.until_s:
            raise InputError(f"it is not after the fault begins, at {format_time(start_s)}", "Raise it.", place="until")
        if self._duration_s is not None and start_s > self._duration_s:
            self._warn(
                f"faults[{self._tables_read}] is at {format_time(start_s)}, after the run ends at "
                f"{format_time(self._duration_s)}, so it has no effect."
            )

    def _add(self, occurrence: Occurrence, repeats: bool) -> None:
        self.occurrences.append(occurrence)
        if repeats:
            everywhere = len(self._hosts) if occurrence.rule.verb == "skew" else 1
            self._hits += everywhere if occurrence.hosts is None else len(occurrence.hosts)
            if len(self.occurrences) > MAX_OCCURRENCES or self._hits > MAX_HITS:
                problem = f"the faults would begin over {MAX_OCCURRENCES:,} times, or hit hosts {MAX_HITS:,} times"
                raise InputError(problem, "Repeat it less often, or use availability.", place="every")

    def _rule(self, settings: FaultSettings, table: Any) -> FaultRule:
        verbs = [verb for verb in _VERBS if getattr(settings, verb) is not None]
        if len(verbs) != 1:
            raise InputError(f"a fault has one verb, not {len(verbs)}", f"Give one of {', '.join(_VERBS)} in each.")
        verb = verbs[0]
        key = verb if verb in _NAMING_VERBS else "hosts"
        if key != "hosts" and settings.hosts is not None:
            raise InputError(f"{verb} names its hosts itself", "Remove the key.", place="hosts")
        hosts, peers = self._matching(settings, key), self._matching(settings, "peers")
        _check_sides(settings, verb, hosts, peers, len(self._hosts))
        name = f"{verb} {getattr(settings, key)}"
        self._rules_named[name] += 1
        return FaultRule(
            table=table,
            verb=verb,
            amount=settings.loss or settings.duplicate or settings.skew or 0.0,
            delay=settings.delay,
            hosts=hosts,
            pick=settings.pick,
            direction=settings.direction,
            peers=None if peers is None else frozenset(peers),
            length=settings.length or Constant(math.inf),
            until_s=math.inf if settings.until is None else settings.until,
            times=settings.times,
            seed=self._seed,
            name=f"{name} {self._rules_named[name]}",
            host_names=self._names.names,
            true_clocks=self._true_clocks,
        )

    def _matching(self, settings: FaultSettings, key: str) -> list[int] | None:
        with located(place=key):
            globs = getattr(settings, key)
            if globs is not None and globs not in self._matched:
                self._matched[globs] = self._names.pick(globs)
            return self._matched.get(globs)


def is_fixed(rule: FaultRule) -> bool:
    """Whether its table says just where and when its fault is."""
    drawn = (key for key, value in rule.table.items() if fold(key) in ("at", "for") and isinstance(value, Mapping))
    return not (any(drawn) or {"pick", "every", "when"}.intersection(map(fold, rule.table)))


def fixed_table(occurrence: Occurrence) -> dict[str, Any]:
    """The `[[faults]]` table that gives just this occurrence, with nothing left to draw."""
    rule = occurrence.rule
    table = {
        fold(key): value for key, value in rule.table.items() if fold(key) not in _DRAWN_KEYS and value is not None
    }
    if occurrence.hosts is not None:
        names = [re.sub(r"[*?[]", r"[\g<0>]", rule.host_names[i]) for i in sorted(occurrence.hosts)]
        table[rule.verb if rule.verb in _NAMING_VERBS else "hosts"] = names[0] if len(names) == 1 else names
    table["at"] = occurrence.start_s
    return table | ({"for": occurrence.length_s} if occurrence.length_s < math.inf else {})


def _starts(settings: FaultSettings, rule: FaultRule) -> Iterator[float]:
    random, every = rule.stream("starts"), settings.every
    first_s = start_s = _first_start(settings, rule).draw(random)
    yield first_s
    for k in itertools.count(1) if every else ():
        assert every is not None
        start_s = first_s + k * every.value if isinstance(every, Constant) else start_s + every.draw(random)
        yield start_s


def _first_start(settings: FaultSettings, rule: FaultRule) -> Distribution:
    if settings.every is not None and "at" not in map(fold, rule.table):
        return settings.every
    return settings.at if isinstance(settings.at, Distribution) else Constant(settings.at)


def _check_timing(settings: FaultSettings, duration_s: float | None) -> None:
    if settings.when is not None and settings.every is not None:
        raise InputError("a fault begins either by when or by every", "Remove one.", place="every")
    if settings.after is not None and settings.when is None:
        raise InputError("it delays a fault that has when", "For a fixed time, write at.", place="after")
    if settings.times is not None and settings.when is None and settings.every is None:
        raise InputError("the fault does not repeat", "Add every or when.", place="times")
    if settings.every is not None and (duration_s, settings.until, settings.times) == (None, None, None):
        raise InputError("it would repeat for ever", "Add until or times, or a duration at the top.", place="every")


def _check_sides(
    settings: FaultSettings, verb: str, hosts: list[int] | None, peers: list[int] | None, host_count: int
) -> None:
    matched = host_count if hosts is None else len(hosts)
    if settings.pick is not None and settings.pick > matched:
        raise InputError(f"the fault names only {matched:,} of the hosts", "Pick fewer.", place="pick")
    takes_all = settings.when is None and settings.pick in (None, matched)
    for key, given in ("direction", settings.direction != "both"), ("peers", peers is not None):
        if given and verb in (*HOST_VERBS, "skew"):
            raise InputError(f"{verb} does not act on messages", "Remove the key.", place=key)
        if given and hosts is None and takes_all:
            raise InputError("it needs the hosts at the other end", "Add hosts, or pick.", place=key)
    if verb == "partition" and takes_all:
        if matched == host_count:
            remedy = "Name the hosts of one side, or add pick = 1."
            raise InputError("it matches every host, so it cuts nothing", remedy, place=verb)
        if peers is not None and set(peers).issubset(hosts or ()):
            raise InputError("they are all on the same side of the cut", "Name the other side.", place="peers")
