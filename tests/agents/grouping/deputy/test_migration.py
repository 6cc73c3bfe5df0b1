"""What becomes of a copy when its volunteer's window ends."""

import pytest

pytestmark = pytest.mark.quick


def test_a_departure_migrates_the_copy_to_the_other_groups_b_at_a_cost(run_grid):
    result = run_grid("aaabc", {"pause": "a-2", "at": 60}, tasks=4)
    (_, _, _, task), resumed = result.copy_events("handed_over", "resumed")
    assert resumed == (60, "b-0", "resumed", task)
    assert result.copy_events("finished")[-1] == (105, "b-0", "finished", task)
    assert result.figures("migrations", "lost_flop") == (1, pytest.approx(5e9))


def test_a_copy_lent_to_a_deputy_that_has_gone_keeps_its_progress(run_grid):
    result = run_grid("aabc", {"pause": "a-1", "at": 60}, tasks=3)
    assert result.deputies()[1:] == [(0, 1, "a-1"), (60, 1, "c-0")]
    assert result.copy_events("resumed") == [(68, "b-0", "resumed", 1)]


def test_without_migration_it_starts_again_and_with_checkpoints_it_waits(run_grid):
    fault = {"pause": "a-1", "at": 60, "for": 30}
    restarted = run_grid("aa", fault, tasks=2, migration=False)
    assert restarted.copy_events("finished")[-1][:2] == (190, "a-1")
    assert restarted.figures("reliability", "lost_flop") == (0.5, pytest.approx(60e9, rel=0.02))
    kept = run_grid("aa", fault, tasks=2, migration=False, checkpoints=True)
    assert (kept.copy_events("finished")[-1][:2], *kept.figures("lost_flop")) == ((130, "a-1"), 0)


def test_a_departing_deputy_hands_its_own_copy_on_through_the_server(run_grid):
    result = run_grid("aa", {"pause": "a-0", "at": 60}, tasks=1)
    assert result.deputies() == [(0, 0, "a-0"), (60, 0, "a-1")]
    assert result.copy_events()[1:] == [
        (60, "a-0", "handed_over", 0),
        (60, "a-1", "resumed", 0),
        (105, "a-1", "finished", 0),
    ]
    assert result.figures("resignations", "takeovers") == (1, 0)


def test_a_lone_volunteer_gets_its_progress_back(run_grid):
    result = run_grid("a", {"pause": "a-0", "at": 60, "for": 100}, tasks=1)
    assert result.copy_events("finished") == [(205, "a-0", "finished", 0)]


def test_volunteers_that_leave_with_their_deputy_keep_their_progress(run_grid):
    result = run_grid("aaa", {"pause": "a-*", "at": 60, "for": 100}, tasks=3)
    assert result.figures("migrations", "lost_flop") == (3, pytest.approx(15e9))


def test_a_copy_offered_to_a_crashed_volunteer_keeps_its_progress(run_grid):
    result = run_grid("aaa", {"pause": "a-0", "at": 90}, {"crash": "a-1", "at": 88}, tasks=1, scheduler="eager")
    assert result.figures("reliability", "lost_flop") == (1, pytest.approx(5e9))
