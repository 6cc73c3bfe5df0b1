"""The hosts of a host table or of a BOINC project's export, by column."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from gridloom.model.hosts.host import GPU_KIND, Gpus
from gridloom.model.sequences import Mapped
from gridloom.model.units import DAY, counted, format_amount
from gridloom.readers.dates import format_date

T = TypeVar("T")

ACTIVE_S = 30 * DAY
"""A host that has been silent for longer than this is taken to have left."""
CONTACTS = ("first_contact", "last_contact")

_UNITS = {"memory": "_bytes", "disk": "_bytes", "bandwidth": "_Bps", "upload": "_Bps", "joins": "_s", "leaves": "_s"}


class HostTable(msgspec.Struct, frozen=True):
    count: int
    columns: dict[str, Sequence[float | None]]
    """None stands for an empty cell. The `CONTACTS` are in seconds since 1970."""
    dated: frozenset[str] = frozenset()
    """Which of `joins` and `leaves` hold dates, in seconds since 1970."""
    labels: list[Sequence[str]] = []
    """The columns of names or ids."""
    gpus: Sequence[tuple[Gpus, ...] | None] | None = None
    """A kind that is not given is empty, and such a speed is 0."""
    users: Sequence[str] | None = None
    warnings: list[str] = []
    skipped: int = 0
    """The file's other hosts, which are unusable."""

    def take(self, rows: Sequence[int]) -> HostTable:
        """The table of these rows. It copies no cells."""

        def of(cells: Sequence[T]) -> Sequence[T]:
            return Mapped(cells.__getitem__, rows)

        return replace(
            self,
            count=len(rows),
            columns={name: of(cells) for name, cells in self.columns.items()},
            labels=list(map(of, self.labels)),
            gpus=self.gpus and of(self.gpus),
            users=self.users and of(self.users),
        )

    def newest_contact(self) -> float | None:
        """The time of the latest contact of any host, which stands for the date of the file."""
        return max(filter(None, self.columns.get("last_contact", ())), default=None)

    def active_rows(self, within_s: float) -> list[int]:
        """The hosts whose last contact was at most so long before the newest."""
        since = (self.newest_contact() or 0.0) - within_s
        return [row for row, time in enumerate(self.columns["last_contact"]) if time and time >= since]

    @property
    def facts(self) -> dict[str, object]:
        facts: dict[str, object] = {"hosts": self.count, **({"skipped": self.skipped} if self.skipped else {})}
        speeds, cores = (self.columns.get(name, [None]) for name in ("speed", "cores"))
        if all(speeds) and all(cores):
            peak = math.fsum((speed or 0) * (count or 0) for speed, count in zip(speeds, cores, strict=True))
            mean = format_amount(math.fsum(filter(None, speeds)) / self.count, "f")
            total = counted(round(sum(filter(None, cores))), "core")
            facts["in_all"] = f"{total} with {format_amount(peak, 'f')}; the hosts' mean speed is {mean} a core"
        if self.newest_contact():
            facts[f"active_in_the_last_{ACTIVE_S / DAY:g}_days"] = len(self.active_rows(ACTIVE_S))
        facts |= {name.replace("_contact", " contact"): self._column_facts(name) for name in self.columns}
        if self.gpus is not None:
            kinds: Counter[str] = Counter()
            for gpus in (gpus for host in self.gpus for gpus in host or ()):
                kinds[gpus.kind or GPU_KIND] += gpus.count
            facts["gpus"] = {"hosts": sum(map(bool, self.gpus)), "total": kinds.total(), "kinds": dict(kinds)}
        if self.users is not None:
            owned = Counter(filter(None, self.users))
            facts["user"] = {"given": owned.total(), "users": len(owned), "most_hosts": max(owned.values(), default=0)}
        return facts

    def _column_facts(self, name: str) -> dict[str, object]:
        given = [value for value in self.columns[name] if value is not None and value < math.inf]
        facts: dict[str, object] = {"given": len(given)}
        if given and (name in self.dated or name in CONTACTS):
            facts |= {"first": format_date(min(given)), "last": format_date(max(given))}
        elif given:
            figures = {"min": min(given), "mean": math.fsum(given) / len(given), "max": max(given)}
            facts |= {key + _UNITS.get(name, ""): value for key, value in figures.items()}
        return facts | ({"total": round(math.fsum(given))} if name == "cores" else {})
