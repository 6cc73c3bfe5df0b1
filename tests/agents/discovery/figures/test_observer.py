from statistics import fmean, pstdev

import numpy as np
import pytest
from discovery_scenarios import peer_scenario, series

import gridloom
from gridloom.agents.discovery import Peer, Random
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

pytestmark = pytest.mark.quick


class PollsOnce(Peer):
    """At the start, peer 0 polls peer 1."""

    async def run(self):
        if self.index == 0:
            await self.poll(1)


def three_peers(faults=(), **keys):
    return peer_scenario(PollsOnce, 3, 300, faults=faults, resources=[1, 3, 4], sample=60, warmup=100, **keys)


def test_lir_gir_giv_and_costs_by_hand():
    result = gridloom.run(
        three_peers() | {"network": {"latency": 1e-6}, "duration": 900}, set={"discovery.warmup": 240}
    )
    lirs = [[(1 + 3 * fresh) / 8, (fresh + 3) / 8, 4 / 8] for fresh in (0, 0.75, 0.5, 0.25, *[0] * 12)]
    assert list(series(result, "gir").values()) == pytest.approx(list(map(fmean, lirs)), abs=1e-6)
    assert list(series(result, "giv").values()) == pytest.approx(list(map(pstdev, lirs)), abs=1e-6)
    found = result.summary["discovery"]
    assert found["gir_mean"] == pytest.approx(fmean(map(fmean, lirs)), abs=1e-6)
    assert found["gir_steady"] == pytest.approx(fmean(map(fmean, lirs[5:])), abs=1e-6)
    assert found["giv_mean"] == pytest.approx(fmean(map(pstdev, lirs)), abs=1e-6)
    assert found["messages_per_host_minute"] == 2 / 45
    assert found["model_bytes_per_host_minute"] == (36 + 48) / 45
    assert found["encoded_bytes_per_host_minute"] == result.summary["bytes"] / 45
    assert found["peak_load"] == pytest.approx(48 / 28)
    rows = result.tables["discovery_peers"]
    assert [(row["resources"], row["messages"], row["model_bytes"]) for row in rows] == [
        (1, 1, 36),
        (3, 1, 48),
        (4, 0, 0),
    ]
    assert [row["lir_mean"] for row in rows] == pytest.approx(np.mean(lirs, axis=0), abs=1e-6)


@pytest.mark.parametrize(
    ("verb", "lirs"), [("crash", [1 / 5, 4 / 5]), ("pause", [1 / 5, 4 / 5]), ("suspend", [2.5 / 8, 3.5 / 8, 4 / 8])]
)
def test_only_peers_that_are_up_count(verb, lirs):
    result = gridloom.run(three_peers([{verb: "peers-1", "at": 120, "for": 60}]))
    assert (series(result, "gir")[120], series(result, "giv")[120]) == pytest.approx((fmean(lirs), pstdev(lirs)))
    assert series(result, "peers_up")[180] == 3


def test_a_time_with_nobody_up_has_no_gir():
    result = gridloom.run(three_peers([{"crash": "*", "at": 30}]))
    assert list(series(result, "gir")) == [0]
    assert result.summary["discovery"]["gir_mean"] is None


@pytest.mark.parametrize("fault", [{"skew": 100}, {"skew": 100, "for": 30}, {"skew": 100, "at": 30}])
def test_the_observer_measures_true_ages_whatever_the_clocks_show(fault):
    true, skewed = (list(series(gridloom.run(three_peers(faults)), "gir").values()) for faults in ([], [fault]))
    assert skewed[1:] == pytest.approx(true[1:], abs=1e-5)


class StampReporter(Random):
    def on_pause(self, kind):
        self.off = kind == "pause"

    def on_resume(self):
        self.off = False

    def on_end(self):
        if not getattr(self, "off", False):
            for origin, stamp in enumerate(self.table.stamps.tolist()):
                self.row("stamps", peer=self.index, origin=origin, stamp=stamp)


@pytest.mark.parametrize("outage", ["crash", "pause"])
def test_under_churn_the_figures_are_those_of_the_definition(outage):
    result = gridloom.run(peer_scenario(StampReporter, 30, 700, up_s=200, outage=outage, period=10))
    stamps = {(row["peer"], row["origin"]): row["stamp"] for row in result.tables["stamps"]}
    up = {row["peer"]: row["resources"] for row in result.tables["discovery_peers"] if (row["peer"], 0) in stamps}
    lirs = [
        sum(up[h] * (1 if h == k else max(0, 1 - (700 - stamps[k, h]) / 240)) for h in up) / sum(up.values())
        for k in up
    ]
    assert 10 < len(up) < 30
    assert (series(result, "gir")[700], series(result, "giv")[700]) == pytest.approx((fmean(lirs), pstdev(lirs)), 1e-5)
    assert sum(row["messages"] for row in result.tables["discovery_peers"]) == result.summary["messages"]


@pytest.mark.parametrize("outage", ["pause", "suspend"])
def test_a_population_with_interruptions_of_its_own_decides_who_is_up(outage):
    scenario = peer_scenario(StampReporter, 60, 3000, outage=outage)
    scenario["hosts"]["peers"]["population"] = "mix-4"
    result = gridloom.run(scenario)
    assert series(result, "peers_up")[3000] == len({row["peer"] for row in result.tables["stamps"]}) < 50


def test_parts_from_several_nodes_combine_and_gir_stays_exact_when_a_node_dies():
    with built(open_document(three_peers(), [])) as scenario:
        (observer,) = scenario.plan.observers
    tables = np.array([[0, 120, 60], [0, 0, 120], [-1e9, 0, 0]], "f4")
    parts = [observer.reduce(120, [(f"discovery:peer@peers-{k}", tables[k])]) for k in range(3)]
    whole, rest = ({name: value for name, _, value in observer.combine(some)} for some in (parts, parts[:2]))
    lirs = [(1 + 3 + 3) / 8, (0.5 + 3 + 4) / 8, (1.5 + 4) / 8]
    assert (whole["gir"], whole["giv"], whole["lir_min"]) == pytest.approx((fmean(lirs), pstdev(lirs), min(lirs)))
    assert (rest["gir"], rest["peers_up"]) == pytest.approx((fmean([4 / 4, 3.5 / 4]), 2))
