import pytest

import gridloom
from gridloom.agents.discovery import Peer
from gridloom.agents.discovery.settings.policy import POLICIES


def grid(workers, workload, faults=(), **discovery):
    return {
        "duration": "10d",
        "hosts": {"server": {}, "workers": workers},
        "workload": {"scheduler": "discovery", "server": "server", "workers": "workers", **workload},
        "discovery": discovery,
        "faults": list(faults),
    }


def run(*arguments, seed=1, **keys):
    return gridloom.run(grid(*arguments, **keys), seed=seed, progress=False).summary


def test_a_lone_peer_by_hand():
    # Two cores take four tasks in two rounds. In each, two inputs share the link for 20 s; so do the last two outputs.
    figures = run({"cores": 2, "bandwidth": "1MBps"}, {"task": "1h", "tasks": 4, "input": "10MB", "output": "1MB"})
    assert figures["workload"]["makespan_s"] == pytest.approx(2 * (20 + 3600) + 2, abs=2.1)
    assert figures["workload"]["wasted_flop"] == 0


class Silent(Peer):
    """Discovers nobody, and overrides the hooks without calling `super()`."""

    def own_values(self):
        return {}

    def on_pause(self, kind):
        pass


@pytest.mark.parametrize("policy", [*POLICIES, {"class": Silent}])
def test_on_an_ideal_grid_every_policy_computes_each_task_once(policy):
    workload = {"task": ["2min", "10s"], "tasks": 15, "jobs": 3, "every": "1min"}
    summary = run({"count": 6, "cores": [1, 2]}, workload, policy=policy)
    figures = summary["workload"]
    assert (figures["tasks_done"], figures["wasted_flop"]) == (45, 0)
    assert len(summary["warnings"]) == (policy == "hierarchical")  # On a star it has only two levels.
    assert figures["makespan_s"] >= figures["useful_flop"] / 9e9
    assert summary["discovery"]["offers_taken"] >= 45


def test_better_discovery_gives_a_shorter_makespan():
    def makespan(policy):
        workload = {"task": "1min", "tasks": 60, "at": "5min"}
        return run({"count": 60, "latency": "5ms"}, workload, policy=policy, sample=997)["workload"]["makespan_s"]

    tide, random, alone = map(makespan, ("tide", "random", {"class": Silent}))
    assert tide == pytest.approx(60, abs=1)
    assert tide * 1.1 < random < alone == pytest.approx(60 * 60, abs=1)


def test_the_schedulers_messages_are_no_part_of_discoverys_costs():
    summary = run({"count": 2}, {"task": "1min", "tasks": 3}, policy={"class": Silent})
    assert summary["workload"]["messages"] > 0
    assert summary["discovery"]["messages_per_host_minute"] == 0


def test_a_new_owner_takes_over_the_running_tasks():
    workers, workload = {"count": 4, "latency": "5ms"}, {"task": "4min", "tasks": 4, "at": "2min"}
    results = [run(workers, workload, [{"crash": f"workers-{k}", "at": "4min"}], policy="tide") for k in range(4)]
    assert sorted(summary["discovery"]["jobs_handed_over"] for summary in results) == [1, 1, 1, 2]
    for summary in results:  # Only the two minutes of the crashed host is lost.
        assert (summary["workload"]["tasks_done"], summary["workload"]["waste"]) == (4, pytest.approx(1 / 9, 0.01))


def test_messages_grow_no_faster_than_a_queue_of_jobs():
    few, many = (run({"count": 2}, {"task": "1min", "tasks": 1, "jobs": jobs})["messages"] for jobs in (10, 100))
    assert many < 12 * few


@pytest.mark.parametrize("outage", [{"for": 1}, {}])
def test_all_the_waiting_jobs_of_a_crashed_owner_get_new_owners_together(outage):
    def handed_over(duration):
        faults = [{"crash": "workers-0", "at": 100} | outage]
        scenario = grid({"count": 2, "latency": "5ms"}, {"task": "1h", "tasks": 1, "jobs": 20}, faults, check=10)
        return gridloom.run(scenario | {"duration": duration}).summary["discovery"]["jobs_handed_over"]

    # Three unanswered checks take 45 s, and each try of the dead peer as the new owner 5 s.
    assert handed_over(99) == 20
    assert 24 < handed_over(200) == handed_over(1000) < 36


def test_a_job_that_its_owner_has_lost_does_not_wait_for_that_owners_older_job():
    # The restarted client refuses a fetch of the old term. In one of these seeds, that ends the job at its new owner.
    workload = {"jobs": 2, "every": "30s", "tasks": 1, "task": ["300s", "10s"]}
    crash = {"crash": "server-0", "at": 30.15, "for": 1}
    scenario = grid({"count": 2, "cores": 2, "latency": "50ms"}, workload, [crash], check=10) | {"duration": 90}
    scenario["hosts"]["server"] = {"latency": "50ms"}
    summaries = [gridloom.run(scenario, seed=seed).summary for seed in range(1, 7)]
    assert [own["workload"]["tasks_done"] for own in summaries] == [1] * 6
    assert {own["discovery"]["jobs_handed_over"] for own in summaries} == {3, 4}


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_task_gets_the_only_worker_that_holds_it_however_wrong_the_clocks_are(seed):
    workload = {"jobs": 4, "tasks": 1, "task": "10s", "memory": "3GB"}
    scenario = grid({"count": 3, "memory": ["1GB", "1GB", "4GB"]}, workload, [{"skew": "1h", "hosts": "workers-*"}])
    assert gridloom.run(scenario | {"duration": 200}, seed=seed).summary["workload"]["tasks_done"] == 4


@pytest.mark.parametrize("kind", ["suspend", "pause"])
def test_a_task_that_was_done_elsewhere_meanwhile_is_dropped(kind):
    workload = {"task": ["1h", "1h", "1h", "1h", "1s"], "tasks": [4, 1], "jobs": 2, "every": "6h", "at": "1h"}
    faults = [{kind: "workers-0", "at": "70min", "for": "4h"}]
    figures = run({"count": 4}, workload, faults, policy="tide", check="1min")["workload"]
    assert figures["tasks_done"] == 5
    assert 600e9 <= figures["wasted_flop"] <= 900e9


@pytest.mark.parametrize("outage", ["suspend", "pause", "crash"])
@pytest.mark.parametrize("seed", [1, 2])
def test_every_task_ends_once_through_churn_loss_duplicates_skew_and_client_crashes(outage, seed):
    churn = {"on": {"exponential": "40min"}, "off": {"exponential": "20min"}}
    workers = {"count": 6, "availability": churn, "outage": outage, "latency": "20ms", "bandwidth": "1Mbps"}
    workload = {"task": ["10min", "0.001s", "3min"], "tasks": 7, "jobs": 5, "every": "10min", "input": "1MB"}
    faults = [{"loss": 0.2}, {"duplicate": 0.2}, {"delay": {"exponential": 1}}, {"skew": 3, "hosts": "workers-*"}]
    faults += [{"crash": "server-0", "at": at, "for": length} for at, length in ((605, 1), (1500, 900))]
    summary = run(workers, workload, faults, seed=seed)
    assert (summary["complete"], summary["workload"]["tasks_done"]) == (True, 35)


def test_a_given_period_scales_the_expiry():
    summary = run({"count": 8}, {"task": "10s", "tasks": 8, "at": 3000}, period=120)
    assert (summary["discovery"]["gir_steady"] > 0.6, summary["warnings"]) == (True, [])


def test_the_slowest_host_and_the_largest_task_overflow_nothing():
    summary = run({"count": 2, "speed": "1e-15Gf"}, {"task": "1e40flop", "tasks": 2})
    assert (summary["complete"], summary["workload"]["tasks_done"]) == (True, 0)


def test_it_runs_live():
    scenario = grid({"count": 6, "latency": "5ms"}, {"task": "20s", "tasks": 12, "output": "1kB"})
    figures = gridloom.run(scenario, live=True, nodes=2, speedup=40).summary["workload"]
    assert figures["tasks_done"] == 12
    assert figures["makespan_s"] >= 40
