"""Replication and voting: the formulas, and whole runs."""

import math
from collections import Counter

import pytest

import gridloom
from gridloom.agents.grouping import copies_needed, votes_needed
from gridloom.agents.grouping.parts import Vote
from gridloom.agents.grouping.redundancy import UNDECIDED, tally, vote_error

pytestmark = pytest.mark.quick


def test_copies_for_a_reliability():
    assert [copies_needed(16, up, gamma, 9) for up in (60, 20) for gamma in (0.8, 0.99)] == [2, 4, 3, 8]
    assert (copies_needed(16, 20, 0.99), copies_needed(16, math.inf, 0.99)) == (5, 1)


@pytest.mark.parametrize(("trusted", "votes", "error"), [(0.95, 3, 0.00725), (0.9, 5, 0.00856), (0.8, 13, 0.007)])
def test_votes_for_a_correctness(trusted, votes, error):
    assert (votes_needed(trusted, 0.99), vote_error(votes, trusted)) == (votes, pytest.approx(error, abs=1e-5))


def test_some_targets_cannot_be_reached():
    assert [votes_needed(trusted, 0.99) for trusted in (0.5, 0.7, 1)] == [None, None, 1]


def test_a_decision_needs_a_majority_of_votes_that_share_no_holder():
    def decide(*votes):
        return tally([Vote((0, 1, k), 0, digest, holders) for k, (digest, *holders) in enumerate(votes)], 3, 4)

    assert decide((7, 1), (7, 2)) == 7
    assert decide((7, 1), (7, 1, 2)) is None
    assert decide((7, 1), (8, 2), (9, 3)) is None
    assert decide((7, 1), (8, 2), (9, 3), (8, 4)) == 8
    assert decide((7, 1), (8, 2), (9, 3), (6, 4)) == UNDECIDED


def test_the_first_replica_wins_and_the_others_are_cancelled(run_grid):
    result = run_grid("aaa", tasks=2, copies=3, hosts={"a": {"speed": ["1Gf", "2Gf", "1Gf"]}})
    assert [event[:3] for event in result.copy_events("finished", "cancelled")[:3]] == [
        *((50, "a-1", "finished"), (50, "a-0", "cancelled"), (50, "a-2", "cancelled"))
    ]
    assert result.figures("copies_per_task") == (3,)


def test_a_lost_replica_is_not_replaced_while_another_runs(run_grid):
    assert len(run_grid("aaa", {"crash": "a-1", "at": 10}, tasks=1, copies=2).copy_events("started")) == 2


def test_replication_follows_the_time_between_crashes(run_grid):
    availability = {"availability": {"on": {"exponential": 125}, "off": {"exponential": 1}}, "outage": "crash"}
    result = run_grid(
        "a" * 6, duration=50, reliability=0.8, oracle=True, hosts={"a": availability | {"grouping": {"declare": {}}}}
    )
    assert {row["copies"] for row in result.tables["grouping_tasks"]} == {3}


def test_a_vote_takes_no_more_copies_than_it_needs(run_grid):
    result = run_grid("a" * 9, votes=3, duration=1000, hosts={"a": {"speed": {"uniform": ["0.7Gf", "1.4Gf"]}}})
    assert max(Counter(task for _, _, _, task in result.copy_events("started")).values()) == 3
    assert result.figures("reliability") == (1,)


def test_a_volunteer_that_errs_is_outvoted_and_loses_its_credibility(run_grid, declared):
    result = run_grid(
        "aaac", tasks=8, votes=3, hosts={"c": {"speed": "2Gf", "grouping": {"errors": 1, "declare": declared["a"]}}}
    )
    assert result.figures("accepted", "wrong_accepted") == (8, 0)
    rows = {row["host"]: (row["credibility"], row["wrong"] > 3) for row in result.tables["grouping_volunteers"]}
    assert rows == {"a-0": (1, False), "a-1": (1, False), "a-2": (1, False), "c-0": (0, True)}
    assert max(Counter((host, task) for _, host, _, task in result.copy_events("started")).values()) == 1


@pytest.mark.parametrize(("collude", "outcome"), [(True, (1, 1, 0)), (False, (0, 0, 1))])
def test_wrong_results_win_if_they_agree_and_leave_a_task_undecided_if_not(run_grid, collude, outcome):
    result = run_grid("a" * 5, tasks=1, votes=3, max_votes=5, errors=1, collude=collude)
    assert result.figures("accepted", "wrong_accepted", "undecided") == outcome
    assert len(result.copy_events("started")) == (3 if collude else 5)
    assert result.figures("useful_flop", "lost_flop", "redundant_flop") == (0, 100e9, 200e9 if collude else 400e9)
    assert ("grouping.makespan_s" in result.summary["null_reasons"]) == (not collude)


def test_a_task_is_undecided_once_every_volunteer_has_had_a_part_in_its_votes(run_grid):
    """A hunt found this: migration had used up the voters, and the task waited for ever."""
    faults = {"pause": "a-0", "at": 10, "for": 5}, {"crash": "a-2", "for": 5}, {"suspend": "a-0", "at": 15, "for": 10}
    result = run_grid("aaa", *faults, scheduler="eager", tasks=1, votes=3, errors=1, collude=False)
    assert result.figures("undecided", "open") == (1, 0)
    assert result.summary["end_s"] < 250


@pytest.mark.parametrize(("classes", "group_max"), [("aaa", 200), ("aaad", 200), ("aaaa", 1), ("aac", 200)])
def test_votes_that_never_agree_end_with_the_last_volunteer_that_may_vote(run_grid, classes, group_max):
    result = run_grid(classes, tasks=1, votes=3, errors=1, collude=False, group_max=group_max)
    assert result.figures("undecided", "open") == (1, 0)
    assert result.tables["grouping_tasks"][-1]["cast"] == len(classes.replace("d", ""))


def test_teams_that_are_full_of_tasks_which_they_cannot_decide_vote_on_each_others(run_grid):
    assert run_grid("aaa", tasks=8, votes=3, group_max=1, beat=5, duration=3000).figures("accepted") == (8,)


def test_votes_are_sized_by_trust_which_newcomers_lack(run_grid):
    known = run_grid("a" * 7, tasks=1, correctness=True, errors=0.1, oracle=True, max_votes=7)
    new = run_grid("a" * 7, tasks=1, correctness=True, errors=0.1, max_votes=7)
    assert [result.tables["grouping_tasks"][0]["votes"] for result in (known, new)] == [5, 7]
    assert "votes were too few" in new.summary["warnings"][-1]


def test_voting_errs_as_often_as_the_formula_says(run_grid):
    result = run_grid("a" * 9, tasks=2000, votes=3, errors=0.2, duration="10d", beat=500, regroup="1d")
    accepted, wrong = result.figures("accepted", "wrong_accepted")
    assert wrong / accepted == pytest.approx(0.104, abs=3 * (0.104 * 0.896 / 2000) ** 0.5)


def test_a_volunteer_that_always_crashes_before_its_first_beat_gets_the_most_copies():
    """A hunt found this: its measured time up is 0."""
    faults = [{"crash": "v-0", "at": "0.1ms", "every": "2ms", "for": "1ms", "times": 5}]
    section = {"server": "server", "volunteers": "v", "reliability": 0.9, "tasks": 1, "task": "2s"}
    hosts = {"server": {"latency": "20ms"}, "v": {}}
    result = gridloom.run({"duration": "1min", "hosts": hosts, "grouping": section, "faults": faults})
    assert result.tables["grouping_tasks"][0]["copies"] == 5
