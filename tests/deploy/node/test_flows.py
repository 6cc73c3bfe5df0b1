"""The sharing and the congestion control of `shaping = false`, without sockets."""

import heapq
from collections import deque
from itertools import count
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridloom.deploy.node.flows import Flows
from gridloom.deploy.node.window import MAX_CHUNK_BYTES, Window
from gridloom.kernel.messaging.envelope import FRAGMENTED, ORDERED

pytestmark = pytest.mark.quick


def message(number, fields=0, sender=0, flags=0):
    """`ORDERED` messages of one sender are one flow."""
    body = bytes((number + k) % 251 for k in range(fields))
    return (0.0, 1, sender, 9, 0.0, 0 if flags else number, flags, float(number), "File", body)


def drain(flows, chunk):
    """For each message, by number: the bytes sent before it, and its fields as the peer gets them."""
    ended, buffers, sent = {}, {}, 0
    while flows:
        fragments, padding, messages = flows.take(chunk)
        sent += padding + sum(len(data) for *_, data in fragments)
        for slot, offset, data in fragments:
            buffers[slot] = buffers.get(slot, b"")[:offset] + data
        for own in messages:
            ended[own[7]] = sent, buffers.pop(int.from_bytes(own[9])) if own[6] & FRAGMENTED else own[9]
    return ended


@given(
    st.lists(st.tuples(st.integers(1401, 9000), st.integers(0, 60_000)), min_size=1, max_size=8), st.integers(500, 9000)
)
def test_flows_end_as_under_processor_sharing_and_their_fields_arrive_whole(parts, chunk):
    flows, sizes = Flows(), [fields + padding for fields, padding in parts]
    for number, (fields, _) in enumerate(parts):
        flows.add(message(number, fields), sizes[number])
    ended = drain(flows, chunk)
    for number, (fields, _) in enumerate(parts):
        shared = sum(min(size, sizes[number]) for size in sizes)
        assert ended[number] == (
            pytest.approx(shared + chunk / 2, abs=chunk / 2 + len(parts)),
            message(number, fields)[9],
        )
    assert flows.memory_bytes == 0


def test_ordered_messages_are_one_flow_and_a_cancelled_senders_share_is_freed():
    flows = Flows()
    for number, size in enumerate([4000, 2000, 0]):
        flows.add(message(number, flags=ORDERED), size)
    flows.add(message(3, sender=1), 7000)
    flows.add(message(4, 5000, sender=2, flags=ORDERED), 10**10)
    flows.add(message(5, sender=2, flags=ORDERED), 10)
    flows.take(3000)
    assert [own[7] for own in flows.cancel(lambda own: own[2] == 2)] == [4, 5]
    assert [(number, sent) for number, (sent, _) in drain(flows, 1000).items()] == [
        (0, 6000),
        (1, 10_000),
        (2, 10_000),
        (3, 11_000),
    ]
    assert flows.memory_bytes == 0


def share_a_link(rate, one_way_s, senders, back_s=lambda now: 0.0, seconds=12.0):
    """Senders with so many flows each meet at one queue. Returns their rates and the longest wait, in the second half.

    The peer's clock is 1,000 s ahead and runs 50 ppm fast. `back_s` is a further delay of the receipts.
    """
    windows, got = [Window() for _ in senders], [0] * len(senders)
    events, order, free_at, longest_s = [], count(), 0.0, 0.0
    for k, window in enumerate(windows):
        window.on_receipt(0, 0.0, 1000 + one_way_s, 2 * one_way_s, 0)
        events.append((1.0 + k, next(order), k, None))
    while (event := heapq.heappop(events))[0] < seconds:
        now, _, k, receipt = event
        window = windows[k]
        if receipt:
            window.on_receipt(*receipt, now, senders[k])
        while window.in_flight < window.size:
            window.on_send(size := window.chunk, now)
            free_at = max(free_at, now) + size / rate
            arrived = free_at + one_way_s
            receipt = window.sent, now, 1000 + arrived * (1 + 5e-5)
            heapq.heappush(events, (arrived + one_way_s + back_s(now), next(order), k, receipt))
            if seconds / 2 < free_at < seconds:
                got[k], longest_s = got[k] + size, max(longest_s, free_at - now)
    return [total / (seconds / 2) for total in got], longest_s


@pytest.mark.parametrize("rate", [1e5, 1e6, 1e8])
@pytest.mark.parametrize("one_way_s", [1e-4, 0.05])
def test_the_window_fills_a_link_and_keeps_its_queue_short(rate, one_way_s):
    rates, longest_s = share_a_link(rate, one_way_s, [1])
    assert rates == [pytest.approx(rate, rel=0.03)]
    assert longest_s < 0.04 + 13_000 / rate


def test_a_queue_in_the_other_direction_does_not_slow_a_sender():
    assert share_a_link(1e7, 1e-3, [1], lambda now: min(0.1, now / 30))[0] == [pytest.approx(1e7, rel=0.01)]


@pytest.mark.parametrize("rate", [3e6, 1e7, 1e8])
def test_senders_that_meet_at_one_queue_share_it_by_their_flows(rate):
    rates, _ = share_a_link(rate, 1e-3, [1, 3])
    assert rates == pytest.approx([rate / 4, 3 * rate / 4], rel=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_a_window_with_room_may_send_however_unevenly_receipts_come(seed):
    """Otherwise the sender would loop for ever. The link is fast, and the receiver's process is held up at times."""
    random, window, now, marks = Random(seed), Window(), 1.0, deque()
    for _ in range(300):
        while window.in_flight < window.size:
            assert window.in_flight < window.limit
            window.on_send(MAX_CHUNK_BYTES, now)
            marks.append((window.sent, now))
        now += random.choice([0.001, 0.002, 0.01, 0.15])
        for _ in range(random.randint(1, len(marks))):
            total, sent_at = marks.popleft()
            window.on_receipt(total, sent_at, random.uniform(sent_at, now), now, 1)
