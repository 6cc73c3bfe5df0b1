# Compiled with mypyc.
"""Saves a server's state in its `store` and restores it, so a crash loses no unit or answer and counts none twice."""

from __future__ import annotations

from collections.abc import Iterable, MutableMapping
from typing import Any

from gridloom.agents.boinc.server.hosts import Average, HostState
from gridloom.agents.boinc.server.transitioner import TIMED_OUT, Transitioner
from gridloom.agents.boinc.server.units import (
    USUAL_DETAILS,
    Answer,
    Batch,
    LiveTask,
    TaskEnd,
    Unit,
    UnitDetails,
    UnitSpec,
)


def stored_units(store: Iterable[str]) -> list[int]:
    return [int(key.removeprefix("unit/")) for key in store if key.startswith("unit/")]


class StateStore:
    def __init__(self, transitioner: Transitioner, store: MutableMapping[str, Any] | None) -> None:
        """There is no `store` for a server that cannot crash."""
        self._transitioner = transitioner
        self._backlog = transitioner.backlog
        self._validator = transitioner.validator
        self._hosts = transitioner.hosts
        self._store: Any = store

    def save_changes(self) -> None:
        transitioner, backlog = self._transitioner, self._backlog
        if self._store is not None:
            self._save_hosts()
            self._save_backlog()
        if backlog.changed_units or backlog.changed_batches:
            backlog.changed_units.clear()
            backlog.changed_batches.clear()
        if (
            transitioner.new_clients
            or transitioner.changed_words
            or self._validator.changed_clients
            or self._hosts.changed
        ):
            transitioner.new_clients.clear()
            transitioner.changed_words.clear()
            self._validator.changed_clients.clear()
            self._hosts.changed.clear()

    def restore(self) -> None:
        if self._store is None:
            return
        transitioner, backlog, store = self._transitioner, self._backlog, self._store
        for client, platform in self._values_under("client/"):
            transitioner.note_client(client, platform)
        transitioner.new_clients.clear()
        transitioner.reported.update(self._values_under("reported/"))
        self._validator.consecutive_valid.update(self._values_under("streak/"))
        for packed in self._values_under("host/"):
            self._restore_host(packed)
        for key, average in store.get("scales", ()):
            _restore_average(self._hosts.across_hosts(key), average)
        numbers, times = store.get("overtaken", ((), ()))
        backlog.skips = dict(zip(numbers, times, strict=True))
        backlog.failures.update(self._values_under("failures/"))
        counters: Any = store.get("counters", (0, 0, 0, 0))
        backlog.next_batch, backlog.next_unit, backlog.sequence, transitioner.newest_task = counters
        for packed in self._values_under("batch/"):
            batch = backlog.open_batch(packed[0])
            for part, created, done in zip(batch.parts, packed[1::2], packed[2::2], strict=True):
                part.created = created
                backlog.count_done(batch, part, done)
        tasks: list[LiveTask] = []
        units = [self._unpack_unit(packed, tasks) for packed in self._values_under("unit/")]
        for task in sorted(tasks, key=lambda task: task.number):
            transitioner.track(task)
        for unit in units:
            backlog.units.put(unit.number, unit)
            backlog.enqueue(unit)

    def _save_hosts(self) -> None:
        transitioner, hosts, store = self._transitioner, self._hosts, self._store
        for client, platform in transitioner.new_clients:
            store[f"client/{client}"] = (client, platform)
        for client in self._validator.changed_clients:
            store[f"streak/{client}"] = (client, self._validator.consecutive_valid[client])
        for word in transitioner.changed_words:
            store[f"reported/{word}"] = (word, transitioner.reported[word])
        for host in dict.fromkeys(hosts.changed):
            store[f"host/{host.name}"] = _pack_host(host)
        if hosts.scales_changed:
            hosts.scales_changed = False
            store["scales"] = tuple([(key, (one.count, one.mean)) for key, one in hosts.scales.items()])

    def _save_backlog(self) -> None:
        backlog, store = self._backlog, self._store
        if backlog.skips_changed:
            backlog.skips_changed = False
            store["overtaken"] = (tuple(backlog.skips), tuple(backlog.skips.values()))
        if not (backlog.changed_units or backlog.changed_batches):
            return
        for unit in dict.fromkeys(backlog.changed_units):
            if unit.number in backlog.units:
                store[f"unit/{unit.number}"] = _pack_unit(unit)
            else:
                del store[f"unit/{unit.number}"]
        for batch in dict.fromkeys(backlog.changed_batches):
            if batch.number in backlog.failures:
                store[f"failures/{batch.number}"] = (batch.number, backlog.failures[batch.number])
            if batch.number in backlog.batches:
                store[f"batch/{batch.number}"] = _pack_batch(batch)
            else:
                del store[f"batch/{batch.number}"]
        store["counters"] = (backlog.next_batch, backlog.next_unit, backlog.sequence, self._transitioner.newest_task)

    def _unpack_unit(self, packed: Any, tasks: list[LiveTask]) -> Unit:
        queue_order, (number, index, batch, app), sizes, state, clients, answers, live, details = packed
        spec = UnitSpec(batch, self._backlog.apps[app], sizes[0], sizes[1], sizes[2])
        spec.estimate_flop, spec.threads, spec.memory_bytes = sizes[3:]
        unit = Unit(number, index, spec)
        unit.added_order, unit.queue_order, unit.clients = queue_order, queue_order, clients
        unit.need, unit.done, unit.canonical, unit.first_sent, unit.deferred = state
        unit.answers = tuple([_unpack_answer(answer) for answer in answers])
        tasks += [_unpack_task(task, unit) for task in live]
        if details:
            _restore_details(unit, details)
        return unit

    def _restore_host(self, packed: Any) -> None:
        number, name, hardware, latest, counts, turnaround, versions, cancels = packed
        host = self._hosts.by_name[name] = HostState(number, name)
        host.platform, host.user, host.speed, host.cores, host.gpus, host.apps = hardware
        host.on_fraction, host.last_seen, host.last_timed_out = latest
        host.sent, host.valid, host.invalid, host.errors, host.timed_out = counts
        _restore_average(host.turnaround, turnaround)
        for key, quota, day, sent_today, scale in versions:
            record = self._hosts.version(host, key)
            record.quota, record.day, record.sent_today = quota, day, sent_today
            _restore_average(record.scale, scale)
        host.cancels = dict(cancels)

    def _values_under(self, prefix: str) -> list[Any]:
        return sorted([value for key, value in self._store.items() if key.startswith(prefix)])


def _pack_batch(batch: Batch) -> Any:
    counts = [batch.number]
    for part in batch.parts:
        counts += [part.created, part.done]
    return tuple(counts)


def _pack_unit(unit: Unit) -> Any:
    spec = unit.spec
    return (
        unit.queue_order,
        (unit.number, unit.index, spec.batch, spec.app.index),
        (spec.flop, spec.input_bytes, spec.output_bytes, spec.estimate_flop, spec.threads, spec.memory_bytes),
        (unit.need, unit.done, unit.canonical, unit.first_sent, unit.deferred),
        unit.clients,
        tuple([_pack_answer(answer) for answer in unit.answers]),
        tuple([_pack_task(task) for task in unit.live]),
        None if unit.details is USUAL_DETAILS else _pack_details(unit.details),
    )


def _pack_details(details: UnitDetails) -> Any:
    return (
        (details.failed, details.trusted, details.platform, details.users, details.answered, details.returned),
        (details.added_replicas, details.cancelled, details.errors, details.retries),
        tuple([_pack_task(task) for task in details.overdue]),
    )


def _restore_details(unit: Unit, packed: Any) -> None:
    details = unit.own_details()
    details.failed, details.trusted, details.platform, details.users, details.answered, details.returned = packed[0]
    details.added_replicas, details.cancelled, details.errors, details.retries = packed[1]
    details.overdue = tuple([_unpack_task(task, unit) for task in packed[2]])
    for task in details.overdue:
        task.end = TaskEnd(TIMED_OUT, True, None)


def _pack_answer(answer: Answer) -> Any:
    return answer.task, answer.client, answer.value, answer.on_time, answer.version, answer.scale, answer.turnaround_s


def _unpack_answer(packed: Any) -> Answer:
    answer = Answer(*packed[:4])
    answer.version, answer.scale, answer.turnaround_s = packed[4:]
    return answer


def _pack_task(task: LiveTask) -> Any:
    terms: Any = (task.version, task.gpu, task.run_s, task.scale, task.turns, task.cancelled)
    return (task.number, task.client, task.sent, task.deadline, *terms)


def _unpack_task(packed: Any, unit: Unit) -> LiveTask:
    task = LiveTask(packed[0], unit, packed[1], packed[2], packed[3])
    task.version, task.gpu, task.run_s, task.scale, task.turns, task.cancelled = packed[4:]
    return task


def _pack_host(host: HostState) -> Any:
    versions = host.versions.items()
    return (
        host.number,
        host.name,
        (host.platform, host.user, host.speed, host.cores, host.gpus, host.apps),
        (host.on_fraction, host.last_seen, host.last_timed_out),
        (host.sent, host.valid, host.invalid, host.errors, host.timed_out),
        (host.turnaround.count, host.turnaround.mean),
        tuple([(key, one.quota, one.day, one.sent_today, (one.scale.count, one.scale.mean)) for key, one in versions]),
        tuple(host.cancels.items()),
    )


def _restore_average(average: Average, packed: Any) -> None:
    average.count, average.mean = packed
