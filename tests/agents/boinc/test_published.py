"""Donassolo (2011), table 3.2, and the base scenario at a fifth of its hosts. docs/boinc-results.md has the bands."""

import pytest
from grids import base, figures, small_grid

import gridloom

SINGLE = {
    "einstein": {"task": "24h", "deadline": "336h"},
    "seti": {"task": "1.5h", "deadline": "103.2h"},
    "lhc": {"task": "1h", "deadline": "96h"},
}


@pytest.mark.parametrize(
    ("hours", "published"), [(100, (1, 21, 33)), (1000, (14, 220, 331)), (10000, (139, 2214, 3319))]
)
@pytest.mark.parametrize("policy", ["debt", "rec"])
def test_one_host_does_the_units_of_boincs_own_client_simulator(policy, hours, published):
    result = gridloom.run(small_grid(SINGLE, f"{hours}h", policy=policy))
    for name, target in zip(SINGLE, published, strict=True):
        band = 1 if name == "einstein" else max(4, 0.02 * target)
        if policy == "rec":
            band = max(1 if name == "einstein" else 8, 0.04 * target)
        assert figures(result, name)["units_done"] == pytest.approx(target, abs=band)
        assert figures(result, name)["tasks_timed_out"] == 0


@pytest.mark.parametrize("seed", [1, 2])
def test_the_send_policies_on_the_small_base_scenario(seed):
    fixed, saturation, edf = (gridloom.run(base(200, 30, send), seed=seed) for send in ("fixed", "saturation", "edf"))
    assert 28 <= figures(fixed, "burst")["cluster_equivalence"] <= 41
    assert 0.42 <= figures(fixed, "burst")["waste"] <= 0.68
    assert 23 <= figures(saturation, "burst")["cluster_equivalence"] <= 39
    assert 0.09 <= figures(saturation, "burst")["waste"] <= 0.16
    assert 20 <= figures(saturation, "steady")["cluster_equivalence"] <= 29
    for project in ("burst", "steady"):
        expected = figures(saturation, project)["cluster_equivalence"]
        assert figures(edf, project)["cluster_equivalence"] == pytest.approx(expected, rel=0.03)
    unaffected = [[(row["speed"], row["on_s"]) for row in result.tables["hosts"]] for result in (fixed, edf)]
    assert unaffected[0] == unaffected[1]


def test_rec_clients_serve_a_burst_project_far_worse():
    result = gridloom.run(base(200, 30), set={"boinc.policy": "rec"})
    assert figures(result, "burst")["cluster_equivalence"] < 12
    assert 20 <= figures(result, "steady")["cluster_equivalence"] <= 29


def test_the_calibrated_population_has_its_stated_capacity():
    scenario = small_grid({"p": {"task": "1y"}}, "20d", {"count": 1000, "population": "calibrated"}, slice="1y")
    result = gridloom.run(scenario)
    assert 0.60 <= result.summary["boinc"]["on_fraction"] <= 0.65
    assert 535 <= result.summary["boinc"]["capacity"] <= 595
    assert sum(row["on_s"] == 0 for row in result.tables["hosts"][801:]) == 200
