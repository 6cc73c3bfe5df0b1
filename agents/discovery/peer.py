"""The base of every discovery policy, built in or not."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from gridloom.agents.discovery.directory import Array, Directory
from gridloom.agents.discovery.keys import Keys
from gridloom.agents.discovery.messages import Poll, Push, Records, Reply
from gridloom.agents.discovery.metered import Meter, Metered
from gridloom.agents.discovery.table import MalformedRecords, Table
from gridloom.model.random_streams import stream
from gridloom.model.units import to_seconds
from gridloom.protocol.agent import handles

if TYPE_CHECKING:
    from gridloom.protocol.context import Timer


@dataclass(frozen=True)
class Setup:
    """The same for all peers."""

    directory: Directory
    keys: Keys
    layout: Any
    params: Mapping[str, Any]
    terms: Any = None
    """The scheduler's, if the peers have a workload."""


class Peer(Metered):
    """Keeps a table, answers polls and merges pushes. A subclass decides in `run` whom to poll and push to, and when.

    Other peers are named by their numbers; its own is `index`.
    """

    Keys: ClassVar[type[Keys]] = Keys

    @classmethod
    def lay_out(cls, keys: Any, directory: Directory, warn: Callable[[str], None]) -> Any:
        """Runs once before the run, and may raise `InputError`. Every peer gets the result as `layout`, to read."""
        return None

    @classmethod
    def columns(cls, keys: Any) -> tuple[str, ...]:
        """The numbers that a record holds beside its stamp. `own_values` gives them."""
        return ()

    @classmethod
    def bytes_per_origin(cls, keys: Any) -> int:
        """What a peer keeps about each other peer outside its table, for the estimate of memory."""
        return 0

    def own_values(self) -> dict[str, float]:
        """This peer's value for each of `columns`. It is asked whenever the peer issues its record."""
        return {}

    def on_reply(self, peer: int, records: Records) -> None:
        """Runs when a peer's `Reply` has been merged, be it in time or late."""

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
        """Any other, up or not."""
        peer = self.random.randrange(self.directory.size - 1)
        return peer + (peer >= self.index)

    def periodically(self, period: float | str, action: Callable[[], object], purpose: str = "") -> Timer:
        """Like `every`, at a random phase that this host keeps through crashes and under every policy."""
        period = to_seconds(period)
        phase = stream(self.directory.seed, "discovery", "phase", self.host, purpose).random() * period
        return self.every(period, action, (phase - self.now) % period)

    def own_record(self, *, renew: bool = True) -> Records:
        """Issued now, or without `renew` as it was last issued."""
        if renew:
            self._issue()
        return self.table.pack_own()

    def live_records(self, max_age_s: float | None = None, *, renew: bool = True) -> Records:
        """Those that have not expired and are younger than `max_age_s`, with `own_record`."""
        if renew:
            self._issue()
        return self.table.pack(self.table.live(self.now, max_age_s))

    def merge(self, records: Records) -> bool:
        """False if the records are malformed. They are then dropped whole, and counted."""
        try:
            self.table.absorb(records)
        except MalformedRecords as error:
            self.record("tables_dropped", 1, cause=error)
            return False
        return True

    async def poll(self, peer: int, records: Records | None = None) -> bool:
        """Sends records, by default its own, and merges the reply. False if no good one came in time."""
        address = self.address_of(peer)
        try:
            reply = await self.request(address, Poll(records or self.own_record()), self.directory.timeout_s)
        except TimeoutError:
            self.record("polls_failed", 1)
            return False
        return self._take(reply.records, address)

    def push(self, peer: int, records: Records | None = None) -> None:
        """Sends records, by default its own."""
        self.send(self.address_of(peer), Push(records or self.own_record()))

    def address_of(self, peer: int) -> str:
        if isinstance(peer, str) or not 0 <= peer < self.directory.size:
            raise ValueError(f"{peer!r} is not a peer: give a number from 0 to {self.directory.size - 1}")
        return self.directory.addresses[peer]

    @handles(Poll)
    def answer_poll(self, poll: Poll, sender: str) -> Reply | None:
        return Reply(self.live_records()) if self.merge(poll.records) else None

    @handles(Reply)
    def take_reply(self, reply: Reply, sender: str) -> None:
        """For one that no `poll` is waiting for."""
        self._take(reply.records, sender)

    @handles(Push)
    def take_push(self, push: Push, sender: str) -> None:
        self.merge(push.records)

    def snapshot(self) -> Array:
        """The observer reads the table through this, so a policy must not override it."""
        return self.table.stamps

    @cached_property
    def _setup(self) -> Setup:
        setup: Setup = super().params["setup"]
        return setup

    def _meter(self) -> Meter:
        meter: Meter = super().params["meter"]
        return meter

    def _issue(self) -> None:
        self.table.issue(self.now, self.own_values())

    def _take(self, records: Records, sender: str) -> bool:
        merged, peer = self.merge(records), self.directory.number_of(sender)
        if merged and peer is not None:
            self.on_reply(peer, records)
        return merged
