import math

import pytest

from gridloom.agents.grouping import copies_needed, votes_needed
from gridloom.agents.grouping.measures import Diary, believed, classify, credibility, trust
from gridloom.agents.grouping.messages import Vote
from gridloom.agents.grouping.redundancy import UNDECIDED, verdict, vote_error
from gridloom.model.hosts.windows import WindowMeans


@pytest.mark.parametrize(
    ("alpha", "window", "grade"), [(0.95, 60, "A"), (0.95, 15, "B"), (0.7, 40, "C"), (0.7, 20, "D"), (0.875, 20, "A")]
)
def test_the_classes(alpha, window, grade):
    standing = classify(WindowMeans(8 * alpha, 8 * (1 - alpha), window, math.inf), 16, 0.875)
    assert (standing.grade, standing.service_s) == (grade, pytest.approx(alpha * window))


def test_credibility_as_published_and_as_used():
    assert (credibility(45, 2, 3), credibility(0, 0, 0)) == (0.9, None)
    assert (trust(45, 2), trust(0, 0)) == (pytest.approx(0.939, abs=5e-4), 0.5)


def test_copies_for_a_reliability():
    assert [copies_needed(16, up, gamma, 9) for up in (60, 20) for gamma in (0.8, 0.99)] == [2, 4, 3, 8]
    assert (copies_needed(16, 20, 0.99), copies_needed(16, math.inf, 0.99)) == (5, 1)


@pytest.mark.parametrize(("trusted", "votes", "error"), [(0.95, 3, 0.00725), (0.9, 5, 0.00856), (0.8, 13, 0.007)])
def test_votes_for_a_correctness(trusted, votes, error):
    assert (votes_needed(trusted, 0.99), vote_error(votes, trusted)) == (votes, pytest.approx(error, abs=1e-5))


def test_some_targets_cannot_be_reached():
    assert [votes_needed(trusted, 0.99) for trusted in (0.5, 0.7, 1)] == [None, None, 1]


def test_a_verdict_needs_a_majority_of_votes_that_share_no_holder():
    def decide(*votes):
        return verdict([Vote((0, 1, k), 0, digest, holders) for k, (digest, *holders) in enumerate(votes)], 3, 4)

    assert decide((7, 1), (7, 2)) == 7
    assert decide((7, 1), (7, 1, 2)) is None
    assert decide((7, 1), (8, 2), (9, 3)) is None
    assert decide((7, 1), (8, 2), (9, 3), (8, 4)) == 8
    assert decide((7, 1), (8, 2), (9, 3), (6, 4)) == UNDECIDED


def test_what_a_volunteer_sees_of_itself_replaces_what_it_declared_after_five_times():
    store, declared = {}, WindowMeans(1, 1, 1, 1)
    diary = Diary(store, 0)
    for day in range(0, 500, 100):
        assert believed(declared, diary.log).window_s == 1
        diary.turn("up", day)
        diary.turn("down", day + 20)
        diary.turn("up", day + 22)
        diary.tick(day + 40)
        diary = Diary(store, day + 44)
        diary.turn("gap", day + 60)
    assert believed(declared, diary.log) == WindowMeans(27, 3, 60, 54)
