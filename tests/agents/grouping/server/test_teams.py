"""How the server forms teams, and which deputies it appoints."""

import pytest

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(("pairing", "teams"), [("AB-CD", [0, 0, 1, 1]), ("AC-BD", [0, 1, 0, 1])])
def test_the_rejected_pairings(run_grid, pairing, teams):
    result = run_grid("abcd", tasks=2, pairing=pairing)
    assert [row["team"] for row in result.tables["grouping_volunteers"]] == teams
    assert result.figures("accepted") == (2,)


def test_sites_and_large_groups_have_deputies_of_their_own(run_grid):
    result = run_grid("aaac", tasks=4, group_max=2, hosts={"c": {"grouping": {"site": "office"}}})
    assert sorted(deputy for _, _, deputy in result.deputies()) == ["a-0", "a-1", "c-0"]
    assert result.summary["end_s"] < 102


def test_with_no_a_or_c_the_server_schedules_and_anyone_works(run_grid):
    result = run_grid("bd", tasks=2)
    assert {deputy for _, _, deputy in result.deputies()} == {"server-0"}
    assert result.figures("accepted") == (2,)


def test_a_successor_adopts_running_copies_and_restarts_only_the_lost_one(run_grid):
    result = run_grid("aaaa", {"crash": "a-0", "at": 30}, tasks=3)
    (_, (appointed_s, _, successor)) = result.deputies()
    assert (successor, 38 <= appointed_s <= 39) == ("a-1", True)
    assert [(host, round((time - appointed_s) / 4)) for time, host, _, _ in result.copy_events("started")[3:]] == [
        ("a-3", 2)
    ]
    assert result.figures("takeovers", "redundant_flop") == (1, 0)


def test_results_wait_for_a_crashed_server(run_grid):
    result = run_grid("aa", {"crash": "server-0", "at": 50, "for": 100}, tasks=2)
    assert len(result.copy_events("started")) == 2
    assert 150 <= result.summary["end_s"] < 153
