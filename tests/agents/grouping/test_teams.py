"""Whole runs of a few volunteers, against times worked out by hand. A task takes 100 s, and messages none."""

import re
import runpy
from collections import Counter
from pathlib import Path

import pytest

import gridloom
from gridloom.agents.grouping.server import task_table

CAMPAIGN = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "campaign.py"))
DECLARED = {
    "a": {"up": 99, "recovery": 1, "window": 1000},
    "b": {"up": 99, "recovery": 1, "window": 50},
    "c": {"up": 7, "recovery": 3, "window": 1000},
    "d": {"up": 7, "recovery": 3, "window": 50},
}


def team(volunteers, *faults, duration=2000, hosts=None, **grouping):
    """`volunteers` spells their declared classes: "aab" makes a-0, a-1 and b-0."""
    groups = {
        name: {"count": count, "grouping": {"declare": DECLARED[name]}} for name, count in Counter(volunteers).items()
    }
    for name, more in (hosts or {}).items():
        groups[name] |= more | {"grouping": groups[name]["grouping"] | more.get("grouping", {})}
    section = {"server": "server", "volunteers": list(groups), "task": "100s", "migration_cost": "5s", "test": "10s"}
    scenario = {"duration": duration, "hosts": {"server": {}, **groups}, "faults": list(faults)}
    return gridloom.run(scenario | {"grouping": section | grouping}, encode=True)


def story(result, *kinds):
    rows = [row for row in result.tables["grouping_copies"] if not kinds or row["event"] in kinds]
    return [(round(row["time_s"]), row["agent"].partition("@")[2], row["event"], row["task"]) for row in rows]


def deputies(result):
    return [
        (round(row["time_s"]), row["team"], row["deputy"].partition("@")[2])
        for row in result.tables["grouping_deputies"]
    ]


def figures(result, *keys):
    return tuple(result.summary["grouping"][key] for key in keys)


def test_only_a_and_c_get_real_work_and_the_others_get_tests():
    result = team("abcd", tasks=4)
    assert Counter(host for _, host, _, _ in story(result, "finished")) == {"a-0": 2, "c-0": 2}
    rows = {row["host"]: row for row in result.tables["grouping_volunteers"]}
    assert [(row["class"], row["team"]) for row in rows.values()] == [("A", 0), ("B", 1), ("C", 1), ("D", 0)]
    assert [row["correct"] > 15 for row in rows.values()] == [False, True, False, True]
    assert deputies(result) == [(0, 0, "a-0"), (0, 1, "c-0")]
    assert figures(result, "accepted", "useful_flop", "lost_flop", "redundant_flop") == (4, 400e9, 0, 0)
    assert 200 < result.summary["grouping"]["makespan_s"] == result.summary["end_s"] < 202


@pytest.mark.parametrize(("pairing", "teams"), [("AB-CD", [0, 0, 1, 1]), ("AC-BD", [0, 1, 0, 1])])
def test_the_rejected_pairings(pairing, teams):
    result = team("abcd", tasks=2, pairing=pairing)
    assert [row["team"] for row in result.tables["grouping_volunteers"]] == teams
    assert figures(result, "accepted") == (2,)


def test_scarce_tasks_are_kept_for_the_first_group_and_go_to_its_best():
    habits = {"c": DECLARED["c"], "good": DECLARED["a"] | {"up": 50}, "best": DECLARED["a"]}
    hosts = {"server": {}} | {name: {"grouping": {"declare": habit}} for name, habit in habits.items()}
    workload = {"scheduler": "grouping", "server": "server", "workers": list(habits), "task": "100s"}
    result = gridloom.run(
        {
            "duration": 900,
            "hosts": hosts,
            "workload": workload | {"at": 50, "tasks": [1, 2, 3], "jobs": 3, "every": 200},
        }
    )
    assert [host for _, host, _, _ in story(result, "started")][:3] == ["best-0", "best-0", "good-0"]
    assert {host for time, host, _, _ in story(result, "started") if time == 450} == {"best-0", "good-0", "c-0"}


def test_a_departure_migrates_the_copy_to_the_other_groups_b_at_a_cost():
    result = team("aaabc", {"pause": "a-2", "at": 60}, tasks=4)
    (_, _, _, task), resumed = story(result, "handed_over", "resumed")
    assert resumed == (60, "b-0", "resumed", task)
    assert story(result, "finished")[-1] == (105, "b-0", "finished", task)
    assert figures(result, "migrations", "lost_flop") == (1, pytest.approx(5e9))


def test_a_copy_lent_to_a_deputy_that_has_gone_keeps_its_progress():
    result = team("aabc", {"pause": "a-1", "at": 60}, tasks=3)
    assert deputies(result)[1:] == [(0, 1, "a-1"), (60, 1, "c-0")]
    assert story(result, "resumed") == [(68, "b-0", "resumed", 1)]


def test_without_migration_it_starts_again_and_with_checkpoints_it_waits():
    fault = {"pause": "a-1", "at": 60, "for": 30}
    restarted = team("aa", fault, tasks=2, migration=False)
    assert story(restarted, "finished")[-1][:2] == (190, "a-1")
    assert figures(restarted, "reliability", "lost_flop") == (0.5, pytest.approx(60e9, rel=0.02))
    kept = team("aa", fault, tasks=2, migration=False, checkpoints=True)
    assert (story(kept, "finished")[-1][:2], *figures(kept, "lost_flop")) == ((130, "a-1"), 0)


def test_a_departing_deputy_hands_its_own_copy_on_through_the_server():
    result = team("aa", {"pause": "a-0", "at": 60}, tasks=1)
    assert deputies(result) == [(0, 0, "a-0"), (60, 0, "a-1")]
    assert story(result)[1:] == [(60, "a-0", "handed_over", 0), (60, "a-1", "resumed", 0), (105, "a-1", "finished", 0)]
    assert figures(result, "resignations", "takeovers") == (1, 0)


def test_a_lone_volunteer_gets_its_progress_back():
    result = team("a", {"pause": "a-0", "at": 60, "for": 100}, tasks=1)
    assert story(result, "finished") == [(205, "a-0", "finished", 0)]


def test_a_successor_adopts_running_copies_and_restarts_only_the_lost_one():
    result = team("aaaa", {"crash": "a-0", "at": 30}, tasks=3)
    (_, (appointed_s, _, successor)) = deputies(result)
    assert (successor, 38 <= appointed_s <= 39) == ("a-1", True)
    assert [(host, round((time - appointed_s) / 4)) for time, host, _, _ in story(result, "started")[3:]] == [
        ("a-3", 2)
    ]
    assert figures(result, "takeovers", "redundant_flop") == (1, 0)


def test_with_no_a_or_c_the_server_schedules_and_anyone_works():
    result = team("bd", tasks=2)
    assert {deputy for _, _, deputy in deputies(result)} == {"server-0"}
    assert figures(result, "accepted") == (2,)


def test_sites_and_large_groups_have_deputies_of_their_own():
    result = team("aaac", tasks=4, group_max=2, hosts={"c": {"grouping": {"site": "office"}}})
    assert sorted(deputy for _, _, deputy in deputies(result)) == ["a-0", "a-1", "c-0"]
    assert result.summary["end_s"] < 102


def test_results_wait_for_a_crashed_server():
    result = team("aa", {"crash": "server-0", "at": 50, "for": 100}, tasks=2)
    assert len(story(result, "started")) == 2
    assert 150 <= result.summary["end_s"] < 153


def test_a_paused_copy_stays_and_past_the_limit_gets_a_spare():
    fault = {"suspend": "a-0", "at": 10, "for": 500}
    assert story(team("aa", fault, tasks=1), "finished") == [(600, "a-0", "finished", 0)]
    spared = team("aa", fault, tasks=1, pause_limit=40)
    assert story(spared, "finished") == [(150, "a-1", "finished", 0)]


def test_the_first_replica_wins_and_the_others_are_cancelled():
    result = team("aaa", tasks=2, copies=3, hosts={"a": {"speed": ["1Gf", "2Gf", "1Gf"]}})
    assert [event[:3] for event in story(result, "finished", "cancelled")[:3]] == [
        *((50, "a-1", "finished"), (50, "a-0", "cancelled"), (50, "a-2", "cancelled"))
    ]
    assert figures(result, "copies_per_task") == (3,)


def test_a_lost_replica_is_not_replaced_while_another_runs():
    assert len(story(team("aaa", {"crash": "a-1", "at": 10}, tasks=1, copies=2), "started")) == 2


def test_replication_follows_the_time_between_crashes():
    habit = {"availability": {"on": {"exponential": 125}, "off": {"exponential": 1}}, "outage": "crash"}
    result = team(
        "a" * 6, duration=50, reliability=0.8, oracle=True, hosts={"a": habit | {"grouping": {"declare": {}}}}
    )
    assert {row["copies"] for row in result.tables["grouping_tasks"]} == {3}


def test_a_vote_takes_no_more_copies_than_it_needs():
    result = team("a" * 9, votes=3, duration=1000, hosts={"a": {"speed": {"uniform": ["0.7Gf", "1.4Gf"]}}})
    assert max(Counter(task for _, _, _, task in story(result, "started")).values()) == 3
    assert figures(result, "reliability") == (1,)


def test_groups_too_small_to_vote_alone_vote_together_and_hoard_nothing():
    accepted, still_open = figures(team("aac", votes=3, duration=3000), "accepted", "open")
    assert (accepted > 20, still_open <= 6) == (True, True)
    assert figures(team("aaac", votes=3, tasks=6, hosts={"c": {"grouping": {"site": "far"}}}), "accepted") == (6,)


def test_volunteers_that_leave_with_their_deputy_keep_their_progress():
    result = team("aaa", {"pause": "a-*", "at": 60, "for": 100}, tasks=3)
    assert figures(result, "migrations", "lost_flop") == (3, pytest.approx(15e9))


def test_a_copy_offered_to_a_crashed_volunteer_keeps_its_progress():
    result = team("aaa", {"pause": "a-0", "at": 90}, {"crash": "a-1", "at": 88}, tasks=1, scheduler="eager")
    assert figures(result, "reliability", "lost_flop") == (1, pytest.approx(5e9))


def test_work_that_a_team_has_nobody_for_goes_to_one_with_idle_volunteers():
    result = team("aaaa", {"pause": "a-0", "at": 10}, tasks=3, group_max=2)
    ((time, host, _, _),) = story(result, "resumed")
    assert (time <= 13, host) == (True, "a-3")


def test_a_restart_is_counted_whoever_is_deputy_by_the_end():
    faults = {"crash": "a-1", "at": 20, "for": 2}, {"pause": "a-0", "at": 60}
    assert figures(team("aaaa", *faults, tasks=2), "reliability") == (0.5,)


def test_a_result_that_waits_for_the_server_at_the_end_is_unfinished_work():
    result = team("a", {"pause": "server-0", "at": 50}, duration=150)
    assert figures(result, "accepted", "redundant_flop", "open_flop") == (0, 0, 100e9)


def test_a_replica_that_the_end_cuts_short_is_redundant():
    result = team("aa", tasks=1, copies=2, hosts={"a": {"speed": ["1Gf", "0.9Gf"]}})
    assert figures(result, "redundant_flop", "open_flop") == (pytest.approx(90e9, rel=0.02), 0)


def test_a_liar_is_outvoted_and_loses_its_credibility():
    result = team(
        "aaac", tasks=8, votes=3, hosts={"c": {"speed": "2Gf", "grouping": {"errors": 1, "declare": DECLARED["a"]}}}
    )
    assert figures(result, "accepted", "wrong_accepted") == (8, 0)
    rows = {row["host"]: (row["credibility"], row["wrong"] > 3) for row in result.tables["grouping_volunteers"]}
    assert rows == {"a-0": (1, False), "a-1": (1, False), "a-2": (1, False), "c-0": (0, True)}
    assert max(Counter((host, task) for _, host, _, task in story(result, "started")).values()) == 1


@pytest.mark.parametrize(("collude", "outcome"), [(True, (1, 1, 0)), (False, (0, 0, 1))])
def test_liars_win_if_they_agree_and_leave_a_task_undecided_if_not(collude, outcome):
    result = team("a" * 5, tasks=1, votes=3, max_votes=5, errors=1, collude=collude)
    assert figures(result, "accepted", "wrong_accepted", "undecided") == outcome
    assert len(story(result, "started")) == (3 if collude else 5)
    assert figures(result, "useful_flop", "lost_flop", "redundant_flop") == (0, 100e9, 200e9 if collude else 400e9)
    assert ("grouping.makespan_s" in result.summary["null_reasons"]) == (not collude)


def test_votes_are_sized_by_trust_which_newcomers_lack():
    known = team("a" * 7, tasks=1, correctness=True, errors=0.1, oracle=True, max_votes=7)
    new = team("a" * 7, tasks=1, correctness=True, errors=0.1, max_votes=7)
    assert [result.tables["grouping_tasks"][0]["votes"] for result in (known, new)] == [5, 7]
    assert "votes were too few" in new.summary["warnings"][-1]


def test_voting_errs_as_often_as_the_formula_says():
    result = team("a" * 9, tasks=2000, votes=3, errors=0.2, duration="10d", beat=500, regroup="1d")
    accepted, wrong = figures(result, "accepted", "wrong_accepted")
    assert wrong / accepted == pytest.approx(0.104, abs=3 * (0.104 * 0.896 / 2000) ** 0.5)


def test_measures_overrule_a_false_declaration():
    short = {"availability": {"on": 20, "off": 5}}
    result = team("ac", duration=400, regroup=100, hosts={"c": short})
    assert [row["class"] for row in result.tables["grouping_volunteers"]] == ["A", "D"]


def test_eager_serves_everyone_in_order_of_arrival_and_may_duplicate_the_last():
    late = {"crash": "a-0", "for": 3}
    assert [host for _, host, _, _ in story(team("adb", late, scheduler="eager", tasks=2), "started")] == ["d-0", "b-0"]
    slow = {"d": {"speed": "0.1Gf"}}
    ends = [
        team("ad", scheduler="eager", tasks=2, duplicate_last=on, hosts=slow).summary["end_s"] for on in (False, True)
    ]
    assert ends == pytest.approx([1000, 200], abs=1)


def test_the_gain_on_a_small_mix_comes_from_migration_and_not_from_grouping():
    def accepted(scheduler, migration):
        section = {"server": "server", "volunteers": "v", "oracle": True, "beat": 20}
        hosts = {"server": {}, "v": {"count": 40, "population": "mix-3"}}
        scenario = {
            "duration": "8h",
            "hosts": hosts,
            "grouping": section | {"scheduler": scheduler, "migration": migration},
        }
        return gridloom.run(scenario).summary["grouping"]["accepted"]

    eager, migrating = accepted("eager", False), accepted("group", True)
    assert accepted("group", False) == pytest.approx(eager, rel=0.03)
    assert 1.03 * eager < migrating < 1.22 * eager
    assert migrating < 0.9 * accepted("eager", True)


@pytest.mark.parametrize("seed", range(1, 25))
def test_the_fault_campaign(seed, tmp_path):
    problem = CAMPAIGN["try_seed"]("grouping", seed, tmp_path, Counter())
    assert not problem, problem


def test_a_group_overrides_a_key_however_the_section_spells_it():
    result = team("a", hosts={"a": {"grouping": {"errors": 0}}}, tasks=1, Errors=1)
    assert figures(result, "accepted", "wrong_accepted") == (1, 0)


def test_a_server_that_forgets_what_it_accepted_fails_the_run(monkeypatch):
    monkeypatch.setattr(task_table.Loans, "close", lambda self, task, accepted: None)
    with pytest.raises(gridloom.RunFailed, match=r"task . was accepted twice"):
        team("aa", {"duplicate": 1}, tasks=2, duration=110)
    with pytest.raises(gridloom.RunFailed, match="of 1 tasks, the server has 0 accepted"):
        team("a", tasks=1, duration=110)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"votes": 4}, "4 votes can tie"),
        ({"votes": 3}, "fewer volunteers than votes"),
        ({"reliability": 1}, "above 0 and below 1"),
        ({"copies": 2, "reliability": 0.9}, "Keep one"),
        ({"copies": 6}, "grouping.copies: it is above max_copies"),
        ({"lease": 9}, "Make lease shorter than dead"),
        ({"pairing": "AD-BC"}, "Did you mean 'AD-CB'"),
        ({"task": 16}, "has no unit"),
    ],
)
def test_a_bad_setting_is_refused(keys, complaint):
    with pytest.raises(gridloom.InputError, match=re.escape(complaint)):
        team("a", **keys)
