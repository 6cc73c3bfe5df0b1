"""The policies alone, against values worked out by hand. Times are in hours here."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridloom.agents.boinc import ClientPolicy, Holdings, Offer, Project, SendPolicy
from gridloom.agents.boinc.messages import Assignment, WorkRequest
from gridloom.agents.boinc.send_policy import EarliestDeadline

H = 3600.0


def client(shares, *tasks):
    """Each task is (project, hours of work, deadline)."""
    projects = [Project(k, f"p{k}", share) for k, share in enumerate(shares)]
    holdings = Holdings(0, 1e9, 1 * H, 2.4 * H, projects)
    for k, (project, hours, deadline) in enumerate(tasks):
        holdings.add(projects[project], Assignment(k, k, hours * H * 1e9, deadline * H, 0, 0))
    return ClientPolicy(holdings, {}), projects


def test_debts_after_two_hours():
    policy, projects = client([0.5, 0.25, 0.25], (0, 9, 99), (1, 9, 99))
    policy.charge(projects[0], 2 * H)
    policy.review(0)
    assert policy.long_debts == pytest.approx([-1 * H, 0.5 * H, 0.5 * H])
    assert policy.short_debts == pytest.approx([-2 / 3 * H, 2 / 3 * H, 0])
    assert policy.choose(0).project is projects[1]
    policy.charge(projects[0], 200 * H)
    policy.review(0)
    assert policy.short_debts == [-24 * H, 24 * H, 0]


@given(st.lists(st.tuples(st.integers(0, 1), st.floats(0, 1e5)), max_size=30))
def test_long_term_debts_sum_to_zero(charges):
    policy, projects = client([0.7, 0.2, 0.1], (0, 9, 99), (1, 9, 99))
    for project, seconds in charges:
        policy.charge(projects[project], seconds)
    assert sum(policy.long_debts) == pytest.approx(0, abs=1e-6)


def test_the_look_ahead_gives_an_emptied_projects_part_to_the_others():
    # At 2 : 1, project 0's first task ends at 3 h, and project 1's at 4.5 h. Project 0 then has 3 h left, alone.
    policy, projects = client([2 / 3, 1 / 3], (0, 2, 99), (0, 4, 99), (1, 1.5, 99))
    assert policy.holdings.round_robin_ends(projects[0]) == pytest.approx([3 * H, 7.5 * H])
    assert policy.holdings.round_robin_ends(projects[1]) == pytest.approx([4.5 * H])


@pytest.mark.parametrize(("deadline", "urgent"), [(11.1, False), (10.9, True)])
def test_an_urgent_task_runs_first_and_its_project_is_not_asked(deadline, urgent):
    # It would end at 9 h, which is 0.9 x (11 h - the slice).
    policy, projects = client([0.1, 0.9], (1, 30, 999), (0, 0.9, deadline))
    policy.holdings.buffer_s = 20 * H
    policy.review(0)
    assert policy.choose(0).project is projects[0 if urgent else 1]
    assert policy.fetch(0, projects) == (None if urgent else (projects[0], pytest.approx(1.1 * H)))


def test_fetch_goes_by_debt_plus_shortfall_and_spares_the_overworked_unless_idle():
    policy, projects = client([0.5, 0.25, 0.25], (0, 1, 99))
    policy.long_debts = [1.0 * H, 0.5 * H, -1.5 * H]
    assert policy.fetch(0, projects) == (projects[0], pytest.approx(0.2 * H))
    assert policy.fetch(0, projects[1:]) == (projects[1], pytest.approx(0.6 * H))
    assert policy.fetch(0, projects[2:]) is None
    policy.holdings.remove(projects[0].tasks[0])
    assert policy.fetch(0, projects[2:]) == (projects[2], pytest.approx(0.6 * H))


def offer(saturation, *held):
    request = WorkRequest(1e9, 3 * H, saturation * H, tuple((left * H, due * H) for left, due in held), 0)
    return Offer(10 * H, "c", request)


def test_saturation_counts_urgent_and_added_tasks():
    policy, asked = SendPolicy({}), offer(2)
    assert policy.accepts(asked, 2 * H, 14 * H)
    asked.add(2 * H, 14 * H)
    assert policy.wants_more(asked)
    assert not policy.accepts(asked, 1 * H, 14 * H)
    asked.add(1 * H, 20 * H)
    assert not policy.wants_more(asked)


@pytest.mark.parametrize(
    ("held", "accepted"),
    [
        ([(2, 12), (3, 17)], True),
        ([(2, 12), (3, 16.9)], False),  # It would make a later task late.
        ([(2.1, 14)], False),  # It goes last among equals, and is late itself.
        ([(2, 11)], True),  # An earlier task that is late anyway is no reason to refuse.
    ],
)
def test_edf_protects_the_new_task_and_those_after_it(held, accepted):
    assert EarliestDeadline({}).accepts(offer(0, *held), 2 * H, 14 * H) is accepted
