"""Network addresses as people write them."""

from __future__ import annotations

import os
import re

from gridloom.model.errors import InputError

LOOPBACK = "127.0.0.1"


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def parse_address(value: object, port: int | None = None) -> tuple[str, int]:
    """`HOST:PORT`. Without a host it is on loopback, and without a port it has `port`, if that is given."""
    text = str(value).strip().removeprefix("http://").removesuffix("/metrics").rstrip("/")
    found = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*))(?::(\d{1,5}))?", f":{text}" if text.isdecimal() else text)
    number = None if found is None else port if found[3] is None else int(found[3])
    if found is None or not text or number is None or number > 65535:
        raise InputError(f"{value!r:.80} is not an address with a port", "Write it like 127.0.0.1:9464.")
    return found[1] or found[2] or LOOPBACK, number


def reachable(host: str) -> str:
    """Where this machine finds what listens at `host`."""
    return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)


def cause_of(error: OSError) -> str:
    """Why a socket failed, in a few words."""
    if error.errno is not None:
        return os.strerror(error.errno).lower() if error.errno > 0 else "no machine has this name"
    return str(error) or "no answer"
