# Compiled with mypyc.
"""Finds the messages whose bytes are still leaving a host when it goes off."""

from __future__ import annotations

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.messaging.envelope import Envelope
from gridloom.kernel.messaging.mailbox import Mailbox


class Departures:
    """The messages that take time on the links, by sender, from their sending to the end of their transfer.

    A transfer starts once the latency has passed, so it shows the bytes as they arrive. They left that much earlier.
    A message is therefore lost if its transfer has not ended one latency after its sender went off.
    """

    def __init__(self, clock: Clock) -> None:
        self.outage_s = -1.0
        """When an outage last began or ended on this node."""
        self._clock = clock
        self._by_sender: dict[Mailbox, dict[Envelope, None]] = {}

    def add(self, envelope: Envelope) -> None:
        envelope.departing = True
        own = self._by_sender.get(envelope.source)
        if own is None:
            self._by_sender[envelope.source] = {envelope: None}
        else:
            own[envelope] = None

    def remove(self, envelope: Envelope) -> None:
        envelope.departing = False
        own = self._by_sender[envelope.source]
        del own[envelope]
        if not own:
            del self._by_sender[envelope.source]

    def sender_off(self, sender: Mailbox, off_s: float) -> None:
        """Sets the `cut_s` of its messages. What it sends later, as from `on_pause`, is not touched."""
        own = self._by_sender.pop(sender, None)
        if own is not None:
            for envelope in own:
                envelope.departing = False
                envelope.cut_s = envelope.time + (off_s - envelope.sent)
                if envelope.flow is not None:
                    self._clock.schedule_last(envelope, envelope.cut_s)
