"""The same workflow on both clocks."""

import pytest

import gridloom


@pytest.mark.parametrize("scheduler", ["grouping", "eager"])
def test_a_live_workflow_on_several_cores_has_the_virtual_figures_through_a_pause_and_a_server_crash(scheduler):
    workflow = {"shape": "fork_join", "tasks": 8, "task": "20s", "threads": [1, 2], "memory": "1GB", "output": "1MB"}
    worker = {"count": 3, "cores": 4, "memory": ["2GB", "8GB"], "latency": "50ms"}
    scenario = {
        "duration": 300,
        "hosts": {"server": {"latency": "50ms"}, "workers": worker},
        "workload": {"scheduler": scheduler, "server": "server", "workers": "workers"} | workflow,
        "grouping": {"beat": 2},
        "faults": [{"crash": "server-0", "at": 15, "for": 10}, {"pause": "workers-1", "at": 33, "for": 20}],
    }
    virtual, live = (
        gridloom.run(scenario, **clock).summary for clock in ({}, {"live": True, "nodes": 2, "speedup": 100})
    )
    assert virtual["grouping"]["migrations"] > 0
    assert live["grouping"] == pytest.approx(virtual["grouping"])
    assert live["workload"]["tasks_done"] == 8
