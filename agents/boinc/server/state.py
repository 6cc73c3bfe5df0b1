"""Saves a server's state in its `store` and restores it, so that a crash loses no unit or answer and counts none twice.

`gridloom serve` keeps these keys and values on disk, so they are part of a stored format.
"""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Any

from gridloom.agents.boinc.server.transitioner import LiveTask, Transitioner
from gridloom.agents.boinc.server.units import Answer, Unit


def save_changes(transitioner: Transitioner, store: MutableMapping[str, Any]) -> None:
    backlog = transitioner.backlog
    validator = transitioner.validator
    while transitioner.new_clients:
        client = transitioner.new_clients.pop()
        store[f"client/{client}"] = (client, transitioner.platforms[client])
    while validator.changed_clients:
        client = validator.changed_clients.pop()
        store[f"streak/{client}"] = (client, validator.consecutive_valid[client])
    if backlog.skips_changed:
        backlog.skips_changed = False
        store["overtaken"] = (tuple(backlog.skips), tuple(backlog.skips.values()))
    if not (backlog.changed_units or backlog.changed_batches):
        return
    for unit in dict.fromkeys(backlog.changed_units):
        if unit.number in backlog.units:
            store[f"unit/{unit.number}"] = _pack_unit(unit, transitioner)
        else:
            del store[f"unit/{unit.number}"]
    for batch in dict.fromkeys(backlog.changed_batches):
        if batch.number in backlog.batches:
            store[f"batch/{batch.number}"] = (batch.number, batch.created, batch.done)
        else:
            del store[f"batch/{batch.number}"]
    backlog.changed_units.clear()
    backlog.changed_batches.clear()
    store["counters"] = (backlog.next_batch, backlog.next_unit, backlog.sequence, transitioner.newest_task)


def forget_changes(transitioner: Transitioner) -> None:
    """For a server that cannot crash."""
    backlog = transitioner.backlog
    transitioner.new_clients.clear()
    transitioner.validator.changed_clients.clear()
    backlog.changed_units.clear()
    backlog.changed_batches.clear()


def restore(transitioner: Transitioner, store: MutableMapping[str, Any]) -> None:
    backlog = transitioner.backlog
    transitioner.platforms = dict(_values_under(store, "client/"))
    transitioner.validator.consecutive_valid = dict(_values_under(store, "streak/"))
    numbers, times = store.get("overtaken", ((), ()))
    backlog.skips = dict(zip(numbers, times, strict=True))
    counters: Any = store.get("counters", (0, 0, 0, 0))
    backlog.next_batch, backlog.next_unit, backlog.sequence, transitioner.newest_task = counters
    for number, created, done in _values_under(store, "batch/"):
        batch = backlog.open_batch(number)
        batch.created = created
        batch.done = done
    tasks: list[LiveTask] = []
    for packed in _values_under(store, "unit/"):
        unit = _unpack_unit(packed, tasks)
        backlog.units[unit.number] = unit
    for task in sorted(tasks, key=lambda task: task.number):
        transitioner.track(task)
    for unit in backlog.units.values():
        backlog.enqueue(unit)


def _pack_unit(unit: Unit, transitioner: Transitioner) -> Any:
    tasks = [transitioner.live[number] for number in unit.live]
    return (
        unit.queue_order,
        (unit.number, unit.batch, unit.flop, unit.input_bytes, unit.output_bytes, unit.need),
        (unit.done, unit.canonical, unit.trusted, unit.platform, unit.first_sent, unit.deferred, unit.index),
        unit.clients,
        tuple([(answer.task, answer.client, answer.value, answer.on_time) for answer in unit.answers]),
        tuple([(task.number, task.client, task.sent, task.deadline) for task in tasks]),
    )


def _unpack_unit(packed: Any, tasks: list[LiveTask]) -> Unit:
    queue_order, identity, state, clients, answers, live = packed
    unit = Unit(*identity)
    unit.queue_order = queue_order
    unit.done, unit.canonical, unit.trusted, unit.platform, unit.first_sent, unit.deferred, unit.index = state
    unit.clients = clients
    unit.answers = tuple([Answer(*answer) for answer in answers])
    tasks.extend([LiveTask(task, unit, client, sent, deadline) for task, client, sent, deadline in live])
    return unit


def _values_under(store: MutableMapping[str, Any], prefix: str) -> list[Any]:
    return sorted([value for key, value in store.items() if key.startswith(prefix)])
