"""The sections of the schedulers that a workload has not chosen are validated, and their hosts' errors still count."""

import re

import pytest

import gridloom

SCHEDULERS = ["boinc", "raap", "grouping", "eager", "discovery"]
SCENARIO = {
    "duration": "30d",
    "hosts": {"server": {}, "good": {"count": 3}, "bad": {}},
    "workload": {"server": "server", "workers": ["good", "bad"], "task": "1h", "tasks": 12},
}


def run(scheduler, changes):
    return gridloom.run(SCENARIO, set={"workload.scheduler": scheduler} | changes).summary


@pytest.mark.parametrize(
    ("scheduler", "key", "value", "complaint"),
    [
        ("eager", "boinc.polcy", "x", "Did you mean 'policy'"),
        ("eager", "boinc.projects.workload.quorum", 0, "from 1 to 100"),
        ("eager", "raap.beat", -5, ""),
        ("eager", "discovery.policy", "x", "is not known"),
        ("boinc", "grouping.votes", 4, "can tie"),
        ("raap", "hosts.bad.boinc.eror_rate", 1, "Did you mean 'error_rate'"),
        ("boinc", "hosts.bad.raap.prices", -1, ""),
        ("discovery", "hosts.bad.grouping.errors", 7, ""),
        ("eager", "boinc.cheat_rate", 0.1, "only BOINC models this, so eager would ignore it. Use error_rate"),
        ("raap", "hosts.bad.boinc.loss_rate", 0.1, "only BOINC models this"),
        ("discovery", "boinc.projects.workload.threads", 2, "only BOINC models this"),
        ("grouping", "boinc.projects.workload.memory", "1GB", "only BOINC models this"),
    ],
)
def test_a_key_that_is_wrong_or_would_be_ignored_is_refused(scheduler, key, value, complaint):
    with pytest.raises(gridloom.InputError, match=f"{re.escape(key)}: .*{re.escape(complaint)}"):
        run(scheduler, {key: value})


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_one_file_holds_settings_for_all(scheduler):
    own = {"boinc.slice": "2h", "raap.streak": 2, "grouping.alpha_high": 0.9, "discovery.timeout": 6}
    summary = run(scheduler, own | {"hosts.bad.raap.prices": 2, "boinc.cheat_rate": 0})
    assert (summary["workload"]["tasks_done"], summary["workload"]["tasks_wrong"]) == (12, 0)
    assert len({"boinc", "raap", "grouping", "discovery"} & set(summary)) == 1


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("key", ["boinc.error_rate", "grouping.errors"])
def test_a_hosts_errors_reach_every_scheduler(scheduler, key):
    # Four equal hosts take three tasks each.
    for changes, wrong in (({f"hosts.bad.{key}": 1}, 3), ({key: 1, f"hosts.bad.{key}": 0}, 9)):
        summary = run(scheduler, changes)
        found = summary["workload"]
        assert (found["tasks_wrong"], found["waste"]) == (wrong, pytest.approx(wrong / 12))
        assert scheduler == "boinc" or summary["warnings"] == []


@pytest.mark.parametrize("scheduler", ["raap", "discovery"])
def test_results_that_nothing_checks_are_wrong_at_the_hosts_rate(scheduler):
    found = run(scheduler, {"boinc.error_rate": 0.25, "workload.tasks": 120})["workload"]
    assert found["tasks_wrong"] == pytest.approx(30, abs=3 * (120 * 0.25 * 0.75) ** 0.5)


@pytest.mark.parametrize(("collude", "wrong", "failed"), [({}, 0, 12), ({"boinc.collude": True}, 12, 0)])
def test_whether_wrong_results_agree_comes_with_the_rate(collude, wrong, failed):
    found = run("eager", {"boinc.error_rate": 1, "grouping.votes": 3, "grouping.max_votes": 3} | collude)["workload"]
    assert (found["tasks_wrong"], found["tasks_failed"]) == (wrong, failed)


def test_two_sections_must_give_a_host_the_same_rate():
    with pytest.raises(gridloom.InputError, match=r"boinc\.error_rate is 0\.1 for bad-0, but grouping\.errors is 0\.5"):
        run("raap", {"boinc.error_rate": 0.1, "grouping.errors": 0.1, "hosts.bad.grouping.errors": 0.5})
    (warning,) = run("eager", {"boinc.error_rate": 0.1, "grouping.errors": 0.1})["warnings"]
    assert "boinc.collude and grouping.collude differ" in warning


def test_made_up_results_are_waste():
    found = run("boinc", {"boinc.cheat_rate": 1})["workload"]
    assert (found["tasks_wrong"], found["useful_flop"], found["waste"]) == (12, 0, 1)
