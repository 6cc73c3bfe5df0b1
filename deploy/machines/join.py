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
import re
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from gridloom.deploy import tls
from gridloom.deploy.addresses import authority, cause_of
from gridloom.deploy.certificates import make_credentials
from gridloom.deploy.frames import FrameStream
from gridloom.deploy.machines import messages
from gridloom.deploy.machines.connection import Session
from gridloom.deploy.machines.spec import JoinSpec, MachineError
from gridloom.deploy.machines.supervisor import Supervisor, SupervisorConfig

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_RETRY_S = 1.0
_PROOF_BYTES = 32


class WrongSecret(ConnectionError):
    """The machine and the launcher have different secrets."""


def _proofs(secret: str, certificate: bytes) -> tuple[bytes, bytes]:
    """Returns the machine's proof and the launcher's. scrypt slows the guesses of someone who poses as a launcher."""
    key = hashlib.scrypt(secret.encode(errors="replace"), salt=certificate, n=1 << 14, r=8, p=1, dklen=2 * _PROOF_BYTES)
    return key[:_PROOF_BYTES], key[_PROOF_BYTES:]


class JoinSlot:
    """The place of one machine in the fleet. The first to come takes it, and only that name can take it again."""

    def __init__(self, spec: JoinSpec) -> None:
        self.name = ""
        self.arrival: asyncio.Future[tuple[Session, asyncio.Event]] | None = None
        """Gets the machine's connection, and an event to set once it may be closed."""
        self._spec = spec

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Session]:
        self.arrival = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(None if self.name else self._spec.wait_s):
                session, done = await self.arrival
        except TimeoutError:
            command = f"gridloom node --join {authority(self._spec.address, self._spec.port)}"
            remedy = f"Run `{command}` there with the same secret, and let that port through the firewalls."
            raise MachineError(f"no machine took this place within {self._spec.wait_s:g} s", remedy) from None
        try:
            yield session
            await _wait_for_close(session.frames)
        finally:
            done.set()


class JoinServer:
    """Authenticates the machines that connect, and gives each a slot."""

    def __init__(self, spec: JoinSpec) -> None:
        self._spec = spec
        self._slots: list[JoinSlot] = []
        credentials = make_credentials()  # Not the nodes' own, or any machine could pose as the launcher.
        self._machine_proof, self._own_proof = _proofs(spec.secret, ssl.PEM_cert_to_DER_cert(credentials.certificate))
        self._server = tls.TlsServer(tls.make_context(credentials, server=True, verify=False), self._handle)

    def new_slot(self) -> JoinSlot:
        self._slots.append(JoinSlot(self._spec))
        return self._slots[-1]

    async def open(self) -> None:
        try:
            await self._server.listen(self._spec.address, self._spec.port)
        except OSError as error:
            address = authority(self._spec.address, self._spec.port)
            problem = f"the launcher cannot listen at {address} ({cause_of(error)})"
            raise MachineError(problem, "Give `join.listen` an address of this machine and a free port.") from None

    async def close(self) -> None:
        await self._server.close()

    async def _handle(self, stream: tls.TlsStream) -> None:
        """Takes a proof and a name. Answers with its own proof, followed by the reason if it has no slot to give."""
        frames = stream.frames(messages.MAX_BYTES)
        request = await frames.receive()
        proof, name = request[:_PROOF_BYTES], request[_PROOF_BYTES:].decode(errors="replace")
        slot = next((slot for wanted in (name, "") for slot in self._slots if slot.name == wanted), None)
        if not hmac.compare_digest(proof, self._machine_proof) or not re.fullmatch(NAME, name):
            await frames.send(b"")
        elif slot is None:
            await frames.send(self._own_proof + b"the run has all the machines that it wants")
        elif slot.arrival is None or slot.arrival.done():
            reason = b"a machine of this name is in the run; if that is another one, give this one a --name"
            await frames.send(self._own_proof + reason)
        else:
            self._server.admit(stream)
            remote, local = (stream.transport.get_extra_info(end)[0] for end in ("peername", "sockname"))
            slot.name, done = name, asyncio.Event()
            frames.send_nowait(self._own_proof)  # With no await, so that the slot is still free.
            slot.arrival.set_result((Session(frames, remote, local, name), done))
            await done.wait()
            return
        await _wait_for_close(frames)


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
    async with asyncio.timeout(messages.LEASE_S):
        answer = await frames.receive()
    if not hmac.compare_digest(answer[:_PROOF_BYTES], launcher_proof):
        raise WrongSecret("the secret was refused")
    if reason := answer[_PROOF_BYTES:]:
        raise ConnectionRefusedError(reason.decode(errors="replace"))
    return frames


async def join(
    address: str, port: int, secret: str, name: str, config: SupervisorConfig, stay: bool, log: Callable[[str], None]
) -> None:
    """Serves one run, reconnecting if need be, or with `stay` one after another. Only `stay` outlasts `WrongSecret`."""
    context = tls.make_context(None, server=False, verify=False)
    logged = ""
    while True:
        try:
            async with tls.connect(address, port, context) as stream:
                frames = await _authenticate(stream, secret, name)
                log(logged := f"joined the run at {authority(address, port)} as {name}")
                over = await Supervisor(frames, config).serve()
            if over and not stay:
                log("the run is over")
                return
            text = "the run is over" if over else "the launcher is gone, so the nodes have been ended"
        except OSError as error:
            if isinstance(error, WrongSecret) and not stay:
                raise
            text = f"waiting for {authority(address, port)}: {cause_of(error)}"
        if text != logged:
            log(logged := text)
        await asyncio.sleep(_RETRY_S)
