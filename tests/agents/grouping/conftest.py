"""Whole runs of a few volunteers, for times worked out by hand. A task takes 100 s, and a message no time."""

from collections import Counter
from pathlib import Path

import pytest

import gridloom


class GridRun:
    """A finished run, with short views of its tables. Times are rounded to seconds."""

    def __init__(self, scenario):
        result = gridloom.run(scenario, encode=True)
        self.summary, self.tables = result.summary, result.tables

    def copy_events(self, *kinds):
        """The time, host, event and task of each event of these kinds, or of all."""
        rows = [row for row in self.tables["grouping_copies"] if not kinds or row["event"] in kinds]
        return [(round(row["time_s"]), row["agent"].partition("@")[2], row["event"], row["task"]) for row in rows]

    def deputies(self):
        """The time, team and host of each appointment."""
        rows = self.tables["grouping_deputies"]
        return [(round(row["time_s"]), row["team"], row["deputy"].partition("@")[2]) for row in rows]

    def figures(self, *keys):
        return tuple(self.summary["grouping"][key] for key in keys)


@pytest.fixture
def declared():
    """What a volunteer declares so as to get each class."""
    return {
        "a": {"up": 99, "recovery": 1, "window": 1000},
        "b": {"up": 99, "recovery": 1, "window": 50},
        "c": {"up": 7, "recovery": 3, "window": 1000},
        "d": {"up": 7, "recovery": 3, "window": 50},
    }


@pytest.fixture
def run_grid(declared):
    def run(classes, *faults, duration=2000, hosts=None, **grouping):
        """`classes` has a letter for each volunteer: "aab" makes the hosts a-0, a-1 and b-0."""
        groups = {name: {"count": n, "grouping": {"declare": declared[name]}} for name, n in Counter(classes).items()}
        for name, more in (hosts or {}).items():
            groups[name] |= more | {"grouping": groups[name]["grouping"] | more.get("grouping", {})}
        keys = {"server": "server", "volunteers": list(groups), "task": "100s", "migration_cost": "5s", "test": "10s"}
        scenario = {"duration": duration, "hosts": {"server": {}, **groups}, "faults": list(faults)}
        return GridRun(scenario | {"grouping": keys | grouping})

    return run


@pytest.fixture
def run_jobs(declared):
    def run(hosts, jobs, *faults, scheduler="grouping", duration=5000, **grouping):
        """A group of `hosts` is of the class that its name begins with. `jobs` has rows of a table, or keys."""
        groups = {name: keys | {"grouping": {"declare": declared[name[0]]}} for name, keys in hosts.items()}
        if isinstance(jobs, list):
            Path("jobs.csv").write_text("\n".join(["arrival,tasks,work,threads,memory", *jobs]))
            jobs = {"file": "jobs.csv"}
        workload = {"scheduler": scheduler, "server": "server", "workers": list(groups)} | jobs
        scenario = {"duration": duration, "hosts": {"server": {}, **groups}, "faults": list(faults)}
        return GridRun(scenario | {"workload": workload, "grouping": {"beat": 2} | grouping})

    return run
