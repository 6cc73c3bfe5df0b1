import pytest
from contract_agents import Actor, Note, assert_notes, pair

import gridloom
from gridloom.protocol.liveness import EpochFence, FailureDetector, Lease
from gridloom.protocol.retries import CACHE_SIZE, DecisionCache, Outbox

pytestmark = pytest.mark.quick


def test_a_detector_reports_each_silent_peer_once():
    detector = FailureDetector(8)
    for peer, time in (("a", 0), ("b", 1), ("c", 2), ("a", 3)):
        detector.heartbeat(peer, time)
    detector.unwatch("c")
    assert [detector.pop_dead(time) for time in (8.9, 9, 10)] == [[], ["b"], []]
    detector.reset_all(30)
    assert [detector.pop_dead(time) for time in (37, 38)] == [[], ["a"]]


def test_a_lease_counts_from_the_latest_request_that_was_granted():
    lease = Lease(7)
    assert not lease.is_valid(0)
    lease.extend(5)
    lease.extend(2)
    assert [lease.is_valid(time) for time in (11.9, 12)] == [True, False]


def test_a_fence_rejects_earlier_epochs_of_one_role():
    fence = EpochFence()
    assert [fence.accept(*message) for message in ((1, 2), (1, 2), (1, 1), (2, 1))] == [True, True, False, True]


def test_only_the_oldest_answers_are_forgotten():
    answers = DecisionCache()
    for key in range(CACHE_SIZE + 1):
        answers.put(key, -key)
    assert (0 in answers, answers.get(1)) == (False, -1)


class Resender(Actor):
    def __init__(self):
        outbox = Outbox(self, 2, allowed=lambda: self.now != 4)
        outbox.put("a", self.other, Note("a"), sends=2, give_up=lambda: self.note("gave up"))
        outbox.put("b", self.other, Note("b"))
        self.at(7, lambda: self.note([outbox.cancel(key) for key in "abb"]))


def test_an_outbox_repeats_until_it_gives_up_or_is_told_to_stop():
    result = gridloom.run(pair(Resender))
    assert_notes(result, "b", [(1, "a"), (1, "b"), (3, "a"), (3, "b"), (7, "b")])
    assert_notes(result, "a", [(4, "gave up"), (7, "[False, True, False]")])
