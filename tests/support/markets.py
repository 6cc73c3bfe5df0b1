"""RAAP scenarios for tests."""


def market(applications, workers=5, faults=(), duration="20m", host=None, **raap):
    """`applications` is one table, called "app", or several by name. Every message takes 20 ms."""
    named = applications if all(isinstance(table, dict) for table in applications.values()) else {"app": applications}
    hosts = {"gateway": {"latency": 0.01}, "workers": {"count": workers, "latency": 0.01} | (host or {})}
    section = {"gateway": "gateway", "workers": "workers", "applications": named} | raap
    return {"duration": duration, "hosts": hosts, "raap": section, "faults": list(faults)}


def events(result, name):
    return [row for row in result.tables["raap_events"] if row["event"] == name]


def runs(result, event="start"):
    return [row for row in result.tables.get("raap_tasks", []) if row["event"] == event]


def column(result, table, name):
    return [row[name] for row in result.tables[table]]
