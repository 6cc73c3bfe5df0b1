import pytest
from discovery_scenarios import peer_scenario, series
from live_checks import differences

import gridloom


@pytest.mark.parametrize(("policy", "outage"), [("pbn", "pause"), ("tide", "crash")])
def test_four_live_nodes_give_the_virtual_figures_under_churn_and_skew(policy, outage):
    keys = {"epoch": 20, "slot": 1} if policy == "tide" else {"period": 10}
    scenario = peer_scenario(
        policy, 24, 200, up_s=600, outage=outage, faults=[{"skew": 0.1}], expiry=100, warmup=105, **keys
    )
    virtual = gridloom.run(scenario)
    live = gridloom.run(scenario, live=True, nodes=4, speedup=10_000)
    assert series(live, "peers_up") == series(virtual, "peers_up")
    assert differences(virtual.summary, live.summary) == []
    assert sum(row["messages"] for row in live.tables["discovery_peers"]) == live.summary["messages"]
