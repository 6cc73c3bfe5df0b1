"""The key `tables`: which of the tables that agents write, a row for each event, a run folder gets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

import msgspec

from gridloom.model.errors import InputError, suggest
from gridloom.model.settings import flag, fold

EVENT_TABLES = {
    "boinc": ("tasks", "runs", "units", "results", "failed_units", "sends", "late_answers", "departures", "meters"),
    "raap": ("tasks", "events", "ledger", "attempts", "prices", "final_prices", "batches"),
    "grouping": ("tasks", "copies", "unfinished", "deputies", "volunteers", "balance"),
    "discovery": (),
    "workload": ("tasks", "runs", "submissions"),
}
"""Those that the agents of each built-in system can write. A table's name is the section, `_` and one of these."""
FIGURE_TABLES = {
    "boinc": ("projects", "apps", "versions", "batches", "hosts", "groups", "clients", "users"),
    "raap": ("applications", "workers"),
    "grouping": (),
    "discovery": ("peers",),
    "workload": ("jobs", "critical_path"),
}
"""The same for those that come with a system's figures. Naming one is no mistake, though it is written anyway."""
_RUN_TABLES = ("hosts", "messages", "records", "series", "ctl_actions")
_EXAMPLE = 'Write it like "all", "none" or ["boinc_units", "workload_*"].'


class TableChoice(msgspec.Struct, frozen=True):
    globs: tuple[str, ...]

    def includes(self, table: str) -> bool:
        return any(fnmatchcase(fold(table), glob) for glob in self.globs)

    def unmatched(self, tables: Iterable[str]) -> list[str]:
        """Its names and globs that fit none of these tables, and none that every run may have."""
        names = [*map(fold, tables), *_RUN_TABLES]
        return [glob for glob in self.globs if not any(fnmatchcase(name, glob) for name in names)]


ALL_TABLES = TableChoice(("*",))


def read_table_choice(value: object) -> TableChoice:
    """Also reads what `--set` makes of a list without quotes, which is a string."""
    with suppress(InputError):
        return ALL_TABLES if flag(value) else TableChoice(())
    if isinstance(value, str):
        value = [re.sub(r"^\[(.*)\]$", r"\1", value.strip())]
    if not (isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)):
        raise InputError(f"{value!r:.80} is not a table's name or a list of them", _EXAMPLE)
    words = [fold(word) for item in value for word in re.findall(r"[^\s,;'\"]+", item)]
    if words == ["none"]:
        return TableChoice(())
    if "none" in words:
        raise InputError("it has both none and other tables", _EXAMPLE)
    return TableChoice(tuple("*" if word == "all" else word.removesuffix(".csv") for word in words))


def built_in_tables(sections: Iterable[str]) -> Iterator[str]:
    for section in filter(EVENT_TABLES.__contains__, sections):
        yield from (f"{section}_{name}" for name in (*EVENT_TABLES[section], *FIGURE_TABLES[section]))


def refuse_unknown_tables(choice: TableChoice, sections: Iterable[str]) -> None:
    """`sections` are the systems that may run. If one is a user's, its tables are known only once it has run."""
    sections = list(sections)
    if set(sections) <= EVENT_TABLES.keys():
        known = list(built_in_tables(sections))
        for glob in choice.unmatched(known):
            remedy = suggest(glob, [*known, "all", "none"])
            raise InputError(f"no system of this scenario has a table '{glob}'", remedy, place="tables")
