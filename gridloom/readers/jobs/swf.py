"""Reads a job log in the Standard Workload Format (SWF) or the Grid Workloads Format. Each processor is a task."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from gridloom.model.dependencies import link_by_name
from gridloom.model.errors import located
from gridloom.model.workload import MAX_BAG_TASKS, After, Bag, IdenticalTasks, JobLog, Task
from gridloom.readers.diagnostics import GroupedWarnings
from gridloom.readers.jobs.log_layout import GWF_ONLY, SWF_FIELDS, Layout
from gridloom.readers.tables.columns import EMPTY

_UNKNOWN = -1.0
_PARTIAL = (2, 3, 4)
"""The statuses of the pieces of a job that was swapped out. Another record sums them up."""
_PART = "part of another record"
_LARGEST = 1e15

_Links = dict[int, tuple[str, float]]
"""For some records, the preceding job's number and the think time."""


def read_log(text: str, path: Path, speed: float) -> JobLog:
    layout, notes = Layout(text, path), GroupedWarnings(path)
    records: list[Bag | str] = []
    names, lines, preceding = [], [], {}
    unread = [(name, place) for name, place in layout.places.items() if name in GWF_ONLY]
    for line, cells in layout.table.rows(layout.width):
        row = _Row(layout, line, cells)
        record = row.job(speed)
        if record != _PART and (parent := row.label("preceding job")):
            preceding[len(records)] = parent, max(0.0, row.number("think time"))
        for name, place in unread:
            if place < len(cells) and cells[place].lower() not in ("-1", "0", "unitary", ""):
                notes.add(
                    line, f"{cells[place]:.20}", f"{name} is not modelled", "Each job runs by itself, on any host."
                )
        names.append(record.name if isinstance(record, Bag) else "" if record == _PART else row.label("job"))
        records.append(record)
        lines.append(line)
    if preceding := _within_log(preceding, names, lines, notes):
        with located(path):
            wanted = (preceding.get(job, ())[:1] for job in range(len(records)))
            parents = link_by_name(names, wanted, lambda job: f"line {lines[job]}", "job")
        for job, (_, think_s) in preceding.items():
            if isinstance(bag := records[job], Bag):
                records[job] = replace(bag, after=(After(parents[job][0], think_s),))
    return JobLog(records, layout.warnings + notes.messages())


def _within_log(preceding: _Links, names: list[str], lines: list[int], notes: GroupedWarnings) -> _Links:
    """Jobs are numbered in order from 1. Some logs write 0 for no job, and an excerpt names jobs that it leaves out."""
    known, kept = set(names), {}
    zero_is_none = "0" not in known or preceding.get(names.index("0"), ("",))[0] == "0"
    for job, (parent, think_s) in preceding.items():
        own = names[job]
        if parent == "0" and zero_is_none:
            continue
        if parent not in known and (parent + own).isdigit() and (len(parent), parent) < (len(own), own):
            problem = "an earlier job that a job depends on is not in the log"
            notes.add(lines[job], f"{own} on {parent}", problem, "Such a job may start from its submit time on.")
        else:
            kept[job] = parent, think_s
    return kept


class _Row:
    __slots__ = ("_cells", "_layout", "_line")

    def __init__(self, layout: Layout, line: int, cells: list[str]) -> None:
        self._layout, self._line, self._cells = layout, line, cells
        # A number more than in the other rows comes from a stray separator, or from two rows on one line.
        stray = len(cells) > layout.width and (layout.named or not layout.has_extra_fields)
        if len(cells) < layout.width or (stray and cells[layout.width].lstrip("-")[:1].isdigit()):
            whose = "the header's" if layout.named else "the format's"
            fields = layout.width if layout.named else SWF_FIELDS
            raise layout.table.wrong_width(line, cells, f"{whose} {fields} fields, with -1 for an unknown one")

    def job(self, speed: float) -> Bag | str:
        """Or the reason why the record is skipped."""
        submit_s, run_s, given = self.number("submit time"), self.number("run time"), self.number("processors")
        processors = given if given > 0 else self.number("requested processors")
        if processors > MAX_BAG_TASKS or not processors.is_integer():
            remedy = f"Give a whole number up to {MAX_BAG_TASKS:,}."
            raise self._layout.table.error(self._line, f"a job cannot have {processors:g} processors", remedy)
        if submit_s > 1e11:
            problem = f"the submit time {submit_s:g} s is after more than 3,000 years"
            raise self._layout.table.error(
                self._line, problem, "Times are seconds: convert them if they are milliseconds."
            )
        if not self._cell("status").isalpha() and self.number("status") in _PARTIAL:
            return _PART
        for name, value in (("submit time", submit_s), ("run time", run_s)):
            if value < 0:
                return f"no {name}" if value == _UNKNOWN else f"a negative {name}"
        if processors < 1:
            return "no processors"
        used = self.number("memory")
        task = Task(run_s * speed, memory_bytes=used if used > 0 else max(0.0, self.number("requested memory")))
        return Bag(submit_s, int(processors), IdenticalTasks(task), name=self.label("job"))

    def number(self, name: str) -> float:
        cell = self._cell(name)
        if cell in ("-1", "\N{MINUS SIGN}1") or cell.lower() in EMPTY:
            return _UNKNOWN
        table = self._layout.table
        value = table.numbers.parse(cell.removeprefix("-"), self._line, name)
        if value > _LARGEST:
            raise table.error(self._line, f"the {name} {cell!r:.40} is too large", "Check its unit.")
        return -value if cell[0] == "-" else value * self._layout.scales.get(name, 1.0)

    def label(self, name: str) -> str:
        """A job's number, however a spreadsheet has formatted it. Empty if it is unknown."""
        cell = self._cell(name)
        return "" if cell[:1] in "-\N{MINUS SIGN}" or cell.lower() in EMPTY else plain_id(cell)

    def _cell(self, name: str) -> str:
        place = self._layout.places.get(name)
        return "" if place is None else self._cells[place]


def plain_id(cell: str) -> str:
    """7, 007 and 7.0 are the same job."""
    whole, _, decimals = cell.replace(",", ".").partition(".")
    return whole.lstrip("0") or "0" if whole.isdigit() and decimals in ("", "0", "00") else cell
