"""The probes measure modelled networks on the virtual clock, whose true figures are known."""

from collections import defaultdict
from pathlib import Path

import pytest

import gridloom
from gridloom.runs.calibration.fit import fit
from gridloom.runs.calibration.measure import probe_scenario
from gridloom.runs.calibration.trials import all_trials, offsets

pytestmark = pytest.mark.quick


def samples_of(count, hosts, network=None):
    scenario = probe_scenario(count, 2.0) | {"network": network or {}}
    scenario["hosts"]["machines"] |= hosts
    samples = defaultdict(list)
    for row in gridloom.run(scenario, progress=False).tables["samples"]:
        samples[row["kind"], row["trial"], row["machine"]].append(row["value"])
    return [f"m{k}" for k in range(count)], samples


def test_a_switch_is_recovered_in_each_direction():
    hosts = {"upload": [1e6, 2e6, 5e6, 1e9], "bandwidth": [4e6, 6e6, 8e6, 7e6], "latency": [0.001, 0.004, 0.002, 0.0]}
    found = fit(*samples_of(4, hosts | {"speed": [1e9, 2e9, 3e9, 4e9]}))
    machines = list(found.machines.values())
    assert [own.upload_Bps.median for own in machines] == pytest.approx([1e6, 2e6, 5e6, 18e6], rel=0.01)
    assert [own.upload_Bps.at_least for own in machines] == [False, False, False, True]
    assert [own.bandwidth_Bps.median for own in machines] == pytest.approx(hosts["bandwidth"], rel=0.01)
    assert [own.latency_s for own in machines] == pytest.approx(hosts["latency"], abs=2e-5)
    assert [own.speed_flops.median for own in machines] == pytest.approx([1e9, 2e9, 3e9, 4e9])
    assert (found.warnings, len(found.checks)) == ([], 12 + 12 + 8)


def test_two_sites_are_reported_as_no_switch():
    Path("two.gml").write_text(
        'graph [ node [ id 0 label "a" ] node [ id 1 label "b" ] '
        'edge [ source 0 target 1 latency "20 ms" bandwidth "8 Mbps" ] ]'
    )
    network = {"file": "two.gml", "attach": {"machines-[01]": "a", "machines-[23]": "b"}}
    found = fit(*samples_of(4, {"bandwidth": "100Mbps"}, network))
    assert [text.partition(" do not fit")[0].partition(": ")[2] for text in found.warnings[:3]] == [
        "12 of 12 round trips",
        "8 of 12 pairs that sent alone",
        "6 of 8 pairs that sent at once",
    ]


def test_unsteady_samples_and_lower_bounds_are_reported():
    names, samples = samples_of(10, {"bandwidth": [1e9, *[1e6] * 9]})
    samples["speed", 0, 3][0] *= 0.7
    unsteady, bound = fit(names, samples).warnings
    assert "1 of 30 figures varied by over 10% while they were measured: the speed of m3 by 30%." in unsteady
    assert bound.startswith("only a lower bound is known for the upload of m0, the bandwidth of m0,")


def test_the_trials_grow_with_the_machines_and_not_with_their_pairs():
    assert [len(all_trials(count)) for count in (1, 2, 3, 30, 256)] == [0, 5, 13, 92, 770]
    for count in range(2, 257):
        assert len(set(offsets(count)) & set(range(1, count))) == min(8, count - 1)
