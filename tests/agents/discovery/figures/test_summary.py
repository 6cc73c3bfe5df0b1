"""The figures of short runs, and of runs with hosts that come late or go early."""

import pytest
from discovery_scenarios import peer_scenario, run_figures, series

import gridloom
from gridloom.agents.discovery import Peer

pytestmark = pytest.mark.quick

COSTS = ("messages_per_host_minute", "model_bytes_per_host_minute", "encoded_bytes_per_host_minute", "peak_load")


def null_reasons(*arguments, **keys):
    summary = gridloom.run(peer_scenario(*arguments, **keys)).summary
    found = {key.removeprefix("discovery."): reason for key, reason in summary["null_reasons"].items()}
    assert set(found) == {key for key, value in summary["discovery"].items() if value is None}
    return found


@pytest.mark.parametrize(
    ("duration", "null"),
    [
        (30, {"gir_mean", "giv_mean", "gir_steady", *COSTS}),
        (300, {"gir_steady", *COSTS}),
        (1100, {"gir_steady"}),
        (1500, set()),
    ],
)
def test_what_a_run_is_too_short_for_is_null_with_a_reason(duration, null):
    assert set(null_reasons("tide", 6, duration)) == null


def test_a_gir_that_is_still_rising_is_not_steady():
    slow = {"period": 250, "expiry": 10_000, "push": "none"}
    assert "GIR still went from" in null_reasons("random", 100, 2500, **slow)["gir_steady"]
    assert "Raise discovery.warmup to" in null_reasons("random", 4, 2500, warmup=500, **slow)["gir_steady"]
    assert null_reasons("random", 100, 4500, warmup=2500, sample=71, **slow) == {}


def test_a_learning_stage_is_not_steady_however_level_its_gir():
    assert "still in their learning stage" in null_reasons("bn", 30, 1500)["gir_steady"]
    assert null_reasons("bn", 30, 1500, cap=5) == {}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_noise_of_churn_is_not_taken_for_a_drift(seed):
    assert run_figures("tide", 10, 3000, up_s=600, seed=seed)["gir_steady"] == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("outage", ["suspend", "pause", "crash"])
def test_hosts_that_have_not_joined_take_no_part_and_dilute_no_figure(outage):
    scenario = peer_scenario("random", 8, 1200, outage=outage, push="none")
    scenario["hosts"]["peers"]["joins"] = [0, "1y"]
    result = gridloom.run(scenario)
    assert {*series(result, "peers_up").values(), *series(result, "peers").values()} == {4}
    rows = result.tables["discovery_peers"]
    assert [(row["messages"], row["lir_mean"]) for row in rows[4:]] == [(0, None)] * 4
    sent, found = [row["model_bytes"] for row in rows[:4]], result.summary["discovery"]
    assert found["messages_per_host_minute"] == pytest.approx(result.summary["messages"] / (4 * 20))
    assert found["peak_load"] == pytest.approx(max(sent) / (sum(sent) / 4))


@pytest.mark.parametrize(
    ("host", "faults"),
    [({"joins": [0, 900]}, []), ({"leaves": ["1y", 300]}, []), ({}, [{"crash": "peers-[23]", "at": 300}])],
)
def test_a_hosts_minutes_count_from_its_joining_until_it_leaves_for_good(host, faults):
    # Every message is lost, so each peer sends one poll and one push a minute.
    scenario = peer_scenario("random", 4, 1200, faults=[{"loss": 1}, *faults])
    scenario["hosts"]["peers"] |= host
    found = gridloom.run(scenario).summary["discovery"]
    assert (found["messages_per_host_minute"], found["peak_load"]) == pytest.approx((2, 1), abs=0.05)


class Failing(Peer):
    async def run(self):
        self.periodically("1s", lambda: self.push(self.random_peer()))
        await self.sleep(12)
        raise RuntimeError("a mistake in a policy")


def test_a_failed_run_counts_what_was_sent_after_the_last_sample():
    with pytest.raises(gridloom.RunFailed) as failure:
        gridloom.run(peer_scenario(Failing, 2, 60))
    assert [row["messages"] for row in failure.value.result.tables["discovery_peers"]] == [12, 12]
