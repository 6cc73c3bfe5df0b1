"""Reads the listing of Slurm's `sacct`. Each allocation is a job, and each of its CPUs a task."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.units import counted
from gridloom.model.workload import MAX_BAG_TASKS, Bag, IdenticalTasks, JobLog, Task
from gridloom.readers.dates import read_dates
from gridloom.readers.diagnostics import GroupedWarnings, error_at
from gridloom.readers.kinds import SACCT_COMMAND, SACCT_HEADER
from gridloom.readers.tables.columns import MAX_ROWS

_AGAIN = f"List the jobs with: {SACCT_COMMAND}"
_ALIASES = {"jobidraw": "jobid", "alloccpus": "ncpus", "allocnodes": "nnodes", "elapsedraw": "elapsed"}
_ALIASES |= {"cputime": "cputimeraw", "reqtres": "alloctres", "reqgres": "allocgres"}
_UNKNOWN = frozenset(("", "unknown", "none", "invalid", "n/a", "nan", "0?"))
_RULE = re.compile(r"[-=+|\s]+|```\w*")
_DURATION = re.compile(r"(?:(\d{1,6})-)?(?:(\d{1,6}):)?(\d{1,6}):([0-5]\d(?:\.\d{1,9})?)")
_AMOUNT = re.compile(r"(\d{1,18}(?:[.,]\d{1,9})?(?:e\+?\d\d?)?) ?([KMGTP]?)(?:i?B)?([cn]?)", re.IGNORECASE)
_FREE_TEXT = ("jobname", "constraints", "submitline", "comment", "admincomment", "systemcomment", "extra", "workdir")
_SHAPES = {
    **dict.fromkeys(("jobid", "submit", "eligible", "start", "end"), re.compile(r"\d.*")),
    **dict.fromkeys(("ncpus", "reqcpus", "nnodes", "ntasks", "reqmem", "maxrss"), _AMOUNT),
    **dict.fromkeys(("elapsed", "elapsedraw", "cputimeraw"), re.compile(r"[-\d:.]+")),
    "state": re.compile(r"[A-Z_]+( by \d+)?"),
    "alloctres": re.compile(r".*=.*"),
    **dict.fromkeys(("cluster", "allocgres"), re.compile(".*")),
}
"""The fields that are read, and what their values look like."""
_SKIPPED_STATES = {"PEN": "no start yet", "RUN": "no end yet", "SUS": "no end yet"}
"""By their first letters, since a narrow column cuts them short."""


def read_sacct(text: str, path: Path, speed: float) -> JobLog:
    listing, notes = _Listing(text, path), GroupedWarnings(path)
    rows = [_Row(path, line, cells, listing.spreadsheet) for line, cells in listing.rows()]
    columns = set(listing.names)
    if not ({"elapsed", "cputimeraw"} & columns or {"start", "end"} <= columns):
        raise error_at(path, listing.line, "this listing of sacct has no run times (Elapsed)", _AGAIN)
    if not {"ncpus", "alloctres", "reqcpus"} & columns:
        raise error_at(path, listing.line, "this listing of sacct has no numbers of CPUs (NCPUS)", _AGAIN)
    arrival = next((name for name in ("submit", "eligible", "start") if name in columns), "")
    if arrival != "submit":
        instead = f"jobs arrive at their {arrival.title()}" if arrival else "all jobs arrive at once"
        notes.add(listing.line, instead, "there is no column Submit", _AGAIN)
    for name in (name for name in listing.names if name.startswith("depend")):
        notes.add(listing.line, name, "a column that sacct does not print is not read", "Use a job table for these.")
    dated = {arrival, "eligible", *(() if "elapsed" in columns else ("start", "end"))}
    times = _times([row for row in rows if "." not in row.get("jobid")], sorted(dated & columns), path)
    records: list[Bag | str] = []
    latest: dict[str, int] = {}
    seen, used = set(), dict[int, float]()
    for row in rows:
        name, dot, _ = row.job_id().partition(".")
        if dot and name not in latest:
            records.append("a step without its job")
        elif dot:
            used[latest[name]] = max(used.get(latest[name], 0.0), row.used_memory())
        else:
            key = name, row.get("cluster"), row.get("submit"), row.get("start")
            latest[name] = len(records)
            records.append("a repeat of another record" if name and key in seen else row.job(arrival, times, speed))
            seen.add(key)
            if isinstance(records[-1], Bag):
                row.name_what_is_not_modelled(times, notes)
    for job, total in used.items():
        if 0 < total < math.inf and isinstance(bag := records[job], Bag) and bag.count:
            records[job] = replace(bag, task=IdenticalTasks(bag.task(0)._replace(memory_bytes=total / bag.count)))
    return JobLog(records, notes.messages())


def _times(rows: list[_Row], columns: list[str], path: Path) -> dict[str, float]:
    """The seconds since 1970 of each cell. `SLURM_TIME_FORMAT=%s` prints them as they are."""
    lines = {cell: row.line for row in reversed(rows) for name in columns if (cell := row.get(name))}
    seconds = {cell: float(cell) for cell in lines if re.fullmatch(r"\d{9,10}(\.0*)?", cell)}
    return seconds | read_dates({cell: lines[cell] for cell in reversed(lines) if cell not in seconds}, path)


class _Listing:
    """sacct quotes nothing, and a job's name may hold any character. So its rows are not those of a common table."""

    def __init__(self, text: str, path: Path) -> None:
        found = re.search(SACCT_HEADER, text)
        assert found is not None
        self._path, self._header = path, found[0]
        self.line = text.count("\n", 0, found.start()) + 1
        self._lines = text[found.end() :].split("\n")[1:]
        self._separator = max("|\t;,", key=self._header.count) if re.search(r"[|\t;,]", self._header) else ""
        self.spreadsheet = self._separator not in ("|", "")
        rule = next((line for line in self._lines if line.strip()), "")
        fixed = not self._separator and _RULE.fullmatch(rule) and "-" in rule
        self._spans = [dashes.span() for dashes in re.finditer("-+", rule)] if fixed else []
        headings = self._split(self._header)
        header = [re.sub(r"[\W_]", "", cell).lower() for cell in headings]
        # A field and its alias say the same, but JobIDRaw hides arrays. Elapsed is cut from 100 days on.
        self.names = [name if _ALIASES.get(name) in header else _ALIASES.get(name, name) for name in header]
        self._read = [(k, name) for k, name in enumerate(self.names) if name in _SHAPES]
        for cell in headings:
            if (unit := re.match(r"(\w+) *[(\[]", cell)) and _ALIASES.get(unit[1].lower(), unit[1].lower()) in _SHAPES:
                raise error_at(path, self.line, f"the unit in the header {cell!r:.40} is not read", _AGAIN)

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        width = len(self.names)
        if len(self._lines) > MAX_ROWS:
            raise error_at(self._path, 0, f"there are over {MAX_ROWS:,} rows", "List a shorter period, or add -X.")
        for number, line in enumerate(self._lines, self.line + 1):
            if not line.strip(' \t,;|"') or line == self._header or line[0] == "#" or _RULE.fullmatch(line):
                continue
            try:
                cells = self._split(line)
            except csv.Error as error:
                raise error_at(self._path, number, str(error), "Check the row's quotation marks.") from None
            if len(cells) > width and self._separator == "|":
                cells = self._without_bars_in_text(cells)
            while len(cells) > width and not cells[-1]:
                cells.pop()
            if len(cells) != width:
                problem = f"the row {line.strip()!r:.60} has {counted(len(cells), 'field')}, and the header {width}"
                if self._spans:
                    problem = f"the row {line.strip()!r:.60} does not line up with the dashes under the header"
                raise error_at(self._path, number, problem, f"Begin a comment with #. {_AGAIN}")
            yield number, self._fields(cells)

    def _fields(self, cells: list[str]) -> dict[str, str]:
        """Those that are read. An unknown value is empty."""
        return {name: "" if cells[k].lower() in _UNKNOWN else cells[k] for k, name in self._read}

    def _without_bars_in_text(self, cells: list[str]) -> list[str]:
        """A name, a constraint or a command may hold bars. The cells stay as they are unless just one reading fits."""
        extra = len(cells) - len(self.names)
        readings = {}
        for at in (k for k, name in enumerate(self.names) if name in _FREE_TEXT):
            fields = self._fields(kept := cells[:at] + cells[at + extra :])
            if all(shape.fullmatch(fields[name]) for name, shape in _SHAPES.items() if fields.get(name)):
                readings[tuple(fields.values())] = kept
        return next(iter(readings.values())) if len(readings) == 1 else cells

    def _split(self, line: str) -> list[str]:
        if self._separator == "|" and '"' not in self._header:
            return [cell.strip() for cell in line.split("|")]
        if self._separator:
            return [cell.strip() for cell in next(csv.reader([line], delimiter=self._separator, skipinitialspace=True))]
        for text in (line.encode().decode("latin-1"), line) if self._spans else ():  # sacct pads by bytes.
            if len(text.rstrip()) <= self._spans[-1][1] and not any(
                text[end : end + 1].strip() for _, end in self._spans
            ):
                return [text[start:end].strip() for start, end in self._spans]
        return re.sub(r"(?<=CANCELLED) by \d+", "", line).split()


class _Row:
    __slots__ = ("_cells", "_path", "_spreadsheet", "line")

    def __init__(self, path: Path, line: int, cells: dict[str, str], spreadsheet: bool) -> None:
        self._path, self.line, self._cells, self._spreadsheet = path, line, cells, spreadsheet

    def get(self, name: str) -> str:
        return self._cells.get(name, "")

    def job_id(self) -> str:
        name = self.get("jobid")
        if "jobid" in self._cells and not (re.search(r"\d", name) and name.isprintable()):
            raise self._error(f"{name!r:.40} is not a JobID", "Remove the row if it is not a job.")
        if name.endswith("+") and not re.search(r"[.\[]", name):
            raise self._error(f"the JobID {name!r:.40} is cut short, so it could be a job or a step", _AGAIN)
        return name

    def job(self, arrival: str, times: dict[str, float], speed: float) -> Bag | str:
        """Or the reason why the record is skipped."""
        state = self.get("state").upper()
        if state[:3] in _SKIPPED_STATES:
            return _SKIPPED_STATES[state[:3]]
        cpus = self._amount("ncpus") if "ncpus" in self._cells else self._resource("cpu") or self._amount("reqcpus")
        if not cpus and "ncpus" not in self._cells and self.get("alloctres").endswith("+"):
            raise self._error("AllocTRES is cut short before the number of CPUs", _AGAIN)
        run_s = self._run_s(times, cpus)
        unstarted = "[" in self.get("jobid") or ("start" in self._cells and not self.get("start"))
        if unstarted or run_s is None or run_s < 0 or (not run_s and state.startswith("CAN")):
            return "no run time"
        if "end" in self._cells and not self.get("end"):
            return "no end yet"
        if not cpus or (arrival and not self.get(arrival)):
            return "no submit time" if cpus else "no processors"
        if cpus > MAX_BAG_TASKS or not cpus.is_integer():
            raise self._error(f"a job cannot have {cpus:g} CPUs", f"Give a whole number up to {MAX_BAG_TASKS:,}.")
        task = Task(run_s * speed, memory_bytes=self._requested_memory(cpus) / cpus)
        return Bag(times.get(self.get(arrival), 0.0), int(cpus), IdenticalTasks(task), name=self.get("jobid"))

    def used_memory(self) -> float:
        """Of a step. MaxRSS is that of its largest process, so without their number there is no bound."""
        largest = self._amount("maxrss")
        single = re.search(r"\.(ba|ex)", self.get("jobid")) or self.get("ncpus") == "1"
        return largest and largest * (self._amount("ntasks") or (1 if single else math.inf))

    def name_what_is_not_modelled(self, times: dict[str, float], notes: GroupedWarnings) -> None:
        name = f"job {self.get('jobid')}"
        if "gres/" in self.get("alloctres") or re.search(":[1-9]", self.get("allocgres")):
            notes.add(self.line, name, "GPUs and other generic resources are not modelled", "Only the CPUs count.")
        unplaced = not (self.get("nnodes") or self._resource("mem")) and self.get("ncpus") != "1"
        if unplaced and self.get("reqmem").endswith("n") and self._amount("reqmem"):
            notes.add(self.line, name, "ReqMem is for each node, and without NNodes a job is taken to have one", _AGAIN)
        if times.get(self.get("eligible"), 0) > times.get(self.get("submit"), math.inf) + 60:
            problem = "a job was held or waited for another, and sacct does not say which"
            notes.add(self.line, name, problem, "It may start from its Submit on.")

    def _run_s(self, times: dict[str, float], cpus: float) -> float | None:
        if cell := self.get("elapsedraw") or self.get("elapsed"):
            return self._duration(cell)
        if self.get("start") in times and self.get("end") in times:
            return times[self.get("end")] - times[self.get("start")]
        return self._duration(self.get("cputimeraw")) / cpus if cpus and self.get("cputimeraw") else None

    def _duration(self, cell: str) -> float:
        if re.fullmatch(r"\d{1,12}([.,]0*)?|\d([.,]\d{1,15})?[eE]\+0\d", cell):
            return float(cell.replace(",", "."))
        found = _DURATION.fullmatch(cell)
        if found is None or (not found[2] and (found[1] or self._spreadsheet)):
            raise self._error(f"the run time {cell!r:.40} is not plainly [days-]hours:minutes:seconds", _AGAIN)
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds

    def _requested_memory(self, cpus: float) -> float:
        """Up to Slurm 20.11 it ends in c for each CPU or n for each node. Since then it is the job's total."""
        each = {"c": cpus, "n": self._amount("nnodes") or 1.0}.get(self.get("reqmem")[-1:].lower(), 1.0)
        return self._resource("mem") or self._amount("reqmem", "M") * each

    def _resource(self, name: str) -> float:
        found = re.search(rf"(?:^|,){name}=([^,+]+)(,|$)", self.get("alloctres"))
        return self._parse(name, found[1], "M" if name == "mem" else "") if found else 0.0

    def _amount(self, name: str, unit: str = "") -> float:
        return self._parse(name, self.get(name), unit) if self.get(name) else 0.0

    def _parse(self, name: str, cell: str, unit: str) -> float:
        """Slurm's prefixes are powers of 1,024, for counts too."""
        if (found := _AMOUNT.fullmatch(cell)) is None or re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}\D*", cell):
            raise self._error(f"the {name} {cell!r:.40} is not an amount like 16 or 4G", _AGAIN)
        return float(found[1].replace(",", ".")) * float(1024 ** " KMGTP".index((found[2] or unit or " ").upper()))

    def _error(self, problem: str, remedy: str) -> InputError:
        return error_at(self._path, self.line, problem, remedy)
