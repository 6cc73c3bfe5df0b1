"""`Peer`, the agent from which every discovery policy derives, built in or a user's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from gridloom.agents.discovery.messages import Poll, Push, Records, Reply
from gridloom.agents.discovery.peer.directory import Array, Directory
from gridloom.agents.discovery.peer.keys import Keys
from gridloom.agents.discovery.peer.metering import MeteredAgent
from gridloom.agents.discovery.peer.table import MalformedRecords, Table
from gridloom.model.random_streams import stream
from gridloom.model.units import to_seconds
from gridloom.protocol.agent import handles
from gridloom.protocol.context import Timer


@dataclass(frozen=True)
class PeerSetup:
    """What every peer is given at the start."""

    directory: Directory
    keys: Keys
    layout: Any
    params: Mapping[str, Any]
    scheduler: Any = None
    """A `SchedulerSetup`, if the peers schedule a workload."""


class Peer(MeteredAgent):
    """Keeps a table, answers polls and merges pushes. A subclass decides in `run` whom to poll and push to, and when.

    Peers are identified by number, and this peer's number is `index`.
    """

    Keys: ClassVar[type[Keys]] = Keys

    @classmethod
    def lay_out(cls, keys: Any, directory: Directory, warn: Callable[[str], None]) -> Any:
        """Runs once before the run, and may raise `InputError`. Every peer can read the result as `layout`."""
        return None

    @classmethod
    def columns(cls, keys: Any) -> tuple[str, ...]:
        """Names the values that each record holds beside its stamp. `own_values` supplies them."""
        return ()

    @classmethod
    def bytes_per_origin(cls, keys: Any) -> int:
        """The bytes that a peer keeps per other peer outside its table, for the memory estimate."""
        return 0

    def own_values(self) -> dict[str, float]:
        """This peer's value for each of `columns`. Called whenever the peer issues its record."""
        return {}

    def on_reply(self, peer: int, records: Records) -> None:
        """Runs when a peer's `Reply` has been merged, whether it came in time or late."""

    @cached_property
    def directory(self) -> Directory:
        return self._setup.directory

    @cached_property
    def table(self) -> Table:
        return Table(self.directory, self.index, self.columns(self.keys))

    @cached_property
    def keys(self) -> Any:
        return self._setup.keys

    @property
    def layout(self) -> Any:
        return self._setup.layout

    @property
    def params(self) -> Mapping[str, Any]:
        return self._setup.params

    def random_peer(self) -> int:
        """Draws one of the other peers, whether it is up or not."""
        peer = self.random.randrange(self.directory.size - 1)
        return peer + (peer >= self.index)

    def periodically(self, period: float | str, action: Callable[[], object], purpose: str = "") -> Timer:
        """Like `every`, at a random phase. The host keeps that phase after a crash, and under every policy."""
        period = to_seconds(period)
        phase = stream(self.directory.seed, "discovery", "phase", self.host, purpose).random() * period
        return self.every(period, action, (phase - self.now) % period)

    def own_record(self, *, renew: bool = True) -> Records:
        """This peer's record, stamped now. With `renew=False` it keeps its last stamp."""
        if renew:
            self.table.issue(self.now, self.own_values())
        return self.table.pack_own()

    def live_records(self, max_age_s: float | None = None, *, renew: bool = True) -> Records:
        """The records that have not expired and are younger than `max_age_s`, including `own_record`."""
        table, now = self.table, self.now
        if renew:
            table.issue(now, self.own_values())
        return table.pack(table.live(now, max_age_s))

    def merge(self, records: Records) -> bool:
        """Merges records into the table. If any is malformed, drops them all, counts that and returns False."""
        try:
            self.table.merge(records)
        except MalformedRecords as error:
            self.record("tables_dropped", 1, cause=error)
            return False
        return True

    async def poll(self, peer: int, records: Records | None = None) -> bool:
        """Sends `records`, by default `own_record()`, and merges the reply. False if no valid reply came in time."""
        address = self.address_of(peer)
        try:
            reply = await self.request(address, Poll(records or self.own_record()), self.directory.timeout_s)
        except TimeoutError:
            self.record("polls_failed", 1)
            return False
        return self._merge_reply(reply.records, address)

    def push(self, peer: int, records: Records | None = None) -> None:
        """Sends `records`, by default `own_record()`, and expects no answer."""
        self.send(self.address_of(peer), Push(records or self.own_record()))

    def address_of(self, peer: int) -> str:
        addresses = self.directory.addresses
        if isinstance(peer, str) or not 0 <= peer < len(addresses):
            raise ValueError(f"{peer!r} is not a peer: give a number from 0 to {len(addresses) - 1}")
        return addresses[peer]

    @handles(Poll)
    def answer_poll(self, poll: Poll, sender: str) -> Reply | None:
        return Reply(self.live_records()) if self.merge(poll.records) else None

    @handles(Reply)
    def merge_unawaited_reply(self, reply: Reply, sender: str) -> None:
        """Handles a reply that no `poll` is waiting for, such as a late one."""
        self._merge_reply(reply.records, sender)

    @handles(Push)
    def merge_push(self, push: Push, sender: str) -> None:
        self.merge(push.records)

    def snapshot(self) -> Array:
        """The observer reads the table through this, so a policy must not override it."""
        return self.table.stamps

    @cached_property
    def _setup(self) -> PeerSetup:
        setup: PeerSetup = super().params["setup"]
        return setup

    def _merge_reply(self, records: Records, sender: str) -> bool:
        merged, peer = self.merge(records), self.directory.number_of(sender)
        if merged and peer is not None:
            self.on_reply(peer, records)
        return merged
