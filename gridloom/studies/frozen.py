"""`FrozenScenario`: a self-contained copy of a scenario, named by a hash of all that decides its results."""

from __future__ import annotations

import hashlib
import importlib.util
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridloom.deploy.package import source_hash
from gridloom.model.errors import InputError, writing
from gridloom.runs.folder import input_places, portable_text
from gridloom.scenario.build import built
from gridloom.scenario.document import Source, open_document
from gridloom.scenario.usercode import IMPORTING

RUN_FOLDERS = "runs"

Changes = Sequence[tuple[str, Any]]


@dataclass(frozen=True)
class FrozenScenario:
    name: str
    """A hash of its text, its files and the code that runs it."""
    text: str
    files: Mapping[str, Path]
    """Its input files, by the paths under the study's folder at which its text expects them."""
    seed: int
    tables: tuple[str, ...] = ()
    """The tables whose rows are kept with a run's summary, under `rows`."""
    keeps_folders: bool = False
    """Whether its key `tables` asks for some, so that each of its runs leaves its folder in the study's."""

    def write(self, folder: Path) -> None:
        """Writes it into a study's folder. The files that scenarios have in common are written once."""
        for place, file in self.files.items():
            if not (folder / place).is_file():
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                draft = folder / f"{place}.draft"
                with writing(draft):
                    shutil.copyfile(file, draft)
                draft.replace(folder / place)
        path = folder / self.path
        path.parent.mkdir(exist_ok=True)
        with writing(path):
            path.write_text(self.text, encoding="utf-8")

    @property
    def path(self) -> str:
        return f"scenarios/{self.name}.toml"

    def run_folder(self, seed: int) -> str | None:
        """Where in the study's folder a run's is kept, if it is."""
        return f"{RUN_FOLDERS}/{self.name}-{seed}" if self.keeps_folders else None


def freeze(source: Source, changes: Changes, tables: tuple[str, ...] = ()) -> FrozenScenario:
    """Validates the scenario with these changes, and raises `InputError` if a run would refuse it."""
    if IMPORTING.get():
        raise InputError("importing this file starts a study", 'Put that under if __name__ == "__main__".')
    with built(open_document(source, changes)) as scenario:
        places = input_places(scenario)
        inputs = _hash((place.as_posix(), file) for file, place in places.items())
        files = {file: f"inputs/{inputs}/{place.relative_to('inputs').as_posix()}" for file, place in places.items()}
        text = portable_text(scenario, lambda file: f"../{files[file]}")
        modules = sorted(scenario.code.packages)
    # The seed is given apart, so that a study with more seeds reuses the runs of one with fewer.
    unseeded = text.replace(f"seed = {scenario.plan.seed}\n", "", 1)
    parts = [unseeded, *tables, *map(_package_hash, ("gridloom", *modules))]
    name = hashlib.sha256("\n".join(parts).encode()).hexdigest()[:20]
    by_place, keeps = {place: file for file, place in files.items()}, bool(scenario.tables and scenario.tables.globs)
    return FrozenScenario(name, text, by_place, scenario.plan.seed, tables, keeps)


def _package_hash(name: str) -> str:
    """A hash of the source of an installed package or module."""
    if name == "gridloom":
        return source_hash()
    spec = importlib.util.find_spec(name)
    assert spec is not None
    roots = [*map(Path, spec.submodule_search_locations or [spec.origin or ""])]
    files = {root.name: root for root in roots if root.is_file()}
    files |= {file.relative_to(root).as_posix(): file for root in roots for file in root.rglob("*.py")}
    return _hash(sorted(files.items()))


def _hash(files: Iterable[tuple[str, Path]]) -> str:
    whole = hashlib.sha256()
    for name, path in files:
        with path.open("rb") as file:
            whole.update(name.encode(errors="replace") + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:20]
