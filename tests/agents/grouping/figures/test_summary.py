"""Where the computing went, and the figures of a run that ends with open tasks. A task takes 100 s."""

import pytest

import gridloom
from gridloom.agents.grouping.figures.accounting import Accounting
from gridloom.agents.grouping.server.task_table import TaskTable
from gridloom.agents.grouping.volunteer.executor import Executor
from gridloom.protocol.figures.means import Violations

pytestmark = pytest.mark.quick

KINDS = ("useful", "lost", "redundant", "test", "open")


def run(volunteers, duration, *faults, **grouping):
    section = {"server": "s", "volunteers": "v", "task": "100s", "migration_cost": "5s", "scheduler": "eager"}
    hosts = {"s": {}, "v": {"count": volunteers}}
    return gridloom.run({"duration": duration, "hosts": hosts, "faults": list(faults), "grouping": section | grouping})


def seconds(result):
    return [result.summary["grouping"][f"{kind}_flop"] / 1e9 for kind in KINDS]


@pytest.mark.parametrize("seed", range(690, 696))
def test_the_kinds_of_work_add_up_when_copies_move_over_a_slow_link(seed):
    hosts = {
        "s": {"bandwidth": "1Mbps"},
        "a": {"count": 8, "availability": {"on": {"uniform": [384, 3840]}, "off": {"uniform": [576, 5760]}}},
        "b": {"count": 8, "stays": {"weibull": {"scale": 11520, "shape": 1}}},
    }
    section = {"server": "s", "volunteers": ["a", "b"], "beat": 120, "input": "50MB"}
    result = gridloom.run({"seed": seed, "duration": 19200, "hosts": hosts, "grouping": section})
    fractions = [result.summary["grouping"][f"{kind}_fraction"] for kind in KINDS]
    assert (sum(fractions), min(fractions) >= 0) == (pytest.approx(1), True)
    assert sum(seconds(result)) == pytest.approx(sum(row["busy_core_s"] for row in result.tables["hosts"]))


@pytest.mark.parametrize("scheduler", ["group", "eager"])
def test_progress_that_waits_for_a_volunteer_counts_once(scheduler):
    result = run(2, 80, {"pause": "v-1", "at": 60}, tasks=2, scheduler=scheduler)
    assert seconds(result) == pytest.approx([0, 5, 0, 0, 80 + 55], abs=1)


def test_progress_that_is_offered_to_a_crashed_volunteer_is_not_lost():
    result = run(3, 92, {"pause": "v-0", "at": 90}, {"crash": "v-1", "at": 88}, tasks=1)
    assert seconds(result) == pytest.approx([0, 5, 0, 0, 85], abs=1)


@pytest.mark.parametrize(("fate", "lost", "redundant"), [("cancelled", 5, 30), ("abandoned", 35, 0)])
def test_progress_that_two_volunteers_resume_was_computed_once(fate, lost, redundant):
    accounting = Accounting(Violations())
    for volunteer, took, event, done, kept in (
        ("b", 40, "finished", 100, 0),
        ("c", 40, fate, 70, 0),
        ("a", 0, "handed_over", 45, 40),
    ):
        accounting.begin_copy(volunteer, 1, 0, 0, 100, took)
        accounting.end_copy(volunteer, event, 0, done, kept)
    accounting.end_task(100, correct=True)
    assert accounting.close((), 0) == {"useful": 100, "lost": lost, "redundant": redundant, "test": 0, "open": 0}


def test_a_crash_loses_the_progress_of_earlier_holders_too():
    result = run(3, 500, {"pause": "v-0", "at": 30}, {"crash": "v-1", "at": 50}, tasks=1)
    assert seconds(result) == pytest.approx([100, 50, 0, 0, 0], abs=1)


def test_computing_that_is_reported_twice_fails_the_run(monkeypatch):
    done_flop = Executor.done_flop
    monkeypatch.setattr(Executor, "done_flop", lambda self, copy: 2 * done_flop(self, copy))
    with pytest.raises(gridloom.RunFailed, match="the volunteers account for"):
        run(1, 50)


def test_an_unlimited_supply_is_measured_on_the_tasks_of_the_first_half():
    # The first task restarts at 60 s. The next are lent at 160, 260, 360 and 460 s.
    found = run(1, 500, {"crash": "v-0", "at": 50, "for": 10}).summary["grouping"]
    assert (found["cohort_tasks"], found["copies_per_task"], found["reliability"]) == (2, 1.5, 0.5)


def test_a_task_that_restarts_and_stays_open_is_not_left_out():
    summary = run(2, 150, {"crash": "v-0", "at": 50}).summary
    found = summary["grouping"]
    assert (found["accepted"], found["reliability"], found["copies_per_task"]) == (1, None, None)
    assert found["copies_per_task_at_least"] == 1.5
    assert "1 of the 2 tasks lent in its first half" in summary["null_reasons"]["grouping.reliability"]


def test_a_limited_number_of_tasks_is_measured_once_all_have_ended():
    summary = run(1, 250, tasks=4).summary
    found = summary["grouping"]
    assert (found["makespan_at_least_s"], found["copies_per_task_at_least"]) == (250, 1)
    assert set(summary["null_reasons"]) == {"grouping.makespan_s", "grouping.copies_per_task", "grouping.reliability"}
    assert (found["makespan_s"], found["copies_per_task"], found["reliability"]) == (None, None, None)


def test_a_restart_is_counted_whoever_is_deputy_by_the_end(run_grid):
    faults = {"crash": "a-1", "at": 20, "for": 2}, {"pause": "a-0", "at": 60}
    assert run_grid("aaaa", *faults, tasks=2).figures("reliability") == (0.5,)


def test_a_result_that_waits_for_the_server_at_the_end_is_unfinished_work(run_grid):
    result = run_grid("a", {"pause": "server-0", "at": 50}, duration=150)
    assert result.figures("accepted", "redundant_flop", "open_flop") == (0, 0, 100e9)


def test_a_replica_that_the_end_cuts_short_is_redundant(run_grid):
    result = run_grid("aa", tasks=1, copies=2, hosts={"a": {"speed": ["1Gf", "0.9Gf"]}})
    assert result.figures("redundant_flop", "open_flop") == (pytest.approx(90e9, rel=0.02), 0)


def test_a_server_that_forgets_what_it_accepted_fails_the_run(run_grid, monkeypatch):
    monkeypatch.setattr(TaskTable, "close", lambda self, task_id, accepted: None)
    with pytest.raises(gridloom.RunFailed, match=r"task . was accepted twice"):
        run_grid("aa", {"duplicate": 1}, tasks=2, duration=110)
    with pytest.raises(gridloom.RunFailed, match="of 1 tasks, the server has 0 accepted"):
        run_grid("a", tasks=1, duration=110)
