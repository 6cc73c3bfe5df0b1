"""A study's folder, and the making of those of its runs that the folder does not hold yet."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import filelock

from gridloom.model.errors import InputError, located, writing
from gridloom.model.settings import whole
from gridloom.model.units import counted
from gridloom.runs.folder import FOLDER_FORMAT, write_summary
from gridloom.runs.result import Result
from gridloom.runs.tables import Tables, TableWriter
from gridloom.studies.origin import Origin
from gridloom.studies.pools import Pool, Trial
from gridloom.studies.progress import counting
from gridloom.studies.values import plain_values
from gridloom.studies.variants import Variant
from gridloom.studies.worker import Outcome
from gridloom.version import __version__

MAX_RUNS = 1_000_000
MAX_WARNINGS = 20
_LOCK = ".lock"
_ANOTHER_OUT = "Choose another --out."

Table = tuple[Sequence[str], Sequence[Sequence[Any]]]
"""Its columns and its rows."""


def folder_for(name: str, variants: Iterable[Variant]) -> Path:
    """The same command finds it again, as long as nothing that decides its results has changed."""
    about = repr([(variant.name, variant.seed) for variant in variants])
    return Path("runs", f"{name}-{hashlib.sha256(about.encode()).hexdigest()[:8]}")


class Study:
    """It holds its folder for the length of a `with` block."""

    def __init__(
        self,
        kind: str,
        name: str,
        folder: str | os.PathLike[str],
        pool: Pool,
        progress: bool,
        origin: Origin | None = None,
    ) -> None:
        self._folder = Path(folder)
        self._heading = {"format": FOLDER_FORMAT, "version": __version__, "study": kind, "scenario": name}
        self._origin = origin
        if origin is not None:
            self._heading["source"] = origin.source
        self._pool = pool
        self._progress = progress
        self._lock = filelock.FileLock(self._folder / _LOCK, timeout=0)
        self._reused = 0

    def __enter__(self) -> Self:
        folder = self._folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            earlier = self._earlier_summary()
            self._lock.acquire()
        except filelock.Timeout:
            problem = "another command is working in this folder"
            raise InputError(problem, "Wait for it, or choose another --out.", folder) from None
        except OSError as error:
            raise InputError(f"the folder cannot be made ({error.strerror})", _ANOTHER_OUT, folder) from None
        write_summary(folder, self._heading | {"complete": False})
        for path in folder.glob("*.csv"):
            if path.stem in earlier.get("tables", ()):  # It would pass for this study's.
                path.unlink()
        (folder / "results").mkdir(exist_ok=True)
        return self

    def _earlier_summary(self) -> dict[str, Any]:
        """Of the study that this one resumes, if any. Raises `InputError` if the folder holds anything else."""
        folder, kind = self._folder, self._heading["study"]
        if all(path.name == _LOCK for path in folder.iterdir()):
            return {}
        earlier = _read(folder / "summary.json") or {}
        if earlier.get("study") != kind:
            raise InputError(f"this is neither empty nor the folder of a {kind}", _ANOTHER_OUT, folder)
        if earlier.get("format") != FOLDER_FORMAT:
            problem = f"this version of gridloom reads format {FOLDER_FORMAT}, not {earlier.get('format')!r:.20}"
            raise InputError(problem, "Upgrade gridloom, or choose another --out.", folder)
        same_name = earlier.get("scenario") == self._heading["scenario"]
        if not same_name or (self._origin is not None and not self._origin.matches(folder, earlier.get("source"))):
            other = "another scenario of the same name" if same_name else f"the scenario '{earlier.get('scenario')}'"
            raise InputError(f"it holds a {kind} of {other}, whose tables would be lost", _ANOTHER_OUT, folder)
        return earlier

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def run(self, wanted: Iterable[Trial]) -> dict[tuple[str, int], Outcome]:
        """The outcome for each variant's name and seed. Only runs that reached their end are kept for next time."""
        distinct = {trial.key: trial for trial in wanted}.values()
        for variant in {trial.variant.name: trial.variant for trial in distinct}.values():
            variant.keep(self._folder)
        kept = {trial.key: _read(self._path(trial)) for trial in distinct}
        outcomes: dict[tuple[str, int], Outcome] = {key: {"summary": own} for key, own in kept.items() if own}
        self._reused += len(outcomes)
        if trials := [trial for trial in distinct if trial.key not in outcomes]:
            if outcomes:
                self._say(f"{self._folder} has {counted(len(outcomes), 'run')} already, with {len(trials):,} to make.")
            results = self._pool.run(trials, self._folder)
            with closing(results), counting(len(trials), self._progress) as step:
                for trial, outcome in results:
                    outcomes[trial.key] = self._keep(trial, outcome)
                    step()
        return {key: outcomes[key] for key in kept}  # Not in the order in which they happened to end.

    def conclude(self, summary: Mapping[str, Any], tables: Mapping[str, Table]) -> Result:
        entries = {}
        for name, (columns, rows) in tables.items():
            (self._folder / f"{name}.csv").unlink(missing_ok=True)
            writer = TableWriter(self._folder / f"{name}.csv")
            writer.write(tuple(columns), rows)
            entries[name] = writer.close()
        heading = self._heading | {"complete": not summary["failures"]}
        whole_summary = heading | dict(summary) | {"runs_reused": self._reused, "tables": entries}
        write_summary(self._folder, whole_summary)
        for text in summary["warnings"]:
            self._say(f"warning: {text}")
        if (page := self._folder / "report.html").exists():
            renew = shlex.join(["gridloom", "report", str(self._folder)])
            self._say(f"warning: {page} is from before this {self._heading['study']}. To renew it: {renew}")
        return Result(summary=whole_summary, tables=_HeldTables(self._folder, entries), folder=self._folder.absolute())

    def _path(self, trial: Trial) -> Path:
        return self._folder / "results" / f"{trial.variant.name}-{trial.seed}.json"

    def _keep(self, trial: Trial, outcome: Outcome) -> Outcome:
        if "summary" not in outcome:
            command = ["gridloom", "run", str(self._folder / trial.variant.path), "--seed", str(trial.seed)]
            return outcome | {"repeat": shlex.join(command)}
        with writing(self._path(trial)):
            self._path(trial).write_text(json.dumps(outcome["summary"]), encoding="utf-8")
        return outcome

    def _say(self, text: str) -> None:
        if self._progress:
            print(text, file=sys.stderr)


class _HeldTables(Tables):
    """Read at once, since a later study in the same folder replaces the files."""

    def __init__(self, folder: Path, entries: Mapping[str, Any]) -> None:
        super().__init__(folder, entries)
        stored = Tables(folder, entries)
        self._held = {name: [tuple(row.values()) for row in stored.rows(name)] for name in entries}
        self._columns = {name: list(entry["columns"]) for name, entry in entries.items()}

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        return (dict(zip(self._columns[name], row, strict=True)) for row in self._held[name])


def read_seeds(seeds: int | Sequence[int], first: int, variants: int) -> list[int]:
    """So many from the scenario's own on, or those given."""
    with located(place="--seeds"):
        if isinstance(seeds, Iterable) and not isinstance(seeds, str):
            listed = list(dict.fromkeys(map(whole(0, 2**63 - 1), plain_values(seeds))))
        else:
            listed = list(range(first, first + whole(1, MAX_RUNS)(seeds)))
        if not 0 < len(listed) * variants <= MAX_RUNS:
            raise InputError(f"that makes {len(listed) * variants:,} runs", f"Make from 1 to {MAX_RUNS:,}.")
    return listed


def failures_of(outcomes: Mapping[tuple[str, int], Outcome]) -> list[dict[str, Any]]:
    return [{"seed": seed, **outcome} for (_, seed), outcome in outcomes.items() if "error" in outcome]


def warnings_of(run: Outcome) -> Sequence[str]:
    texts: Sequence[str] = run.get("summary", {}).get("warnings", ())
    return texts


def run_warnings(outcomes: Iterable[Outcome], where: Callable[[str], str] = lambda text: "") -> Iterator[str]:
    """`where` says which runs have a warning."""
    counts = Counter(text for run in outcomes for text in warnings_of(run))
    for text, count in counts.most_common(MAX_WARNINGS):
        yield f"in {counted(count, 'run')}{where(text)}: {text}"
    if len(counts) > MAX_WARNINGS:
        yield f"the runs' files under results/ have {counted(len(counts) - MAX_WARNINGS, 'more warning')}."


def _read(path: Path) -> dict[str, Any] | None:
    """None also for a file that a kill has cut short."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) else None
