"""Finds the fields of a job log. The Grid Workloads Format (GWF) has the first 16 of SWF's 18, and then 13 others."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gridloom.model.errors import InputError
from gridloom.model.units import parse_number, parse_size, parse_time
from gridloom.readers.dates import looks_like_date
from gridloom.readers.diagnostics import warning_at
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table
from gridloom.readers.text import MB, suffix

SWF_FIELDS, GWF_FIELDS = 18, 29

_PROCS = "(n|num ?|no\\.? ?|number ?)?(of ?)?(proc(essor)?s?|cpus|cores)"
_MEMORY = "mem(ory)?"
_REQUESTED = "req(uested)?"
_SCHEMA = Schema(
    {
        "think time": ("think ?(time)?( ?from ?preceding ?job)?", parse_time),
        "preceding job": ("(prec(eding)?|prev(ious)?) ?(jobs?)? ?(number|num|no|id)?|depends ?on", parse_number),
        "structure parameters": ("job ?structure ?params", parse_number),
        "JobStructure": ("job ?structure", parse_number),
        "site": ("(orig|last ?run) ?site ?id", parse_number),
        "UsedNetwork": ("used ?network", parse_number),
        "UsedLocalDiskSpace": ("used ?local ?disk ?space", parse_number),
        "ReqPlatform": (f"{_REQUESTED} ?platform", parse_number),
        "ReqResources": (f"{_REQUESTED} ?resources", parse_number),
        "requested processors": (f"{_REQUESTED} ?{_PROCS}|{_PROCS} ?{_REQUESTED}", parse_number),
        "requested memory": (f"{_REQUESTED} ?{_MEMORY}|{_MEMORY} ?{_REQUESTED}", parse_size),
        "submit time": ("(submit|submission|arrival)( ?time)?|subtime", parse_time),
        "wait time": ("wait(ing)?( ?time)?", parse_time),
        "run time": ("(run|exec(ution)?) ?time|run|duration", parse_time),
        "processors": (
            f"((n|num|number)( ?of)? ?)?(alloc(ated)?|used) ?{_PROCS}|{_PROCS}( ?(alloc(ated)?|used))?",
            parse_number,
        ),
        "memory": (f"(used ?)?{_MEMORY}( ?used)?", parse_size),
        "status": ("(job ?)?status", parse_number),
        "job": ("job ?(id|number|num|no)?|id", parse_number),
    },
    positional=True,
)
_COMMON = {"job": 0, "submit time": 1, "wait time": 2, "run time": 3, "processors": 4, "memory": 6}
_COMMON |= {"requested processors": 7, "requested memory": 9, "status": 10}
_SWF = _COMMON | {"preceding job": 16, "think time": 17}
_UNMEASURED = ("job", "preceding job", "wait time")
GWF_ONLY = {"JobStructure": 18, "UsedNetwork": 20, "UsedLocalDiskSpace": 21, "ReqPlatform": 23, "ReqResources": 26}

_COMMENT = re.compile(r'(?m)^[ \t]*"?;(?![; ]*$|-?\d+;)(.{0,2000}).*')
_TEXT_WITH_MARKS = re.compile(r"(?m)^([ \t]*(?:[-+.\d]++[ \t]++){11})(.*[,;|].*)")
_NUMBERED_HEADER = re.compile(r'\A(?:""|)[,;\t]?(?:"?[A-Za-z_]{0,9}\d\d?"?(?:[,;\t ]|$)){18}$', re.MULTILINE)
_OF_JOB_TABLES = re.compile(r"(?i)(?<![a-z])(input|output|threads|per.task|dep(end|s)|after|parent|predecessor)")
_WITH_UNIT = re.compile(r"[\d.,]+( ?[a-zA-Z]+|:[\d:.]+)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


def is_log(text: str, path: Path) -> bool:
    """By its name, by its header, or by a first row of at least 18 values."""
    if suffix(path) in (".swf", ".gwf"):
        return True
    with suppress(InputError):
        table = _table(text[:MB], path)
        first = next(table.rows(), (0, []))[1]
        if any(re.search(r"(?i)\b(work|tasks)\b", title) for _, title in table.titles):
            return False
        header = " ".join(table.header)
        if table.has("submit time", "run time") and re.search(r"(?i)\bnprocs?\b", header):
            times = [cell for name, cell in zip(table.names, first, strict=False) if name.endswith(" time")]
            in_seconds = not any(looks_like_date(cell) or _WITH_UNIT.fullmatch(cell) for cell in times)
            return in_seconds and (len(first) >= SWF_FIELDS or not _OF_JOB_TABLES.search(header))
        if table.header and not table.header_is_comment and len(first) != SWF_FIELDS:
            return len(first) > SWF_FIELDS and table.has("submit time", "run time", "wait time")
        return len(first) == SWF_FIELDS or (len(first) > SWF_FIELDS and all(map(_NUMBER.fullmatch, first[:11])))
    return False


class Layout:
    """A header may give the fields in any order. Without one, they are in the format's."""

    def __init__(self, text: str, path: Path) -> None:
        self.table = table = _table(text, path)
        self.warnings = table.title_warnings()
        line, first = next(table.rows(len(table.header)), (0, []))
        remark = table.header_is_comment and (len(table.places) < 5 or len(table.header) < SWF_FIELDS <= len(first))
        headed = any(table.names) and not remark
        self._grid = self._is_gwf(line, first, headed)
        self.places = _COMMON | GWF_ONLY if self._grid else _SWF
        self.width = SWF_FIELDS
        """The fewest fields that a row may have."""
        self.has_extra_fields = len(first) > SWF_FIELDS
        self.named = False
        """Whether the header names each field of a row."""
        self.scales = {"memory": 1024.0, "requested memory": 1024.0}
        if headed:
            self._follow_header(len(first))
        self._refuse_ambiguous_points()
        if table.header and not table.header_is_comment and not table.has("submit time", "run time"):
            problem = "the header does not name the submit time and the run time, so the format's order is assumed"
            self.warnings.append(warning_at(path, table.header_line, problem, "Name them if the order is another."))
        if len(first) > SWF_FIELDS and not (self._grid or self.named):
            problem = f"the fields after SWF's {SWF_FIELDS} are not read"
            self.warnings.append(warning_at(path, line, problem, "Check that they come last in each row."))

    def _refuse_ambiguous_points(self) -> None:
        """A spreadsheet that separates by tabs may write 1200 as 1.200. Numbers like 0.5 or 1200 show it has not."""
        table = self.table
        sample = "\n".join(table.sample)
        if "\t" not in sample or not all(map(_THOUSANDS.fullmatch, re.findall(r"(?<![\w.])\d+\.[\d.]+", sample))):
            return
        rows = list(islice(table.rows(self.width), len(table.sample)))
        for name in (name for name in self.places if name in _SWF and name not in _UNMEASURED):
            column = {cells[self.places[name]]: line for line, cells in rows[::-1] if self.places[name] < len(cells)}
            marked = [(line, cell) for cell, line in column.items() if _THOUSANDS.fullmatch(cell)]
            if marked and not any(re.match(r"\d{4}", cell) for cell in column):
                line, cell = min(marked)
                problem = f"the point in the {name} '{cell}' could mark thousands"
                raise table.error(line, problem, "Remove it if it does. Otherwise add a zero after the last digit.")

    def _is_gwf(self, line: int, first: list[str], headed: bool) -> bool:
        """Fields 17 and 18 are sites in GWF, and a dependency in SWF."""
        table = self.table
        if headed and {"site", "preceding job", *GWF_ONLY} & {*table.names}:
            return "preceding job" not in table.names
        if suffix(table.file) in (".swf", ".gwf") or len(first) < GWF_FIELDS:
            return suffix(table.file) == ".gwf"
        if _NUMBER.fullmatch(first[16]) and first[16] != "-1":
            problem = "the log is taken for GWF, so field 17 is a site and not a preceding job"
            self.warnings.append(warning_at(table.file, line, problem, "Call the file NAME.gwf or NAME.swf."))
        return True

    def _follow_header(self, width: int) -> None:
        table = self.table
        usual = all(self.places.get(name, place) == place for name, place in table.places.items() if name in _SWF)
        self.named = len(table.header) == width
        if not usual or (self.named and width < SWF_FIELDS):
            for name in (name for name in _SWF if table.names.count(name) > 1):
                raise table.error(table.header_line, f"two columns give the {name}", "Remove or rename one.")
            if not (table.has("submit time", "run time") and {"processors", "requested processors"} & {*table.places}):
                problem = "the header does not follow the format's order, nor name the fields that are needed"
                raise table.error(table.header_line, problem, "Call them 'submit time', 'run time' and 'processors'.")
            if width and not self.named:
                problem = f"the header has {len(table.header)} fields, and the first row {width}"
                raise table.error(table.header_line, problem, "Name each field, with the separator of the rows.")
            absent = [
                name for name in ("status", "memory", "preceding job") if name in self.places.keys() - table.places
            ]
            if absent and width >= SWF_FIELDS:
                problem = f"no column is known as the {' or the '.join(absent)}"
                self.warnings.append(
                    warning_at(table.file, table.header_line, problem, "Call it that, if there is one.")
                )
            self.places = table.places
        if self.named:
            self.width = width
            self._warn_of_extra_columns()
        for name, unit in table.units.items():
            if unit and name in _SWF:
                self.scales[name] = self._scale(name, unit)

    def _warn_of_extra_columns(self) -> None:
        table = self.table
        if not self._grid and sum(map(bool, table.header)) > SWF_FIELDS:
            problem = f"the header has more than SWF's {SWF_FIELDS} fields, and the others are not read"
            self.warnings.append(
                warning_at(table.file, table.header_line, problem, "Remove them if they are not needed.")
            )

    def _scale(self, name: str, unit: str) -> float:
        if unit.lower() == "kb":  # Both formats say kilobytes for 1,024 bytes.
            return 1024.0
        try:
            return _SCHEMA.columns[name][1](f"1 {unit}")
        except InputError as error:
            raise self.table.error(self.table.header_line, f"{name}: {error.problem}", error.remedy) from None


def _table(text: str, path: Path) -> Table:
    """SWF's comments begin with a semicolon. Lists in a row's later fields must not pass for separators."""
    text = _NUMBERED_HEADER.sub(_name_fields, _COMMENT.sub(r"#\1", text), count=1)
    return Table(_TEXT_WITH_MARKS.sub(_without_marks, text), path, _SCHEMA)


def _name_fields(header: re.Match[str]) -> str:
    """R calls the columns V1 to V18, and pandas 0 to 17."""
    numbers = sorted(map(int, re.findall(r"\d+", header[0])))
    if numbers[0] > 1 or numbers != list(range(numbers[0], numbers[0] + SWF_FIELDS)):
        return header[0]
    names = {place + numbers[0]: name.replace(" ", "_") for name, place in _SWF.items()}
    return re.sub(r"[A-Za-z_]*(\d+)", lambda cell: names.get(int(cell[1]), "other"), header[0])


def _without_marks(row: re.Match[str]) -> str:
    return row[1] + re.sub(r"\S+", lambda cell: cell[0] if _is_plain(cell[0]) else "list", row[2])


def _is_plain(cell: str) -> bool:
    return re.fullmatch(r"[^,;|]*|-?\d+,\d+", cell) is not None
