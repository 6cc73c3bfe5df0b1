"""BOINC scenarios for tests, and ways to read their results."""


def small_grid(projects, duration, volunteers=None, **boinc):
    hosts = {"server": {}, "volunteers": volunteers or {}}
    section = {"servers": "server", "clients": "volunteers", "policy": "debt", "projects": projects, **boinc}
    return {"duration": duration, "hosts": hosts, "boinc": section}


def base(hosts, days, send="saturation"):
    """The thesis's base scenario, with a batch of one unit for each host."""
    projects = {
        "steady": {"copies": 4, "task": "30h", "deadline": "300h"},
        "burst": {"task": "1h", "batch": hosts, "every": "1d", "slack": 1.1, "send": send},
    }
    return small_grid(projects, f"{days}d", {"count": hosts, "population": "calibrated"})


def figures(result, project):
    return result.summary["boinc"]["projects"][project]


def task_rows(result, *columns):
    """Some columns of each task, in the order of project and number."""
    rows = sorted(result.tables["boinc_tasks"], key=lambda row: (row["project"], row["task"]))
    return [tuple(row[column] for column in columns) for row in rows]


def hours_of(result, table="boinc_units"):
    """The time of each row of a table, in hours."""
    return [row["time_s"] / 3600 for row in result.tables[table]]
