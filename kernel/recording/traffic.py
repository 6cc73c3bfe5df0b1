"""Tells of the messages that a node's post has counted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from gridloom.kernel.messaging.mailbox import Tally
from gridloom.kernel.messaging.router import Post
from gridloom.protocol.output import Traffic

_HOSTS_AT_ONCE = 10_000


def take_traffic(post: Post, tallies: Mapping[str, dict[type, Tally]]) -> Iterator[Traffic]:
    """What has been counted since the last call. `tallies` are by system."""
    types = [(system, cls.__name__, t.count, t.bytes) for system, ts in tallies.items() for cls, t in ts.items()]
    for by_type in tallies.values():
        by_type.clear()
    counted, post.counted = post.counted, []
    local = [(host, count, size) for host, (count, size) in post.local.items()]
    post.local = {}
    for first in range(0, len(counted), _HOSTS_AT_ONCE):
        hosts = []
        for box in counted[first : first + _HOSTS_AT_ONCE]:
            own = box.account()
            hosts.append((box.host_index, own.sent, own.sent_bytes, own.received, own.received_bytes))
            own.counted, own.sent, own.sent_bytes, own.received, own.received_bytes = False, 0, 0.0, 0, 0.0
        yield Traffic([] if first else types, hosts, [] if first else local)
