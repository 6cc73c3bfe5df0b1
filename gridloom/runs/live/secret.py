"""The secret that a launcher shares with the machines that join it."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

from gridloom.deploy.machines.spec import SECRET_VARIABLE
from gridloom.model.errors import InputError
from gridloom.readers.text import read_text

SHORTEST_SECRET = 16


def read_secret(file: Path | None, option: str) -> str:
    """Reads it from the file, or else from the environment. No error ever quotes it."""
    secret = (os.environ.get(SECRET_VARIABLE, "") if file is None else read_text(file, 4096)).strip()
    if not secret and file is None:
        raise InputError("there is no secret", f"Name its file with {option}, or set {SECRET_VARIABLE}.")
    if len(secret) < SHORTEST_SECRET:
        problem = f"the secret has fewer than {SHORTEST_SECRET} characters, so it could be guessed"
        raise InputError(problem, "Use the one that the launcher writes to its `secret_file`.", file or SECRET_VARIABLE)
    return secret


def make_secret(file: Path) -> None:
    try:
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as made:
            made.write(secrets.token_hex(24) + "\n")
    except OSError as error:
        raise InputError(f"{file} cannot be made ({error.strerror})", "Name another.") from None
