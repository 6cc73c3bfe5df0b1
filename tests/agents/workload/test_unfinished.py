"""A workload that the end of the run cuts short has no figure that leaves its unfinished jobs out."""

import pytest

import gridloom

SCHEDULERS = ["boinc", "raap", "grouping", "eager", "discovery"]
H = 3600
TIMES = ["makespan", *(f"response_{name}" for name in ("mean", "p50", "p90", "p99", "max"))]


def run(scheduler, hosts, duration, **jobs):
    workload = {"scheduler": scheduler, "server": "s", "workers": "v", "task": "1h"} | jobs
    return gridloom.run({"duration": duration, "hosts": {"s": {}, "v": {"count": hosts}}, "workload": workload})


def test_two_hosts_respond_ten_hours_later_than_ten_or_have_no_mean():
    jobs = {"jobs": 4, "every": "1h", "tasks": [1, 25]}
    ten, two, cut = (run("eager", *size, **jobs).summary for size in ((10, "12h"), (2, "2d"), (2, "12h")))
    assert two["workload"]["response_mean_s"] - ten["workload"]["response_mean_s"] == pytest.approx(10 * H, abs=10)
    assert (ten["null_reasons"], cut["workload"]["response_mean_s"]) == ({}, None)
    assert "30 of 52 tasks not done" in cut["null_reasons"]["workload.response_mean_s"]
    assert cut["workload"]["response_mean_at_least_s"] == pytest.approx((1 + 11 + 10 + 9) * H / 4, abs=10)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("duration", ["90m", "5h"])
def test_each_figure_of_a_short_run_is_that_of_the_whole_or_null_with_a_lower_bound(scheduler, duration):
    short, whole = (run(scheduler, 3, limit, jobs=4, every="1h", tasks=[1, 1, 1, 9]) for limit in (duration, "2d"))
    found, true = short.summary["workload"], whole.summary["workload"]
    assert whole.summary["null_reasons"].keys().isdisjoint(f"workload.{key}" for key in true)
    for key in (*(f"{name}_s" for name in TIMES), "waste", "wasted_flop", "messages", "bytes"):
        assert found[key] == true[key] or (found[key] is None and f"workload.{key}" in short.summary["null_reasons"])
    for key in (key for key in true if "_at_least" in key):
        assert found[key] <= true[key] == true[key.replace("_at_least", "")]
    assert (found["response_mean_s"], found["waste"]) == (None, None)
    assert (found["response_p50_s"] is None) == (duration == "90m")


def test_a_job_that_has_yet_to_arrive_leaves_the_mean_unknown():
    result = run("eager", 1, "2h", jobs=2, every="5h")
    found = result.summary["workload"]
    assert (found["tasks_unfinished"], found["response_mean_s"], found["response_p50_s"]) == (0, None, None)
    assert (found["makespan_at_least_s"], found["response_mean_at_least_s"]) == pytest.approx((5 * H, H / 2), abs=10)
    assert [row["response_at_least_s"] for row in result.tables["workload_jobs"]] == pytest.approx([H, 0], abs=10)
