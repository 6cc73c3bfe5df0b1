"""A server's state in its `store`, so that a crash loses no unit or answer and counts none twice."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Any

from gridloom.agents.boinc.dispatcher import Dispatcher, LiveTask
from gridloom.agents.boinc.units import Answer, Unit


def save_changes(dispatcher: Dispatcher, store: MutableMapping[str, Any]) -> None:
    backlog = dispatcher.backlog
    validator = dispatcher.validator
    while dispatcher.new_clients:
        client = dispatcher.new_clients.pop()
        store[f"client/{client}"] = (client, dispatcher.platforms[client])
    while validator.changed_streaks:
        client = validator.changed_streaks.pop()
        store[f"streak/{client}"] = (client, validator.streaks[client])
    if backlog.overtaken_changed:
        backlog.overtaken_changed = False
        store["overtaken"] = (tuple(backlog.overtaken), tuple(backlog.overtaken.values()))
    if not (backlog.changed_units or backlog.changed_batches):
        return
    for unit in dict.fromkeys(backlog.changed_units):
        if unit.number in backlog.units:
            store[f"unit/{unit.number}"] = _packed(unit, dispatcher)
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


def forget_changes(dispatcher: Dispatcher) -> None:
    """For a server that cannot crash."""
    backlog = dispatcher.backlog
    dispatcher.new_clients.clear()
    dispatcher.validator.changed_streaks.clear()
    backlog.changed_units.clear()
    backlog.changed_batches.clear()


def restore(dispatcher: Dispatcher, store: MutableMapping[str, Any]) -> None:
    backlog = dispatcher.backlog
    dispatcher.platforms = dict(_sorted_under(store, "client/"))
    dispatcher.validator.streaks = dict(_sorted_under(store, "streak/"))
    numbers, times = store.get("overtaken", ((), ()))
    backlog.overtaken = dict(zip(numbers, times, strict=True))
    counters: Any = store.get("counters", (0, 0, 0, 0))
    backlog.next_batch, backlog.next_unit, backlog.sequence, dispatcher.newest_task = counters
    for number, made, done in _sorted_under(store, "batch/"):
        batch = backlog.open_batch(number)
        batch.made = made
        batch.done = done
    tasks: list[LiveTask] = []
    for packed in _sorted_under(store, "unit/"):
        unit = _unpacked(packed, tasks)
        backlog.units[unit.number] = unit
    for task in sorted(tasks, key=lambda task: task.number):
        dispatcher.track(task)
    for unit in backlog.units.values():
        backlog.place(unit)


def _packed(unit: Unit, dispatcher: Dispatcher) -> Any:
    tasks = [dispatcher.live[number] for number in unit.live]
    return (
        unit.since,
        (unit.number, unit.batch, unit.flop, unit.input_bytes, unit.output_bytes, unit.need),
        (unit.done, unit.canonical, unit.trusted, unit.platform, unit.first_sent, unit.shelved, unit.place),
        unit.clients,
        tuple([(answer.task, answer.client, answer.value, answer.on_time) for answer in unit.answers]),
        tuple([(task.number, task.client, task.sent, task.deadline) for task in tasks]),
    )


def _unpacked(packed: Any, tasks: list[LiveTask]) -> Unit:
    since, facts, state, clients, answers, live = packed
    unit = Unit(*facts)
    unit.since = since
    unit.done, unit.canonical, unit.trusted, unit.platform, unit.first_sent, unit.shelved, unit.place = state
    unit.clients = clients
    unit.answers = tuple([Answer(*answer) for answer in answers])
    tasks.extend([LiveTask(task, unit, client, sent, deadline) for task, client, sent, deadline in live])
    return unit


def _sorted_under(store: MutableMapping[str, Any], prefix: str) -> list[Any]:
    return sorted([value for key, value in store.items() if key.startswith(prefix)])
