"""A volunteer with nothing to report sends fewer heartbeats."""

import pytest

pytestmark = pytest.mark.quick


def sent(result, kind="Beat"):
    return sum(row["count"] for row in result.tables["messages"] if row["type"] == kind)


@pytest.mark.parametrize(("dead", "idle_beats"), [(3, 120), (8, 30), (20, 12)])
def test_an_idle_volunteer_sends_two_beats_in_each_timeout(run_grid, dead, idle_beats):
    early, late = (run_grid("aa", duration=end, tasks=1, task="1h", dead=dead, scheduler="eager") for end in (30, 150))
    assert sent(late) - sent(early) == 120 + idle_beats
    assert sent(late, "Register") == sent(early, "Register")


def test_an_idle_volunteer_that_gets_no_answer_sends_every_beat(run_grid):
    crash = {"crash": "server-0", "at": 20}
    early, late = (run_grid("aa", crash, duration=end, tasks=1, task="1h", scheduler="eager") for end in (30, 120))
    assert sent(late) - sent(early) == 2 * 90


def test_an_idle_volunteer_takes_a_migrated_copy_at_once(run_grid):
    result = run_grid("ab", {"pause": "a-0", "at": 50}, tasks=1, test="off", scheduler="eager")
    assert result.copy_events("resumed") == [(50, "b-0", "resumed", 0)]


def test_an_idle_volunteer_that_has_crashed_is_offered_nothing_after_the_timeout(run_grid):
    faults = {"crash": "b-0", "at": 41.9}, {"pause": "a-0", "at": 51}
    result = run_grid("abc", *faults, tasks=1, scheduler="eager")
    assert result.copy_events("resumed") == [(51, "c-0", "resumed", 0)]
