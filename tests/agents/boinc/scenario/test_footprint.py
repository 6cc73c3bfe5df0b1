"""The estimate of the memory that a run's clients take."""

import pytest
from grids import small_grid

import gridloom

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("hosts", "keys", "need"),
    [
        ({}, {"policy": "debt"}, "6.25 MB"),  # 3,450 bytes a host, 200 a project, and 500 for a task of each.
        ({"cores": 8}, {"policy": "rec", "buffer": "30h", "extra_buffer": "30h"}, "12.25 MB"),  # Two tasks a core.
        ({}, {"policy": "rec", "buffer": "100d"}, "9.25 MB"),  # Only ten tasks fit before their deadline.
        ({"availability": {"intervals": [["2d", "3d"]]}}, {"policy": "debt"}, None),
    ],
)
def test_the_estimate_of_memory_counts_the_tasks_that_clients_will_hold(hosts, keys, need):
    scenario = small_grid({"p": {"task": "30h", "copies": 4}}, "1h", {"count": 1000, **hosts}, **keys)
    scenario["max_memory"] = "5MB"
    if need is None:
        assert gridloom.run(scenario).summary["complete"]
    else:
        with pytest.raises(gridloom.InputError, match=f"need about {need}"):
            gridloom.run(scenario)
