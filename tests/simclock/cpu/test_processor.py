import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridloom

pytestmark = pytest.mark.quick


class Starts(gridloom.Agent):
    def __init__(self):
        for k, (at, *job) in enumerate(self.params["jobs"]):
            self.at(at, lambda k=k, job=job: self.work(k, *job))

    async def work(self, k, gflop, cores, weight):
        job = self.start(gflop * 1e9, cores, weight)
        await job
        self.row("ends", job=k, cpu_s=job.cpu_s)


def shares(jobs, cores):
    """Weighted max-min by its definition: raise a common level until each job is at its cap or the cores are gone."""
    low, high = 0.0, 1e6
    for _ in range(200):
        level = (low + high) / 2
        used = sum(min(cap, weight * level) for cap, weight in jobs.values())
        low, high = (level, high) if used <= cores else (low, level)
    return {k: min(cap, weight * low) for k, (cap, weight) in jobs.items()}


def stepped_ends(jobs, cores):
    now, left, ends = 0.0, {k: job[1] for k, job in enumerate(jobs)}, {}
    while left:
        rates = shares({k: jobs[k][2:] for k in left if jobs[k][0] <= now}, cores)
        starts = [jobs[k][0] for k in left if k not in rates]
        then = min([now + left[k] / rate for k, rate in rates.items()] + starts)
        for k, rate in rates.items():
            left[k] -= rate * (then - now)
            if left[k] < 1e-11:
                ends[k] = then
                del left[k]
        now = then
    return ends


JOB = st.tuples(st.integers(0, 6), st.integers(1, 9), st.sampled_from([0.5, 1, 2, 8]), st.sampled_from([1, 2, 7]))


@given(jobs=st.lists(JOB, min_size=1, max_size=12), cores=st.integers(1, 5))
def test_jobs_end_when_weighted_max_min_says_and_no_work_is_lost(jobs, cores):
    agents = {"a": {"class": Starts, "on": "h", "params": {"jobs": jobs}}}
    result = gridloom.run({"hosts": {"h": {"cores": cores}}, "agents": agents})
    rows = result.tables["ends"]
    assert {row["job"]: row["time_s"] for row in rows} == pytest.approx(stepped_ends(jobs, cores))
    assert {row["job"]: row["cpu_s"] for row in rows} == pytest.approx({k: job[1] for k, job in enumerate(jobs)})
    assert result.tables["hosts"][0]["busy_core_s"] == pytest.approx(sum(job[1] for job in jobs))
