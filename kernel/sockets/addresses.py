"""Hosts' names and IP addresses. The first host of a run is 10.0.0.1, the next 10.0.0.2, and so on."""

from __future__ import annotations

import errno
import ipaddress
import os
import socket
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from gridloom.kernel.tasks.this_thread import refuse
from gridloom.model.errors import suggest

ANY = "0.0.0.0"
LOOPBACK = "127.0.0.1"
_FIRST = int(ipaddress.IPv4Address("10.0.0.1"))
_IPV6 = {ANY: "::", LOOPBACK: "::1"}
_PROTOCOLS = {socket.SOCK_STREAM: socket.IPPROTO_TCP, socket.SOCK_DGRAM: socket.IPPROTO_UDP}

Address = tuple[str, int]
"""An IPv4 address and a port. IPv6 sockets see the same addresses, mapped."""


def os_error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def ip_of(host: int) -> str:
    return socket.inet_ntoa((_FIRST + host).to_bytes(4))


def is_loopback(ip: str) -> bool:
    return ip.startswith("127.")


def shown(address: Address, family: int) -> tuple[Any, ...]:
    """The address as a socket of that family reports it."""
    ip, port = address
    return address if family == socket.AF_INET else (_IPV6.get(ip, f"::ffff:{ip}"), port, 0, 0)


class Resolver:
    """The name service. It takes no time, and no fault touches it."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._hosts = {name.lower(): i for i, name in enumerate(names)} | {name: i for i, name in enumerate(names)}

    def resolve(self, name: str | bytes) -> str:
        """The IP address for the name of a host or of a group of one, an agent's address, or an IP address."""
        text = name if isinstance(name, str) else name.decode()
        host = self._hosts.get(text)
        if host is None:
            if (literal := _literal(text)) is not None:
                return literal
            plain = text.rpartition("@")[2].lower().removesuffix(".")
            host = self._hosts.get(plain if plain in self._hosts or f"{plain}-1" in self._hosts else f"{plain}-0")
        if host is None:
            remedy = suggest(f"{text}-0" if f"{text}-0" in self._hosts else text, self.names)
            raise socket.gaierror(socket.EAI_NONAME, f"No host is called {text!r:.100}. {remedy}")
        return ip_of(host)

    def address(self, given: Any) -> Address:
        if not (isinstance(given, tuple) and 2 <= len(given) <= 4 and isinstance(given[0], str | bytes)):
            raise TypeError(f"an address must be a tuple (host, port), not {given!r:.100}")
        if not 0 <= (port := int.__index__(given[1])) <= 65535:
            raise OverflowError("port must be 0-65535.")
        return self.resolve(given[0]), port

    def host_at(self, ip: str, own_host: int) -> int:
        """The index of the host that has an address, as seen from `own_host`."""
        if ip == ANY or is_loopback(ip):
            return own_host
        host = -1 if ":" in ip else int.from_bytes(socket.inet_aton(ip)) - _FIRST
        if 0 <= host < len(self.names):
            return host
        if ip == "255.255.255.255" or ipaddress.ip_address(ip).is_multicast:
            refuse(f"sending to {ip}", "There is no broadcast or multicast. Send to each of the agent's peers().")
        raise OSError(errno.ENETUNREACH, f"Network is unreachable: no host of the scenario has the address {ip}")

    def name_at(self, name: str, own_host: int) -> str:
        ip = self.resolve(name)
        try:
            return "localhost" if is_loopback(ip) else self.names[self.host_at(ip, own_host)]
        except OSError:
            raise socket.herror(1, "Unknown host") from None

    def getaddrinfo(self, host: Any, port: Any, family: int, kind: int, proto: int, flags: int) -> list[Any]:
        if host is None and port is None:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        text = host.decode() if isinstance(host, bytes) else host
        if text and flags & socket.AI_NUMERICHOST and (text == "localhost" or _literal(text) is None):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        ip = self.resolve(text) if text else ANY if flags & socket.AI_PASSIVE else LOOPBACK
        family = family or (socket.AF_INET6 if text and ":" in text else socket.AF_INET)
        where = shown((ip, _port_number(port)), family)
        name = text if flags & socket.AI_CANONNAME else ""
        return [
            (socket.AddressFamily(family), own_kind, own_proto, name, where)
            for own_kind, own_proto in _PROTOCOLS.items()
            if kind in (0, own_kind) and proto in (0, own_proto)
        ]


@lru_cache(maxsize=4096)
def _literal(text: str) -> str | None:
    known = {"": ANY, "::": ANY, "::1": LOOPBACK, "localhost": LOOPBACK, "<broadcast>": "255.255.255.255"}
    try:
        ip = ipaddress.ip_address(known.get(text.lower(), text))
    except ValueError:
        return None
    return str(getattr(ip, "ipv4_mapped", None) or ip)


def _port_number(port: int | str | bytes | None) -> int:
    service = port.decode() if isinstance(port, bytes) else port or 0
    try:
        return int(service) if isinstance(service, int) or service.isdigit() else socket.getservbyname(service)
    except OSError:
        raise socket.gaierror(socket.EAI_SERVICE, "Servname not supported for ai_socktype") from None
