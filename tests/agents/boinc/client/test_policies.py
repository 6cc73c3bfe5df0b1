"""The client policies and the round-robin simulation alone, against hand-worked values. Times are in hours here."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridloom.agents.boinc import ClientPolicy, DebtPolicy, Holdings
from gridloom.agents.boinc.client.debt.rr_sim import simulate_any_cores, simulate_one_core
from gridloom.agents.boinc.client.holdings import ProjectInfo
from gridloom.agents.boinc.messages import Assignment
from gridloom.agents.boinc.project_settings import Application, Version
from gridloom.agents.boinc.settings import NO_LIMIT

pytestmark = pytest.mark.quick

H = 3600.0
both_policies = pytest.mark.parametrize("kind", [ClientPolicy, DebtPolicy])


def client(kind, shares, *tasks, cores=1, draw=0.5, **first):
    """Each task is (project, hours of work, deadline). `first` describes the first project."""

    def project(k, threads=1, memory_bytes=0.0, max_running=NO_LIMIT):
        app = Application("app", (Version("cpu", threads),), memory_bytes, 0.0)
        return ProjectInfo(k, f"p{k}", shares[k], (app,), max_running)

    infos = tuple(project(k, **({} if k else first)) for k in range(len(shares)))
    holdings = Holdings(infos, 1e9, cores, (), 8e9, 1 * H, 2.4 * H, 12 * H, lambda: draw)
    projects = holdings.projects
    for k, (project, hours, deadline) in enumerate(tasks):
        holdings.add(projects[project], Assignment(k, k, hours * H * 1e9, deadline * H, 0, 0))
    policy = kind(holdings, {})
    policy.review(0.0)
    return policy, projects


def run(policy, project, hours):
    project.used_s = hours * H
    policy.charge(hours * H)
    project.used_s = 0.0
    policy.review(0.0)


def chosen(policy):
    return [task.number for task in policy.choose(0.0)]


def test_unequal_hosts_that_share_a_project_each_fit_its_tasks_to_themselves():
    info = ProjectInfo(0, "p", 1.0, (Application("app", (Version("cpu", 4),), 2e9, 0.0),), NO_LIMIT)
    found = []
    for cores, memory_bytes in (2, 8e9), (16, 8e9), (16, 5e9), (2, 8e9):
        holdings = Holdings((info,), 1e9, cores, (), memory_bytes, H, H, H, lambda: 0.5)
        (project,) = holdings.projects
        task = holdings.add(project, Assignment(1, 1, 8e9, H, 0, 0))
        found.append((task.threads, task.remaining_s, project.max_running, project.width))
    assert found == [(2, 4, 4, 2), (4, 2, 4, 16), (4, 2, 2, 8), (2, 4, 4, 2)]


def test_debts_after_two_hours():
    policy, projects = client(DebtPolicy, [0.5, 0.25, 0.25], (0, 9, 99), (1, 9, 99))
    run(policy, projects[0], 2)
    assert [p.long_debt_s for p in projects] == pytest.approx([-1 * H, 0.5 * H, 0.5 * H])
    assert [p.short_debt_s for p in projects] == pytest.approx([-2 / 3 * H, 2 / 3 * H, 0])
    assert chosen(policy) == [1]
    run(policy, projects[0], 200)
    assert [p.short_debt_s for p in projects] == [-24 * H, 24 * H, 0]


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0, 30)), max_size=30), st.integers(1, 4))
def test_long_term_debts_sum_to_zero(charges, cores):
    policy, projects = client(DebtPolicy, [0.7, 0.2, 0, 0.1], (0, 9, 99), (1, 9, 99), (2, 9, 99), cores=cores)
    for project, hours in charges:
        run(policy, projects[project], hours)
    assert sum(p.long_debt_s for p in projects) == pytest.approx(0, abs=1e-6)


def ends(policy):
    return [task.ends_in_s / H for task in policy.holdings.tasks]


def test_the_simulation_gives_an_emptied_projects_part_to_the_others():
    # At 2 : 1, project 0's first task ends at 3 h, and project 1's at 4.5 h. Project 0 then has 3 h left, alone.
    policy, _ = client(DebtPolicy, [2 / 3, 1 / 3], (0, 2, 99), (0, 4, 99), (1, 1.5, 99))
    assert ends(policy) == pytest.approx([3, 7.5, 4.5])


@both_policies
def test_the_simulation_on_three_cores(kind):
    # Project 1 can fill one core. Project 0 has two: its third task follows its first, and a core is free at 3 h.
    policy, _ = client(kind, [0.5, 0.5], (0, 2, 99), (0, 4, 99), (0, 1, 99), (1, 20, 99), cores=3)
    assert ends(policy) == pytest.approx([2, 4, 3, 20])
    assert policy.holdings.saturated_s == pytest.approx(3 * H)
    assert policy.holdings.shortfall_s == pytest.approx((11.4 + 10.4) * H)


@both_policies
def test_the_simulation_knows_of_threads_and_of_limits(kind):
    tasks = (0, 4, 99), (0, 4, 99), (0, 4, 99)
    assert ends(client(kind, [1], *tasks, cores=4, threads=2)[0]) == pytest.approx([2, 2, 4])
    assert ends(client(kind, [1], *tasks, cores=4, max_running=1)[0]) == pytest.approx([4, 8, 12])
    assert ends(client(kind, [1], *tasks, cores=4, memory_bytes=3e9)[0]) == pytest.approx([4, 4, 8])


TASKS = st.lists(st.tuples(st.integers(0, 2), st.floats(0.01, 50), st.just(99)), max_size=12)


@given(TASKS)
def test_on_one_core_the_stepped_simulation_equals_the_closed_form(tasks):
    policy, _ = client(DebtPolicy, [0.75, 0.25, 0], *tasks)
    holdings, found = policy.holdings, []
    for method in (simulate_one_core, simulate_any_cores):
        method(holdings)
        found.append([*ends(policy), holdings.saturated_s / H, holdings.shortfall_s / H])
    assert found[0] == pytest.approx(found[1], abs=1e-6)


@given(TASKS, st.integers(2, 6), st.sampled_from([(DebtPolicy, 2), (ClientPolicy, 1)]))
def test_the_simulation_neither_makes_nor_loses_work(tasks, cores, kind):
    policy, _ = client(kind[0], [0.5, 0.3, 0.2], *tasks, cores=cores, threads=kind[1])
    policy.holdings.extra_buffer_s = 997.6 * H
    policy.review(0.0)
    assert policy.holdings.shortfall_s / H == pytest.approx(1000 * cores - sum(task[1] for task in tasks))
    assert all(task.ends_in_s >= task.remaining_s - 1e-3 for task in policy.holdings.tasks)


@pytest.mark.parametrize(("deadline", "urgent"), [(11.1, False), (10.9, True)])
def test_an_urgent_task_runs_first_and_its_project_is_not_asked(deadline, urgent):
    # It would end at 9 h, which is 0.9 x (11 h - the slice).
    policy, projects = client(DebtPolicy, [0.1, 0.9], (1, 30, 999), (0, 0.9, deadline))
    policy.holdings.buffer_s = 20 * H
    assert chosen(policy) == [1 if urgent else 0]
    assert policy.fetch(0.0, projects) == (None if urgent else (projects[0], pytest.approx(1.1 * H)))


def test_fetch_goes_by_debt_plus_shortfall_and_spares_the_overworked_unless_idle():
    policy, projects = client(DebtPolicy, [0.5, 0.25, 0.25], (0, 1, 99))
    for project, hours in zip(projects, [1.0, 0.5, -1.5], strict=True):
        project.long_debt_s = hours * H
    assert policy.fetch(0.0, projects) == (projects[0], pytest.approx(0.2 * H))
    assert policy.fetch(0.0, projects[1:]) == (projects[1], pytest.approx(0.6 * H))
    assert policy.fetch(0.0, projects[2:]) is None
    policy.holdings.remove(projects[0].tasks[0])
    assert policy.fetch(0.0, projects[2:]) == (projects[2], pytest.approx(0.6 * H))


def test_recent_credit_has_a_half_life_of_ten_days_and_the_least_for_its_share_runs():
    policy, projects = client(ClientPolicy, [0.25, 0.75], (0, 900, 9999), (1, 900, 9999))
    run(policy, projects[0], 240)
    run(policy, projects[1], 240)
    assert [p.rec for p in projects] == pytest.approx([0.25e9, 0.5e9])
    assert chosen(policy) == [1]
    run(policy, projects[1], 240)
    assert [p.rec for p in projects] == pytest.approx([0.125e9, 0.75e9])
    assert chosen(policy) == [0]


@pytest.mark.parametrize(("deadline", "first"), [(33.5, 0), (33.3, 1)])
def test_under_rec_a_task_is_urgent_if_it_would_end_within_the_buffer_of_its_deadline(deadline, first):
    # The simulation runs the last project first, so the task of project 0 ends at 31 h.
    policy, projects = client(ClientPolicy, [0.5, 0.5], (1, 30, 999), (0, 1, deadline))
    projects[0].rec = 1.0
    assert (ends(policy), chosen(policy)) == ([30, 31], [first])


def test_as_many_of_a_projects_earliest_deadlines_are_urgent_as_it_has_predicted_misses():
    # They end at 2, 4 and 6 h. Only the last is within 2.4 h of its deadline, but the first is due sooner.
    policy, _ = client(ClientPolicy, [1], (0, 2, 7), (0, 2, 9), (0, 2, 8))
    assert [task.urgent for task in policy.holdings.tasks] == [True, False, False]


def test_the_simulation_slows_every_task_by_the_on_fraction():
    policy, projects = client(ClientPolicy, [1], (0, 1, 6), (0, 1, 6))
    assert not any(task.urgent for task in projects[0].tasks)
    policy.holdings.on_fraction = 0.5
    policy.review(0.0)
    assert (ends(policy), projects[0].tasks[0].urgent) == ([2, 4], True)
    assert policy.holdings.shortfall_s == pytest.approx((14.4 - 4) * 0.5 * H)


def test_a_call_that_is_made_anyway_tops_up_only_the_project_with_priority():
    policy, projects = client(ClientPolicy, [0.5, 0.5], (0, 10, 99))
    assert policy.fetch(0.0, projects) is None
    policy.holdings.topping_up = True
    assert policy.fetch(0.0, projects) == (projects[1], pytest.approx(4.4 * H))
    assert policy.fetch(0.0, projects[:1]) == (projects[0], pytest.approx(4.4 * H))


@pytest.mark.parametrize(("singles", "wide_runs"), [(7, True), (8, False)])
def test_a_multi_thread_task_goes_first_unless_others_with_priority_fill_the_cores_twice(singles, wide_runs):
    policy, projects = client(ClientPolicy, [0.5, 0.5], (0, 9, 999), *[(1, 9, 999)] * singles, cores=4, threads=2)
    projects[0].rec = 1e9
    policy.review(0.0)
    assert chosen(policy) == ([0, 1, 2] if wide_runs else [1, 2, 3, 4])


def test_rec_fetches_only_below_the_buffer_and_then_fills_both():
    policy, projects = client(ClientPolicy, [0.5, 0.5], (0, 2.5, 99))
    assert policy.fetch(0.0, projects) is None
    policy, projects = client(ClientPolicy, [0.5, 0.5], (0, 1.44, 99))
    assert policy.fetch(0.0, projects) == (projects[1], pytest.approx(12.96 * H))
    # The queued work counts as 1.44 / 14.4 = 0.1. RECs of 48 : 52 put 0.08 between the two, and 47 : 53 put 0.12.
    for recs, asked in (([48.0, 52.0], 1), ([47.0, 53.0], 0)):
        projects[0].rec, projects[1].rec = recs
        assert policy.fetch(0.0, projects)[0] is projects[asked]


def test_the_back_off_doubles_from_ten_minutes_to_a_day_until_tasks_come():
    policy, (project,) = client(ClientPolicy, [1], draw=0.25)
    waits = [policy.back_off(project, 7200.0) / 0.75 / 60 for _ in range(10)]
    assert waits == [10, 20, 40, 80, 160, 320, 640, 1280, 1440, 1440]
    policy.served(project)
    assert policy.back_off(project, 7200.0) == 450


@both_policies
def test_projects_mix_on_the_cores_and_one_of_share_zero_comes_last(kind):
    tasks = [(project, 9, 999) for project in (2, 0, 0, 0, 1, 1, 1)]
    assert chosen(client(kind, [0.5, 0.5, 0], *tasks, cores=4)[0]) == [1, 4, 2, 5]
    assert chosen(client(kind, [0.5, 0.5, 0], *tasks, cores=5, max_running=1)[0]) == [1, 4, 5, 6, 0]
