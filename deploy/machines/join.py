"""Machines without SSH: the launcher's `JoinServer`, and `join`, which connects a machine to it.

The two share only a secret. The machine accepts any certificate in the TLS handshake, and then each end sends a proof
that is derived from the secret and that certificate. A man in the middle must present a certificate of its own, so
the proof that it gets is of no use with the launcher. The machine sends its proof first, so a stranger who connects
to the launcher gets nothing to test guesses against.
"""

from __future__ import annotations

import asyncio
import hashlib
import hmac
import itertools
import math
import re
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from gridloom.deploy import tls
from gridloom.deploy.addresses import authority, cause_of
from gridloom.deploy.certificates import make_credentials
from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import Session
from gridloom.deploy.machines.spec import JoinSpec, Machine, MachineError
from gridloom.deploy.machines.supervisor import Supervisor, SupervisorConfig
from gridloom.model.units import format_time

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_RETRY_S = 1.0
_PROOF_BYTES = 32
_NOTICE_S = messages.LEASE_S + 2
"""By then the launcher has noticed that a machine is gone."""


class JoinFailed(Exception):
    """The machine has been refused for good, or its time to join is up."""


class WrongSecret(ConnectionError):
    """The machine and the launcher have different secrets."""


class _NoPlace(ConnectionError):
    """The launcher has no vacant place."""


def _proofs(secret: str, certificate: bytes) -> tuple[bytes, bytes]:
    """Returns the machine's proof and the launcher's. scrypt slows the guesses of someone who poses as a launcher."""
    key = hashlib.scrypt(secret.encode(errors="replace"), salt=certificate, n=1 << 14, r=8, p=1, dklen=2 * _PROOF_BYTES)
    return key[:_PROOF_BYTES], key[_PROOF_BYTES:]


class Place:
    """The place of one machine in the fleet. While it is vacant, any machine with the secret can take it."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.asked_name = self.name = ""
        """What the last machine to take it called itself, and what the run calls that one."""
        self.taken = False
        self.arrival: asyncio.Future[tuple[Session, asyncio.Event]] | None = None
        """Gets the machine's connection, and an event to set once it may be closed."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Session]:
        self.arrival = asyncio.get_running_loop().create_future()
        session, done = await self.arrival
        try:
            yield session
            await _wait_for_close(session.frames)
        except MachineError:
            await _wait_for_close(session.frames)
            raise
        finally:
            self.taken = False
            done.set()


class JoinServer:
    """Authenticates the machines that connect, and gives each a place."""

    def __init__(self, spec: JoinSpec, names_in_use: Callable[[], set[str]] = set) -> None:
        self.port = spec.port
        self._spec = spec
        self._names_in_use = names_in_use
        self._places: list[Place] = []
        self._expected = math.inf
        self._deadline = self._last_arrival = math.inf
        credentials = make_credentials()  # Not the nodes' own, or any machine could pose as the launcher.
        self._machine_proof, self._own_proof = _proofs(spec.secret, ssl.PEM_cert_to_DER_cert(credentials.certificate))
        self._server = tls.TlsServer(tls.make_context(credentials, server=True, verify=False), self._handle)

    def new_place(self, machine: Machine) -> Place:
        self._places.append(Place(machine))
        return self._places[-1]

    def expect(self, machines: float = math.inf) -> None:
        """Starts the time in which machines have to join. No more than so many will."""
        self._expected, self._deadline = machines, time.monotonic() + self._spec.wait_s

    def is_waiting(self) -> bool:
        """Whether the start of the run should wait for further machines. Any thread may call this."""
        taken, deadline = self._taken(), self._deadline
        if all(taken[place.machine.table] >= place.machine.least for place in self._places):
            deadline = min(deadline, self._last_arrival + self._spec.settle_s)
        return taken.total() < min(self._expected, len(self._places)) and time.monotonic() < deadline

    async def open(self) -> None:
        try:
            self.port = await self._server.listen(self._spec.address, self._spec.port)
        except OSError as error:
            address = authority(self._spec.address, self._spec.port)
            problem = f"the launcher cannot listen at {address} ({cause_of(error)})"
            raise MachineError(problem, "Give `listen` an address of this machine and a free port.") from None

    async def close(self) -> None:
        await self._server.close()

    async def _handle(self, stream: tls.TlsStream) -> None:
        """Takes a proof and a name. Answers with its own proof, followed by the reason if it has no place to give."""
        frames = stream.frames(messages.MAX_BYTES)
        request = await frames.receive()
        proof, name = request[:_PROOF_BYTES], request[_PROOF_BYTES:].decode(errors="replace")
        if not hmac.compare_digest(proof, self._machine_proof) or not re.fullmatch(NAME, name):
            await frames.send(b"")
            return await _wait_for_close(frames)
        self._server.admit(stream)
        place = self._place_for(name)
        has_namesake = any(other.taken and other.asked_name == name for other in self._places)
        if has_namesake and place is not None and place.asked_name not in ("", name):
            await asyncio.sleep(_NOTICE_S)  # The namesake may be its own earlier connection, whose stores it has.
            place = self._place_for(name)
        if place is None or place.arrival is None:
            await frames.send(self._own_proof + b"the run has all the machines that it wants")
            return await _wait_for_close(frames)
        if place.asked_name != name:
            used = self._names_in_use() | {other.name for other in self._places}
            names = itertools.chain([name], (f"{name}-{k}" for k in itertools.count(2)))
            place.asked_name, place.name = name, next(free for free in names if free not in used)
        self._last_arrival, place.taken, done = time.monotonic(), True, asyncio.Event()
        remote, local = (stream.transport.get_extra_info(end)[0] for end in ("peername", "sockname"))
        frames.send_nowait(self._own_proof)  # With no await, so that the place is still vacant.
        place.arrival.set_result((Session(frames, remote, local, place.name), done))
        await done.wait()
        return None

    def _place_for(self, name: str) -> Place | None:
        """Its own earlier place; else one in a table that is below its least size; and first one that has been left."""
        taken = self._taken()

        def rank(place: Place) -> tuple[bool, bool, bool]:
            return place.asked_name != name, taken[place.machine.table] >= place.machine.least, not place.asked_name

        vacant = (place for place in self._places if place.arrival is not None and not place.arrival.done())
        return min(vacant, key=rank, default=None)

    def _taken(self) -> Counter[str]:
        return Counter(place.machine.table for place in self._places if place.taken)


async def _wait_for_close(frames: FrameStream) -> None:
    """The machine closes the connection once it has read the last frame. Closing first could lose that frame."""
    with suppress(OSError):
        async with asyncio.timeout(2):
            while True:
                await frames.receive()


async def _authenticate(stream: tls.TlsStream, secret: str, name: str) -> FrameStream:
    own_proof, launcher_proof = _proofs(secret, stream.tls.getpeercert(binary_form=True) or b"")
    frames = stream.frames(messages.MAX_BYTES)
    await frames.send(own_proof + name.encode())
    async with asyncio.timeout(_NOTICE_S + messages.LEASE_S):
        answer = await frames.receive()
    if not hmac.compare_digest(answer[:_PROOF_BYTES], launcher_proof):
        raise WrongSecret("the secret was refused")
    if reason := answer[_PROOF_BYTES:]:
        raise _NoPlace(reason.decode(errors="replace"))
    return frames


async def join(launcher: JoinSpec, name: str, config: SupervisorConfig, stay: bool, log: Callable[[str], None]) -> None:
    """Serves one run, reconnecting if need be, or with `stay` one after another.

    Raises `JoinFailed` once it has been in no run for `launcher.wait_s`, and without `stay` when it is refused.
    """
    context = tls.make_context(None, server=False, verify=False)
    where, logged = authority(launcher.address, launcher.port), ""
    idle_since, full_since = time.monotonic(), math.inf
    while True:
        refusal, pause_s = "", _RETRY_S
        try:
            async with tls.connect(launcher.address, launcher.port, context) as stream:
                supervisor = Supervisor(await _authenticate(stream, launcher.secret, name), config)
                log(logged := f"joined the run at {where}")
                over = await supervisor.serve()
            if over and not stay:
                log("the run is over")
                return
            text = "the run is over" if over else "the launcher is gone, so the nodes have been ended"
            full_since = math.inf
            if supervisor.refusal:
                refusal, pause_s = f"the launcher at {where} refused this machine: {supervisor.refusal}", _NOTICE_S
                text = refusal
            else:
                idle_since = time.monotonic()
        except OSError as error:
            text = f"waiting for {where}: {cause_of(error)}"
            full_since = min(full_since, time.monotonic()) if isinstance(error, _NoPlace) else math.inf
            if isinstance(error, WrongSecret):
                refusal = f"the launcher at {where} has another secret. Copy its `secret_file` to this machine."
            elif time.monotonic() - full_since > _NOTICE_S:
                refusal = f"the run at {where} has all the machines that it wants. To wait for a place, add --stay."
        if refusal and not stay:
            raise JoinFailed(refusal)
        if text != logged:
            log(logged := text)
        if time.monotonic() - idle_since >= launcher.wait_s:
            remedy = "Check the address and the firewalls, or give a longer --wait."
            raise JoinFailed(f"no run at {where} took this machine in {format_time(launcher.wait_s)}. {remedy}")
        await asyncio.sleep(pause_s)
