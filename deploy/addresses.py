"""Parses and formats network addresses, and describes the errors of sockets and files."""

from __future__ import annotations

import ipaddress
import os
import re
import socket
import ssl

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


def parse_url(value: object) -> str:
    """Returns the URL with one / at its end."""
    pattern = r"https?://(\[[0-9a-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?(/[\w.~/-]*)?"
    found = re.fullmatch(pattern, str(value).strip(), re.ASCII | re.IGNORECASE)
    if found is None or int(found[2] or 0) > 65535:
        raise InputError(f"{value!r:.80} is not a web address", "Write it like http://127.0.0.1:8080/.")
    return found[0].rstrip("/") + "/"


def connectable_host(host: str) -> str:
    """The address at which this machine can connect to a server that listens at `host`."""
    return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)


def is_loopback(address: str) -> bool:
    """`address` is a host and perhaps a port, as in a URL."""
    host = re.sub(r":\d*$", "", address).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=family_of(host))
    except OSError as error:
        problem = f"nothing can listen at {authority(host, port)} ({cause_of(error)})"
        raise InputError(problem, "Give an address of this machine and a free port.") from None


def cause_of(error: BaseException) -> str:
    """Why a socket or a file failed, in a few words."""
    if isinstance(error, ssl.SSLError):  # Its errno is not the system's.
        return f"TLS failed: {error}"
    if isinstance(error, OSError) and error.errno is not None:
        return os.strerror(error.errno).lower() if error.errno > 0 else "no machine has this name"
    return str(error) or "no answer"
