"""Whether a study's folder belongs to the scenario at hand."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gridloom.scenario.document import Source, open_document
from gridloom.studies.variants import Variant


class Origin(NamedTuple):
    source: str
    """The scenario's file as seen from the study's folder, or a hash of a scenario that is a dict."""
    variants: Sequence[Variant]

    def matches(self, folder: Path, earlier_source: str | None) -> bool:
        """A file may have been edited, or else moved. A folder that names no source is known by its name alone."""
        return earlier_source in (None, self.source) or any((folder / one.path).is_file() for one in self.variants)


def origin_of(scenario: Source, folder: str | os.PathLike[str], variants: Sequence[Variant]) -> Origin:
    document = open_document(scenario)
    if isinstance(scenario, Mapping):
        return Origin(f"dict {hashlib.sha256(repr(document.table).encode()).hexdigest()[:20]}", variants)
    file = document.folder.resolve() / Path(document.label).name
    return Origin(Path(os.path.relpath(file, Path(folder).resolve())).as_posix(), variants)
