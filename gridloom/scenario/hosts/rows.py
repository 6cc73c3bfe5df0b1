"""Picks the rows of a host table that become a group's hosts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from gridloom.model.errors import InputError
from gridloom.model.random_streams import stream
from gridloom.model.units import counted, format_time
from gridloom.readers.dates import format_date
from gridloom.readers.hosts.host_list import ACTIVE_S, HostTable
from gridloom.scenario.hosts.keys import GroupSettings


def select_rows(table: HostTable, group: GroupSettings, warn: Callable[[str], None]) -> HostTable:
    """The hosts that `active_within` and `start` keep, with their dates counted from `start`."""
    newest = table.newest_contact()
    if group.active_within is not None:
        if newest is None:
            problem = "the file does not say when its hosts were last heard of"
            raise InputError(problem, "Add a column rpc_time, or remove the key.", place="active_within")
        rows = table.active_rows(group.active_within)
        if len(rows) * 1000 < table.count:
            kept = f"{len(rows):,} of {counted(table.count, 'host')}"
            warn(f"active_within keeps only {kept}. Check the newest rpc_time, {format_date(newest)}.")
        table = table.take(rows)
    elif newest is not None and group.start is None and (silent := table.count - len(table.active_rows(ACTIVE_S))):
        some = f"{silent:,} of the file's {counted(table.count, 'host')}"
        warn(
            f"the run includes hosts that had been silent for over {format_time(ACTIVE_S)}: {some}. "
            'Add active_within = "30d" to leave them out, or start to replay when hosts came and went.'
        )
    if group.start is None:
        for key in sorted(table.dated):
            remedy = "Add the date on which the run begins, as in start = 2024-03-01."
            raise InputError(f"the table has dates under {key}", remedy, place="start")
        return table
    start, table = group.start, _with_lifetimes(table, group.start, newest, warn)
    moved = {key: [None if cell is None else cell - start for cell in table.columns[key]] for key in table.dated}
    return replace(table, columns=table.columns | moved)


def draw_rows(table: HostTable, names: Sequence[str], seed: int) -> HostTable:
    """A random row for each host. A row that is drawn again gets another user, so that no user gains hosts."""
    rows = [stream(seed, "row", name).randrange(table.count) for name in names]
    if table.users is None:
        return table.take(rows)
    draws: Counter[int] = Counter()
    users = []
    for row in rows:
        draws[row] += 1
        user = table.users[row]
        users.append(f"{user} #{draws[row]}" if user and draws[row] > 1 else user)
    return replace(table.take(rows), users=users)


def _with_lifetimes(table: HostTable, start: float, newest: float | None, warn: Callable[[str], None]) -> HostTable:
    """A host joins at its first contact, and leaves at its last unless it is still active."""
    columns = dict(table.columns)
    if "first_contact" in columns:
        columns.setdefault("joins", columns["first_contact"])
    if newest is not None and "leaves" not in columns:
        active_since = newest - ACTIVE_S
        columns["leaves"] = [time if time and time < active_since else None for time in columns["last_contact"]]
    added = columns.keys() - table.columns.keys()
    table = replace(table, columns=columns, dated=table.dated | added)
    if "leaves" not in added:
        return table
    # Most of an old project's hosts left long ago, and would only take memory.
    rows = [row for row, leaves in enumerate(columns["leaves"]) if leaves is None or leaves > start]
    if len(rows) < table.count:
        gone = f"{table.count - len(rows):,} of the file's {counted(table.count, 'host')}"
        warn(f"the hosts whose last contact was before start are left out: {gone}.")
    return table.take(rows)
