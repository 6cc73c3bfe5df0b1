from contract_agents import Actor, Note, assert_notes, pair

import gridloom
from gridloom.protocol.liveness import EpochFence, FailureDetector, Lease
from gridloom.protocol.retries import ANSWERS_KEPT, DecisionCache, Outbox


def test_a_detector_reports_each_silent_peer_once():
    detector = FailureDetector(8)
    for peer, time in (("a", 0), ("b", 1), ("c", 2), ("a", 3)):
        detector.heard(peer, time)
    detector.forget("c")
    assert [detector.dead(time) for time in (8.9, 9, 10)] == [[], ["b"], []]
    detector.pardon(30)
    assert [detector.dead(time) for time in (37, 38)] == [[], ["a"]]


def test_a_lease_counts_from_the_latest_request_that_was_granted():
    lease = Lease(7)
    assert not lease.holds(0)
    lease.extend(5)
    lease.extend(2)
    assert [lease.holds(time) for time in (11.9, 12)] == [True, False]


def test_a_fence_shuts_out_earlier_epochs_of_one_office():
    fence = EpochFence()
    assert [fence.admits(*word) for word in ((1, 2), (1, 2), (1, 1), (2, 1))] == [True, True, False, True]


def test_only_the_oldest_answers_are_forgotten():
    answers = DecisionCache()
    for key in range(ANSWERS_KEPT + 1):
        answers.keep(key, -key)
    assert (0 in answers, answers.get(1)) == (False, -1)


class Insists(Actor):
    def __init__(self):
        outbox = Outbox(self, 2, allowed=lambda: self.now != 4)
        outbox.put("a", self.other, Note("a"), sends=2, give_up=lambda: self.note("gave up"))
        outbox.put("b", self.other, Note("b"))
        self.at(7, lambda: self.note([outbox.withdraw(key) for key in "abb"]))


def test_an_outbox_repeats_until_it_gives_up_or_is_told_to_stop():
    result = gridloom.run(pair(Insists))
    assert_notes(result, "b", [(1, "a"), (1, "b"), (3, "a"), (3, "b"), (7, "b")])
    assert_notes(result, "a", [(4, "gave up"), (7, "[False, True, False]")])
