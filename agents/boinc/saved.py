"""A server's state in its `store`, so that a crash loses no unit and counts none twice."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Any

from gridloom.agents.boinc.backlog import Unit
from gridloom.agents.boinc.dispatcher import Dispatcher, LiveTask


def save_changes(dispatcher: Dispatcher, store: MutableMapping[str, Any]) -> None:
    backlog = dispatcher.backlog
    if not (backlog.changed_units or backlog.changed_batches):
        return
    for unit in dict.fromkeys(backlog.changed_units):
        if unit.number in backlog.units:
            tasks = [dispatcher.live[number] for number in unit.live]
            live = tuple([(task.number, task.client, task.sent, task.deadline) for task in tasks])
            made = (unit.number, unit.batch, unit.flop, unit.input_bytes, unit.output_bytes)
            store[f"unit/{unit.number}"] = (unit.since, made, unit.done, tuple(unit.clients), live)
        else:
            del store[f"unit/{unit.number}"]
    for batch in dict.fromkeys(backlog.changed_batches):
        if batch.number in backlog.batches:
            store[f"batch/{batch.number}"] = (batch.number, batch.made, batch.done)
        else:
            del store[f"batch/{batch.number}"]
    backlog.changed_units.clear()
    backlog.changed_batches.clear()
    store["counters"] = (backlog.next_batch, backlog.next_unit, backlog.sequence, dispatcher.newest_task)


def restore(dispatcher: Dispatcher, store: MutableMapping[str, Any]) -> None:
    if "counters" not in store:
        return
    backlog = dispatcher.backlog
    backlog.next_batch, backlog.next_unit, backlog.sequence, dispatcher.newest_task = store["counters"]
    for number, made, done in _sorted_under(store, "batch/"):
        batch = backlog.open_batch(number)
        batch.made = made
        batch.done = done
    tasks: list[LiveTask] = []
    for since, facts, finished, clients, live in _sorted_under(store, "unit/"):
        unit = Unit(*facts)
        unit.since = since
        unit.done = finished
        unit.clients = list(clients)
        backlog.units[unit.number] = unit
        tasks += [LiveTask(task, unit, client, sent, deadline) for task, client, sent, deadline in live]
    for task in sorted(tasks, key=lambda task: task.number):
        dispatcher.track(task)
    for unit in backlog.units.values():
        backlog.place(unit)


def _sorted_under(store: MutableMapping[str, Any], prefix: str) -> list[Any]:
    return sorted([value for key, value in store.items() if key.startswith(prefix)])
