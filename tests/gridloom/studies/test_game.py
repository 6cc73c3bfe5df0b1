import re

import pytest
from grids import small_grid
from shell import gridloom_command

import gridloom


def duel(**more):
    return small_grid({"burst": {"copies": 2, "task": "1h", "batch": 1} | more}, "3h")


def test_a_game_of_real_runs_whose_answer_is_known():
    # Two projects divide one host by their shares, so d against s gets d / (d + s) of it.
    result = gridloom.game(
        small_grid({"p": {"copies": 2, "task": "1h"}}, "25d"), players="p", key="share", grid=[1, 2, 3]
    )
    for row in result.tables["profiles"]:
        assert row["first_ce"] == pytest.approx(row["first"] / (row["first"] + row["others"]), abs=0.005)
    strategies = [(row["best_response"], row["gain"]) for row in result.tables["strategies"]]
    assert strategies == [(3, pytest.approx(gain, abs=0.015)) for gain in (0.5, 0.2, 0)]
    (found,) = result.summary["equilibria"]
    assert (found["strategy"], found["on_edge"]) == (3, True)
    assert found["players_inefficiency"] == pytest.approx(0, abs=0.005)
    assert result.summary["path"] == [1, 3]
    assert "on the edge of the grid" in result.summary["warnings"][0]


def test_copies_and_a_table_for_each_give_one_result():
    scenario = small_grid(
        {"burst": {"copies": 2, "task": "1h", "batch": 9}, "steady": {"copies": 2, "task": "5h"}}, "4d"
    )
    scenario["hosts"]["volunteers"] = {"count": 8, "population": "calibrated"}
    plain = gridloom.run(scenario, set="boinc.projects.burst.slack=2").summary["boinc"]["projects"]
    row = gridloom.game(scenario, grid="2,3").tables["strategies"][0]
    expected = [plain[name]["cluster_equivalence"] for name in ("burst", "steady")]
    assert [row["players_ce"], row["bystanders_ce"]] == pytest.approx(expected, rel=1e-12)


def test_the_command_prints_the_findings():
    small = ["--set", "hosts.volunteers.count=6", "--set", "duration=2d", "--set", "boinc.projects.burst.batch=5"]
    done = gridloom_command("game", "boinc-game", "--grid", "1.2,3", *small)
    assert done.returncode == 0
    assert re.search(r"The best consensus is (1.2|3)\.", done.stdout)


@pytest.mark.parametrize(
    ("scenario", "options", "complaint"),
    [
        (duel(copies=1), {}, "two players or more"),
        (duel(), {"players": "brust"}, "Did you mean 'burst'"),
        (duel(), {"key": "share"}, "no default for share"),
        (duel(), {"grid": "1,1"}, "there twice"),
        (duel(), {"grid": "-1,2"}, "slack: -1 is negative"),
        (duel(), {"start": 7}, "not on the grid"),
        (duel(), {"set": "boinc.warmup=1h", "grid": "2,3"}, "burst-0 has no work after the warm-up"),
        ("raap", {}, "there are none"),
    ],
)
def test_a_bad_game_is_refused(scenario, options, complaint):
    with pytest.raises(gridloom.InputError, match=re.escape(complaint)):
        gridloom.game(scenario, **options)
