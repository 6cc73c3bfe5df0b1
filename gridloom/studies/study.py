"""`Study`: makes the runs that a study's folder does not have yet, and writes the summary and the tables there."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import filelock

from gridloom.model.errors import InputError, writing
from gridloom.model.units import counted
from gridloom.runs.collection.table_writer import TableWriter
from gridloom.runs.folder import FOLDER_FORMAT, write_summary
from gridloom.runs.result import Result
from gridloom.runs.tables import Tables
from gridloom.scenario.document import Source
from gridloom.studies.folder import CHOOSE_ANOTHER, LOCK_FILE, earlier_summary, read_json, scenario_source
from gridloom.studies.frozen import FrozenScenario
from gridloom.studies.pools import Pool, Trial
from gridloom.studies.progress import progress_display
from gridloom.studies.worker import Outcome
from gridloom.version import __version__

MAX_WARNINGS = 20

Outcomes = dict[tuple[str, int], Outcome]
"""By `Trial.key`."""
Table = tuple[Sequence[str], Sequence[Sequence[Any]]]
"""A table's column names and its rows."""


class Study:
    """A sweep, a game or a reproduction. It locks its folder for the length of a `with` block.

    Without `out`, the folder is named after `frozen`, so the same command finds it again until an input changes.
    """

    def __init__(
        self,
        kind: str,
        name: str,
        out: str | os.PathLike[str] | None,
        pool: Pool,
        progress: bool,
        scenario: Source | None = None,
        frozen: Sequence[FrozenScenario] = (),
    ) -> None:
        digest = hashlib.sha256(repr([(own.name, own.seed) for own in frozen]).encode()).hexdigest()
        self._folder = Path("runs", f"{name}-{kind}-{digest[:8]}") if out is None else Path(out)
        self._heading = {"format": FOLDER_FORMAT, "version": __version__, "study": kind, "scenario": name}
        if scenario is not None:
            self._heading["source"] = scenario_source(scenario, self._folder)
        self._frozen = frozen
        self._pool = pool
        self._progress = progress
        self._lock = filelock.FileLock(self._folder / LOCK_FILE, timeout=0)
        self._reused = 0

    def __enter__(self) -> Self:
        folder = self._folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            earlier = earlier_summary(folder, self._heading, self._frozen)
            self._lock.acquire()
        except filelock.Timeout:
            problem = "another command is working in this folder"
            raise InputError(problem, "Wait for it, or choose another --out.", folder) from None
        except OSError as error:
            raise InputError(f"the folder cannot be made ({error.strerror})", CHOOSE_ANOTHER, folder) from None
        write_summary(folder, self._heading | {"complete": False})
        for path in folder.glob("*.csv"):
            if path.stem in earlier.get("tables", ()):  # An earlier table would be mistaken for this study's.
                path.unlink()
        (folder / "results").mkdir(exist_ok=True)
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def run(self, wanted: Iterable[Trial]) -> Outcomes:
        """Returns each trial's outcome by its key. Only complete runs are saved, so failed ones are tried again."""
        distinct = {trial.key: trial for trial in wanted}.values()
        for frozen in {trial.frozen.name: trial.frozen for trial in distinct}.values():
            frozen.write(self._folder)
        saved = {trial.key: self._saved(trial) for trial in distinct}
        outcomes: Outcomes = {key: {"summary": own} for key, own in saved.items() if own}
        self._reused += len(outcomes)
        if trials := [trial for trial in distinct if trial.key not in outcomes]:
            if outcomes:
                self.say(f"{self._folder} has {counted(len(outcomes), 'run')} already, and needs {len(trials):,} more.")
            results = self._pool.run(trials, self._folder)
            with closing(results), progress_display(len(trials), self._progress) as step:
                for trial, outcome in results:
                    outcomes[trial.key] = self._save(trial, outcome)
                    step(1)
        return {key: outcomes[key] for key in saved}  # In the order asked for, whichever run ended first.

    def finish(self, summary: Mapping[str, Any], tables: Mapping[str, Table]) -> Result:
        entries = {}
        for name, (columns, rows) in tables.items():
            (self._folder / f"{name}.csv").unlink(missing_ok=True)
            writer = TableWriter(self._folder / f"{name}.csv")
            writer.write(tuple(columns), rows)
            entries[name] = writer.close()
        heading = self._heading | {"complete": not summary["failures"]}
        written = heading | dict(summary) | {"runs_reused": self._reused, "tables": entries}
        write_summary(self._folder, written)
        for text in summary["warnings"]:
            self.say(f"warning: {text}")
        if (page := self._folder / "report.html").exists():
            renew = shlex.join(["gridloom", "report", str(self._folder)])
            self.say(f"warning: {page} is from before this {self._heading['study']}. To renew it: {renew}")
        return Result(summary=written, tables=_LoadedTables(self._folder, entries), folder=self._folder.absolute())

    def say(self, text: str) -> None:
        if self._progress:
            print(text, file=sys.stderr)

    def _path(self, trial: Trial) -> Path:
        return self._folder / "results" / f"{trial.frozen.name}-{trial.seed}.json"

    def _saved(self, trial: Trial) -> dict[str, Any] | None:
        """Its summary, unless it must be run. What an unfinished run has left of its folder is removed."""
        summary, kept = read_json(self._path(trial)), trial.frozen.run_folder(trial.seed)
        if kept is None or (summary and (self._folder / kept).is_dir()):
            return summary
        self._path(trial).unlink(missing_ok=True)
        shutil.rmtree(self._folder / kept, ignore_errors=True)
        return None

    def _save(self, trial: Trial, outcome: Outcome) -> Outcome:
        if "summary" not in outcome:
            command = ["gridloom", "run", str(self._folder / trial.frozen.path), "--seed", str(trial.seed)]
            return outcome | {"repeat": shlex.join(command)}
        with writing(self._path(trial)):
            self._path(trial).write_text(json.dumps(outcome["summary"]), encoding="utf-8")
        return outcome


class _LoadedTables(Tables):
    """Tables that are read into memory at once, since a later study in the same folder replaces the files."""

    def __init__(self, folder: Path, entries: Mapping[str, Any]) -> None:
        super().__init__(folder, entries)
        stored = Tables(folder, entries)
        self._rows = {name: [tuple(row.values()) for row in stored.rows(name)] for name in entries}

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        return (dict(zip(self._entries[name]["columns"], row, strict=True)) for row in self._rows[name])


def failures_of(outcomes: Outcomes) -> list[dict[str, Any]]:
    return [{"seed": seed, **outcome} for (_, seed), outcome in outcomes.items() if "error" in outcome]


def warnings_of(run: Outcome) -> Sequence[str]:
    texts: Sequence[str] = run.get("summary", {}).get("warnings", ())
    return texts


def run_warnings(outcomes: Iterable[Outcome], where: Callable[[str], str] = lambda text: "") -> Iterator[str]:
    """The runs' most common warnings. `where` returns words that say which runs have a given warning."""
    counts = Counter(text for run in outcomes for text in warnings_of(run))
    for text, count in counts.most_common(MAX_WARNINGS):
        yield f"in {counted(count, 'run')}{where(text)}: {text}"
    if len(counts) > MAX_WARNINGS:
        yield f"the runs' files under results/ have {counted(len(counts) - MAX_WARNINGS, 'more warning')}."
