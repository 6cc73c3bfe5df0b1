"""The send policies alone, against values worked out by hand. Times are in hours here."""

import math

import pytest

from gridloom.agents.boinc import Offer, SendPolicy
from gridloom.agents.boinc.messages import WorkRequest
from gridloom.agents.boinc.send_policy import Availability, EarliestDeadline

pytestmark = pytest.mark.quick

H = 3600.0


def offer(saturation, *held, cores=1, threads=1, idle=0, on_fraction=1.0):
    tasks = tuple((left * H, due * H, 1) for left, due in held)
    request = WorkRequest(1e9, 3 * H, saturation * H, tasks, 0, cores, idle, math.inf, "any", on_fraction)
    return Offer(10 * H, "c", request, threads)


def test_saturation_counts_urgent_and_added_tasks():
    policy, asked = SendPolicy({}), offer(2)
    assert policy.accepts(asked, 2 * H, 14 * H)
    asked.add(2 * H, 14 * H)
    assert policy.wants_more(asked)
    assert not policy.accepts(asked, 1 * H, 14 * H)
    asked.add(1 * H, 20 * H)
    assert not policy.wants_more(asked)


def test_an_added_task_delays_the_next_by_its_part_of_the_cores_and_idle_cores_are_filled():
    policy, asked = SendPolicy({}), offer(0, cores=8, threads=2, idle=3)
    asked.add(4 * H, 99 * H)
    assert (asked.saturation_s, asked.added_s, policy.wants_more(asked)) == (1 * H, 8 * H, True)
    asked.add(4 * H, 99 * H)
    assert not policy.wants_more(asked)


@pytest.mark.parametrize(
    ("held", "cores", "accepted"),
    [
        ([(2, 12), (3, 17)], 1, True),
        ([(2, 12), (3, 16.9)], 1, False),  # It would make a later task late.
        ([(2.1, 14)], 1, False),  # It goes last among equals, and is late itself.
        ([(2, 11)], 1, True),  # An earlier task that is late anyway is no reason to refuse.
        ([(3, 13), (3, 15)], 2, True),
        ([(3, 13), (3, 14.9)], 2, False),
    ],
)
def test_edf_protects_the_new_task_and_those_after_it(held, cores, accepted):
    assert EarliestDeadline({}).accepts(offer(0, *held, cores=cores), 2 * H, 14 * H) is accepted


@pytest.mark.parametrize(("on_fraction", "accepted"), [(0.75, True), (0.74, False)])
def test_the_availability_policy_stretches_times_by_the_hosts_off_time(on_fraction, accepted):
    assert Availability({}).accepts(offer(1, on_fraction=on_fraction), 2 * H, 14 * H) is accepted


def test_a_fixed_count_is_cut_only_by_a_limit_that_is_written(project):
    assert len(project(task="1h", send="fixed(60)").ask("a")) == 60
    assert len(project(task="1h", send="fixed(60)", max_per_reply=50).ask("a")) == 50
