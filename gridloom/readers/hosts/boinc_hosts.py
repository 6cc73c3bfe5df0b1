"""Makes host tables of a BOINC project's hosts: of its public export, and of columns from its database."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from gridloom.model.errors import InputError
from gridloom.model.sequences import Mapped
from gridloom.model.units import parse_number
from gridloom.readers.boinc.host_columns import RANGES, Column, HostColumns
from gridloom.readers.boinc.host_export import HostExport
from gridloom.readers.hosts.host_list import CONTACTS, HostTable
from gridloom.readers.tables.columns import Columns
from gridloom.readers.tables.schema import spaced


def _signed(value: object) -> float:
    """BOINC writes -1 for some values that it does not know."""
    text = str(value).strip()
    return -parse_number(text[1:]) if text.startswith("-") else parse_number(text)


COLUMNS = {
    **{name: (spaced(name), _signed) for name in RANGES},
    "p_ncpus": ("(p )?ncpus", _signed),
    "coprocs": ("coprocs|serialnum", parse_number),
}
DATES = ("create_time", "rpc_time")
OTHER_COLUMNS = spaced(
    r"rpc_seqno|total_credit|expavg_\w+|timezone|domain_name|\w+_ip_addr|connected_frac|gpu_active_frac|cpu_efficiency"
    r"|duration_correction_factor|p_(vendor|model|iops|membw)|os_(name|version)|m_(cache|swap)|d_total|d_boinc_.+"
    r"|credit_per_cpu_sec|venue|nresults_today|avg_turnaround|host_cpid|max_results_day|error_rate|product_name|misc"
)
"""A pattern for the rest of the database's columns, which are passed over without a warning."""


def read_host_export(path: Path) -> HostTable:
    export = HostExport(path)
    numbers = export.numbers
    for tag, name in (("p_fpops", "p_fpops"), ("ncpus", "p_ncpus")):
        if name not in numbers:
            remedy = "Use an export that the project makes with <detail/> in its db_dump_spec.xml."
            raise InputError(f"no host of the export has a <{tag}>", remedy, path)
    table = HostTable(
        len(export.lines),
        {},
        labels=[Mapped(_identifier, numbers["id"])] if "id" in numbers else [],
        users=Mapped(_identifier, numbers["userid"]) if "userid" in numbers else None,
        warnings=export.warnings,
        skipped=len(export.damaged),
    )
    coprocs = export.coprocs if any(export.coprocs) else None
    return _joined(table, HostColumns(path, export.lines, numbers), coprocs, path)


def with_boinc_columns(table: HostTable, columns: Columns, names: Sequence[str]) -> HostTable:
    """Adds these columns of BOINC's to a table of the same rows, and removes the hosts that they show as unusable."""
    numbers: dict[str, Column] = {
        name: [math.nan if value is None else value for value in columns.values(name, infinite=True)]
        for name in names
        if name != "coprocs"
    }
    coprocs = columns.cells["coprocs"] if "coprocs" in names else None
    return _joined(table, HostColumns(columns.table.file, columns.lines, numbers), coprocs, columns.table.file)


def _joined(table: HostTable, boinc: HostColumns, coprocs: Sequence[str] | None, path: Path) -> HostTable:
    if not boinc.rows:
        spans = " and ".join(f"{name} from {RANGES[name][0]:g} to {RANGES[name][1]:g}" for name in list(RANGES)[:2])
        raise InputError(
            f"no host is usable: each needs {spans}", "Give them in BOINC's units: flop/s and cores.", path
        )
    kept = table.take(boinc.rows)
    added: dict[str, Sequence[float | None]] = {name: Mapped(_cell, cells) for name, cells in boinc.columns().items()}
    for name in CONTACTS:
        if not any(added.get(name, ())):
            added.pop(name, None)
    return replace(
        kept,
        columns=added | kept.columns,
        gpus=boinc.gpus(coprocs) or kept.gpus,
        warnings=table.warnings + boinc.warnings,
        skipped=table.skipped + table.count - kept.count,
    )


def _cell(value: float) -> float | None:
    return None if math.isnan(value) else value


def _identifier(value: float) -> str:
    """BOINC's ids begin at 1."""
    return f"{value:.0f}" if value > 0 else ""
