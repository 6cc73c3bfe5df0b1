from pathlib import Path

import gridloom

LARGE = """
import gc
import gridloom

class Large(gridloom.Agent):
    def __init__(self):
        self.record("agents_in_memory", sum(type(item).__name__ == "Large" for item in gc.get_objects()))
        self.data, self.cycle = b"x" * 150_000_000, self
"""


def test_a_worker_frees_a_large_run_before_the_next():
    Path("large.py").write_text(LARGE)
    scenario = {"hosts": {"h": {}}, "agents": {"a": {"class": "large.py:Large", "on": "h"}}}
    runs = gridloom.sweep(scenario, {}, seeds=3, jobs=1, progress=False).tables["runs"]
    assert [run["records.agents_in_memory.mean"] for run in runs] == [1, 1, 1]
