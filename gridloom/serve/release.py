"""The application as it is given out: copied to the state folder, so that an edit changes nothing, and signed."""

from __future__ import annotations

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from gridloom.serve.application import Application, open_name
from gridloom.serve.state import State


@dataclass(frozen=True)
class SignedFile:
    name: str
    path: Path
    size: int
    signature: str
    open_name: str | None
    """None for the launcher."""


class Release:
    def __init__(self, application: Application, state: State) -> None:
        self._state = state
        draft = state.application / "draft"
        draft.write_bytes(application.launcher())
        launcher = self._signed(draft, None)
        own = [self._signed(shutil.copyfile(path, draft), open_name(k)) for k, path in enumerate(application.files)]
        self.files = [launcher, *own]
        self.by_name = {file.name: file for file in self.files}
        self.size = sum(file.size for file in self.files)
        self.recipe = repr([*(file.name for file in own), *(f.name for f in application.files), *application.arguments])
        """Equal for two releases whose outputs may be compared."""
        for path in state.application.iterdir():
            if path.name not in self.by_name:
                path.unlink()

    def _signed(self, draft: Path, opened_as: str | None) -> SignedFile:
        with draft.open("rb") as file:
            md5 = hashlib.file_digest(file, "md5").hexdigest()
        name = f"app_{self._state.seal(f'{opened_as} {md5}')}"
        path = draft.replace(draft.with_name(name))
        return SignedFile(name, path, path.stat().st_size, self._state.signer.sign(md5), opened_as)
