"""BOINC scenarios for tests."""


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
