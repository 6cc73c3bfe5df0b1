"""A workload's prices, payments and batches."""

import math

import pytest
from markets import column

import gridloom

pytestmark = pytest.mark.quick

CORE_PRICE = math.sqrt(2)


def run(workers, duration="1d", raap=None, faults=(), **workload):
    section = {"scheduler": "raap", "server": "server", "workers": "workers"} | workload
    hosts = {"server": {}, "workers": {"latency": "5ms"} | workers}
    scenario = {"duration": duration, "hosts": hosts, "workload": section, "raap": raap or {}, "faults": list(faults)}
    return gridloom.run(scenario)


@pytest.mark.parametrize("allocator", ["raap", "fixed-prices", "greedy", "equal", "random", "two-choices"])
def test_a_host_of_many_cores_fares_like_as_many_hosts_of_one(allocator):
    keys = {"tasks": 24, "task": "20s", "raap": {"allocator": allocator}}
    narrow, wide = (run({"count": 8 // cores, "cores": cores}, **keys).summary["raap"] for cores in (1, 4))
    for name in ("makespan_s", "spent", "utilisation"):
        assert wide[name] == pytest.approx(narrow[name], rel=0.02)


@pytest.mark.parametrize(("threads", "cores_taken"), [(1, 1), (3, 3), (16, 4)])
def test_a_task_pays_for_the_cores_that_it_takes_and_keeps_them_busy(threads, cores_taken):
    result = run({"cores": 4}, task="12min", threads=threads, at="1min")
    escrow, payment, refund = (amount / 1e6 for amount in column(result, "raap_ledger", "amount"))
    assert (escrow, payment) == pytest.approx((threads * CORE_PRICE, cores_taken * CORE_PRICE), abs=1e-4)
    assert refund == pytest.approx(escrow - payment)
    assert result.summary["raap"]["utilisation"] == pytest.approx(cores_taken / 4, rel=1e-3)


def test_tasks_that_share_cores_do_so_by_their_threads():
    result = run({"cores": 4}, raap={"prices": 2}, jobs=2, at=60, task=["4min", "1min"], threads=[4, 1])
    assert column(result, "workload_jobs", "response_s") == pytest.approx([75, 75], abs=0.1)


def test_a_workflows_batches_are_its_applications():
    result = run({"cores": 4}, shape="fork_join", tasks=8, task="1min")
    assert column(result, "raap_batches", "tasks") == ["0", "1 2 3 4", "5 6", "7"]
    found = result.summary["raap"]
    assert (found["count"], found["finished"], found["tasks_settled"]) == (4, 4, 8)
    assert found["spent"] == pytest.approx(sum(column(result, "raap_workers", "earned")))
    assert found["makespan_s"] == pytest.approx(240, abs=4)


def test_a_workflow_that_is_cut_short_between_two_batches_has_no_makespan():
    summary = run({}, duration="1h", task="1min", later={"more": {"task": "1min", "at": "10min"}}, open=True).summary
    assert (summary["raap"]["finished"], summary["raap"]["makespan_s"]) == (2, None)
    assert "workload had not ended" in summary["null_reasons"]["raap.makespan_s"]


def test_a_run_may_end_before_any_batch():
    assert run({}, duration=0.5, shape="chain", tasks=2, task="1min").summary["raap"]["count"] == 0


def test_a_task_that_is_given_up_fails_those_that_depend_on_it():
    raap = {"bid": 0.5, "on_partial": "keep", "max_rounds": 2}
    result = run({}, raap=raap, shape="chain", tasks=3, task="1min")
    assert column(result, "workload_tasks", "cause")[1:] == ["task 0 of job 0"] * 2
    assert (result.summary["workload"]["tasks_failed"], result.summary["raap"]["spent"]) == (3, 0)
    assert result.summary["end_s"] < 60


@pytest.mark.parametrize("mother", ["inside", "outside"])
def test_after_a_crash_of_the_gateway_no_task_is_in_two_batches(mother):
    faults = [{"crash": "server-0", "at": at, "for": 3} for at in (30, 62, 100)]
    result = run({"count": 3}, raap={"mother": mother}, faults=faults, shape="fork_join", tasks=9, task="1min")
    batches = " ".join(map(str, column(result, "raap_batches", "tasks")))
    assert sorted(map(int, batches.split())) == list(range(9))
    assert result.summary["raap"]["tasks_settled"] == 9


def test_memory_that_is_never_short_moves_no_task():
    keys = {"jobs": 3, "every": 7, "tasks": 20, "task": {"exponential": "30s"}}
    hosts = {"count": 4, "speed": ["1Gf", "1Gf", "2Gf", "12Gf"]}
    plain, sized = (run(hosts, **keys, **more).tables["raap_tasks"] for more in ({}, {"memory": "1GB"}))
    assert sized == plain
