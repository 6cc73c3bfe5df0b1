"""What the owner of a project, or a volunteer, is told while it runs."""

from __future__ import annotations

import io
import logging
import os
import sqlite3
import sys

log = logging.getLogger("gridloom.serve")

STORAGE_ERRORS = (OSError, sqlite3.OperationalError)


class Notices:
    """Troubles that last: each is logged once, and stays on the status page until it ends."""

    def __init__(self) -> None:
        self.standing: dict[str, str] = {}

    def show(self, topic: str, text: str) -> None:
        if self.standing.get(topic) != text:
            self.standing[topic] = text
            log.warning("warning: %s", text)

    def clear(self, topic: str) -> None:
        self.standing.pop(topic, None)


def start_logging() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)


def printable(text: str | bytes) -> str:
    """Others' words or a file's name, with nothing in them that a terminal or a page would act on."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in os.fsdecode(text))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
