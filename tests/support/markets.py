"""RAAP scenarios for tests."""

import gridloom

FIVE_PRICES = [45, 24, 18, 12, 6]
SEVEN_TASKS = {"tasks": 7, "bid": 25}


def market(applications, workers=5, faults=(), duration="20m", host=None, **raap):
    """`applications` is one table, called "app", or several by name. Every message takes 20 ms."""
    named = applications if all(isinstance(table, dict) for table in applications.values()) else {"app": applications}
    hosts = {"gateway": {"latency": 0.01}, "workers": {"count": workers, "latency": 0.01} | (host or {})}
    section = {"gateway": "gateway", "workers": "workers", "applications": named} | raap
    return {"duration": duration, "hosts": hosts, "raap": section, "faults": list(faults)}


def run_seven_tasks(*faults, **raap):
    """Worker 0 coordinates and is above the bid. Workers 1, 2 and 3 get 3, 3 and 1 tasks, and 1 hosts the mother."""
    result = gridloom.run(market(SEVEN_TASKS, faults=faults, **({"prices": FIVE_PRICES, "task_time": 40} | raap)))
    assert result.summary["raap"]["tasks_settled"] == 7
    assert result.summary["end_s"] < 300
    return result


def events(result, name):
    return [row for row in result.tables["raap_events"] if row["event"] == name]


def runs(result, event="start"):
    return [row for row in result.tables.get("raap_tasks", []) if row["event"] == event]


def column(result, table, name):
    return [row[name] for row in result.tables[table]]
