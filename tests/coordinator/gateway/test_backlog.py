"""The gateway holds applications that would only wait, so that a long queue costs no more messages than a short one."""

import pytest
from markets import column, market

import gridloom

pytestmark = pytest.mark.quick


def queue(copies, faults=(), **keys):
    """One worker, which runs one task at a time."""
    return gridloom.run(
        market({"copies": copies, "tasks": 1, "bid": 9}, 1, faults, "2h", prices=1, task_time=5, **keys)
    )


def most_in_the_market(result):
    """The most applications that had had an attempt and were not placed yet."""
    waiting, most = set(), 0
    for row in result.tables["raap_attempts"]:
        (waiting.discard if row["placed"] else waiting.add)(row["application"])
        most = max(most, len(waiting))
    return most


def test_ten_times_the_applications_take_ten_times_the_messages():
    short, long = (queue(copies, max_waiting=2, mother="outside") for copies in (12, 120))
    assert (long.summary["raap"]["finished"], most_in_the_market(long)) == (120, 2)
    assert long.summary["messages"] < 11 * short.summary["messages"]


def test_the_worker_is_as_busy_as_without_a_limit():
    limited, unlimited = (queue(20, max_waiting=limit, mother="outside") for limit in (8, "off"))
    assert (most_in_the_market(limited), most_in_the_market(unlimited)) == (8, 19)
    assert limited.summary["raap"]["makespan_s"] <= 1.01 * unlimited.summary["raap"]["makespan_s"]


@pytest.mark.parametrize("host", ["gateway-0", "workers-0"])
def test_held_applications_survive_a_crash_in_their_order(host):
    result = queue(12, [{"crash": host, "at": 13, "for": 3}], max_waiting=1)
    ends = column(result, "raap_applications", "ended_s")
    assert (result.summary["raap"]["finished"], ends[4:]) == (12, sorted(ends[4:]))


def test_applications_that_cannot_be_placed_hold_up_no_other_kind():
    applications = {"poor": {"copies": 5, "tasks": 1, "bid": 1}, "rich": {"tasks": 1, "bid": 9, "at": 10}}
    keys = {"prices": 4, "task_time": 5, "allocator": "fixed-prices", "max_waiting": 2}
    result = gridloom.run(market(applications, 1, duration=30, **keys))
    assert [rounds > 0 for rounds in column(result, "raap_applications", "rounds")] == [1, 1, 0, 0, 0, 1]
    assert result.summary["raap"]["applications"]["rich"]["completion_mean_s"] == pytest.approx(5, abs=0.2)


def test_a_group_that_cannot_place_them_holds_up_no_other_group():
    """Only the group at position 3 is affordable, and it is no buddy of position 0."""
    keys = {"groups": 4, "group_min": "off", "join": "round_robin", "allocator": "fixed-prices", "max_waiting": 1}
    scenario = market({"copies": 10, "tasks": 1, "bid": 4}, 4, duration=60, prices=[9, 9, 9, 4], task_time=2, **keys)
    assert gridloom.run(scenario).summary["raap"]["finished"] == 9


def sized_jobs(memory, hosts, faults=(), duration="1h"):
    """One job of one task for each size of memory."""
    workload = {"scheduler": "raap", "server": "server", "workers": list(hosts), "jobs": len(memory), "tasks": 1}
    workload |= {"task": "5s", "memory": memory}
    scenario = {"hosts": {"server": {}} | hosts, "workload": workload, "raap": {"max_waiting": 1, "prices": 1}}
    return gridloom.run(scenario | {"duration": duration, "faults": list(faults)})


def test_ten_times_the_jobs_take_ten_times_the_messages_if_all_differ_in_memory():
    short, long = (sized_jobs([f"{k + 1}MB" for k in range(jobs)], {"a": {"memory": "1GB"}}) for jobs in (10, 100))
    assert (long.summary["raap"]["finished"], most_in_the_market(long)) == (100, 4)
    assert long.summary["messages"] < 12 * short.summary["messages"]


def test_jobs_that_fit_only_an_absent_worker_hold_up_no_smaller_one():
    memory = [f"{1001 + k}MB" for k in range(6)] + ["1000MB"]
    hosts = {"small": {"memory": "1GB"}, "large": {"memory": "2GB"}}
    result = sized_jobs(memory, hosts, [{"crash": "large-0", "at": 0}], duration=30)
    assert column(result, "raap_applications", "state") == ["running"] * 6 + ["finished"]
