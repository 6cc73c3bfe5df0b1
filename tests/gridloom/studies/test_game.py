import json
import re
from pathlib import Path

import pytest
import tomli_w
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


def test_unequal_players_with_two_keys_along_a_varied_key():
    # A share of d against s gets d / (d + s) of each host, whatever the tasks' length.
    Path("two.toml").write_text(tomli_w.dumps(small_grid({"a": {"task": "1h"}, "b": {"task": "1h"}}, "5d", buffer=0)))
    choices = "--players", "a, b", "--choose", "share=1,2", "--choose", "b.share=1,3", "--choose", "b.task=1h,0.5h"
    rest = "--vary", "hosts.volunteers.count=2,1", "--seeds", "2", "--braess", "--shapley", "--least-price"
    done = gridloom_command("game", "two.toml", *choices, *rest, "--jobs", "1", "--out", "out")
    assert "hosts.volunteers.count from 1 to 2 is no Braess step: the CE of a and b does not fall." in done.stdout
    summary = json.loads(Path("out/summary.json").read_text())
    for hosts, point in zip((2, 1), summary["points"], strict=True):
        assert (point["outcome"]["choices"]["a"], point["outcome"]["choices"]["b"]["share"]) == ({"share": 2}, 3)
        values = [own["value"] for own in point["shapley"]["projects"]]
        assert values == pytest.approx([0.4 * hosts, 0.6 * hosts], rel=0.03)
        assert point["least_prices"][0]["exists"] is False  # Nothing is wasted.
    page = gridloom.report("out").read_text(encoding="utf-8")
    assert all(words in page for words in ("is no Braess step", "What b gets by deviating", "Shapley value"))


def test_copies_and_a_table_for_each_give_one_result():
    scenario = small_grid(
        {"burst": {"copies": 2, "task": "1h", "batch": 9}, "steady": {"copies": 2, "task": "5h"}}, "4d"
    )
    scenario["hosts"]["volunteers"] = {"count": 8, "population": "calibrated"}
    plain = gridloom.run(scenario, set="boinc.projects.burst.slack=2").summary["boinc"]["projects"]
    game = gridloom.game(scenario, grid="2,3", set="tables=boinc_units")
    assert all((game.folder / own["run_folder"] / "boinc_units.csv").is_file() for own in game.tables["payoffs"])
    row = game.tables["strategies"][0]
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
        (duel(), {"grid": "2,3,"}, "a value is empty"),
        (duel(), {"start": 7}, "not on the grid"),
        (duel(), {"set": "boinc.warmup=1h", "grid": "2,3"}, "burst-0 has no work after the warm-up"),
        (duel(), {"start": "2,3"}, "Give one each for burst.slack"),
        (duel(), {"choose": "slack=2,3", "grid": "2,3"}, "--grid has values for slack too"),
        (duel(), {"choose": "copies=2,3"}, "cannot choose its copies"),
        (duel(), {"choose": "slakc=2,3"}, "Did you mean 'slack'"),
        (duel(), {"vary": "boinc.projects.burst.slack=2,3"}, "the players choose this key"),
        (duel(), {"braess": True}, "no step to test"),
        (duel(), {"priced": "wsate"}, "Did you mean 'waste'"),
        (duel(), {"price": "-1"}, "negative"),
        (duel(), {"choose": {"slack": range(1, 51), "share": range(1, 4)}, "search": "all"}, "22,500 profiles"),
        (duel(), {"choose": {"slack": range(1, 51), "share": range(1, 51)}}, "2,500 strategies"),
        ("boinc-game", {"choose": "steady.share=1,2"}, "steady does not play"),
        ("boinc-game", {"players": "burst,steady", "choose": "burst.slack=1,2"}, "steady has nothing to choose"),
        ("raap", {}, "there are none"),
    ],
)
def test_a_bad_game_is_refused(scenario, options, complaint):
    with pytest.raises(gridloom.InputError, match=re.escape(complaint)):
        gridloom.game(scenario, **options)
