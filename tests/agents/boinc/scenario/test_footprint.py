"""The estimate of the memory that a run's clients take."""

import pytest
from grids import small_grid

import gridloom

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("hosts", "keys", "need"),
    [
        ({}, {"policy": "debt"}, "10.77 MB"),  # 6,450 bytes a host, 80 a project, and 1,000 for a task of each.
        ({"cores": 8}, {"policy": "rec", "buffer": "30h", "extra_buffer": "30h"}, "22.77 MB"),  # Two tasks a core.
        ({}, {"policy": "rec", "buffer": "100d"}, "16.77 MB"),  # Only ten tasks fit before their deadline.
        ({"availability": {"intervals": [["2d", "3d"]]}}, {"policy": "debt"}, None),
    ],
)
def test_the_estimate_of_memory_counts_the_tasks_that_clients_will_hold(hosts, keys, need):
    scenario = small_grid({"p": {"task": "30h", "copies": 4}}, "1h", {"count": 1000, **hosts}, **keys)
    scenario["max_memory"] = "10MB"
    if need is None:
        assert gridloom.run(scenario).summary["complete"]
    else:
        with pytest.raises(gridloom.InputError, match=f"need about {need}"):
            gridloom.run(scenario)
