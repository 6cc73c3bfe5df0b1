"""Runs a server policy: tells it of the server's events, checks what it returns, and saves its state."""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, Generator, Iterator
from itertools import chain
from numbers import Real
from typing import Any

from gridloom.agents.boinc.project_settings import ProjectSetup
from gridloom.agents.boinc.server.backlog import NEW_SIZES_TRIED, UNITS_TRIED
from gridloom.agents.boinc.server.choice import Choice
from gridloom.agents.boinc.server.hosts import HostState
from gridloom.agents.boinc.server.policy.base import ServerPolicy
from gridloom.agents.boinc.server.policy.server_view import Orders, ServerView
from gridloom.agents.boinc.server.policy.views import BatchProgress, Candidate, HostRecord, SentTask, Terms, WorkUnit
from gridloom.agents.boinc.server.scheduler import Scheduler
from gridloom.agents.boinc.server.transitioner import TIMED_OUT, Transitioner
from gridloom.agents.boinc.server.units import NOT_CREATED, Batch, BatchPart, LiveTask, TaskEnd, Unit
from gridloom.protocol.context import AgentContext


class PolicyRunner:
    _host: HostRecord
    """The host whose request is being answered."""

    def __init__(
        self, context: AgentContext, project: ProjectSetup, transitioner: Transitioner, scheduler: Scheduler
    ) -> None:
        self._context = context
        self._transitioner = transitioner
        self._backlog = transitioner.backlog
        self._scheduler = scheduler
        self._search = scheduler.search
        self._name = project.policy.__name__
        self._orders = Orders()
        self._timer = context.timer(self._wake)
        self._timer_at = math.inf
        server = ServerView(context, project.name, transitioner, scheduler.results, self._orders)
        policy = self._policy = project.policy(server, project.policy_params)
        if getattr(policy, "server", None) is not server:
            raise TypeError(
                f"{self._name}.__init__() must call super().__init__(server, params), and leave self.server"
            )
        self._search.policy = policy
        if type(policy).deadline is not ServerPolicy.deadline:
            self._search.own_deadline = self._deadline
        self._picks = type(policy).pick is not ServerPolicy.pick
        self._saved = context.store.get("policy") if context.may_crash else None
        if self._saved is not None:
            self._orders.wake_at, state = self._saved
            policy.restore(pickle.loads(state))
        self._orders.starting = False
        self._carry_out_orders()

    def admitted(self, batch: Batch) -> None:
        self._tell(self._policy.on_batch, BatchProgress(self._transitioner, batch.number))

    def requested(self, host: HostState) -> None:
        self._host = HostRecord(self._transitioner, host)
        self._tell(self._policy.on_request, self._host)

    def sent(self, task: LiveTask) -> None:
        self._tell(self._policy.on_sent, SentTask(self._transitioner, task))

    def reported(self, task: LiveTask, status: str, on_time: bool, elapsed_s: float, ended_unit: bool) -> None:
        task.end = TaskEnd(status, not on_time, elapsed_s)
        self._task_ended(self._policy.on_result, task, ended_unit)

    def timed_out(self, task: LiveTask, ended_unit: bool) -> None:
        task.end = TaskEnd(TIMED_OUT, True, None)
        self._task_ended(self._policy.on_time_out, task, ended_unit)

    def find(self) -> Unit | None:
        """As `Backlog.find`, but the policy may pick."""
        unit = self._pick_unit() if self._picks else self._backlog.find(self._search)
        self._carry_out_orders()
        return unit

    def save(self) -> None:
        """The state is pickled, so that it comes back with its own types. Only this server reads it."""
        self._carry_out_orders()
        if self._context.may_crash:
            state = self._policy.save()
            try:
                saved = self._orders.wake_at, pickle.dumps(state)
            except (TypeError, AttributeError, pickle.PicklingError) as error:
                remedy = "Keep numbers, texts, lists, sets and dicts of them, or write save() and restore()."
                raise TypeError(f"the state of {self._name} cannot be saved: {error}. {remedy}") from None
            if saved != self._saved:
                self._context.store["policy"] = self._saved = saved

    def _tell(self, method: Callable[[Any], None], view: object) -> None:
        method(view)
        self._carry_out_orders()

    def _task_ended(self, method: Callable[[SentTask], None], task: LiveTask, ended_unit: bool) -> None:
        self._tell(method, SentTask(self._transitioner, task))
        if ended_unit:
            self._tell(self._policy.on_unit_ended, WorkUnit(self._transitioner, task.unit))

    def _carry_out_orders(self) -> None:
        orders = self._orders
        if orders.changed_units:
            for unit in dict.fromkeys(orders.changed_units):
                if unit.number in self._backlog.units:
                    self._backlog.requeue(unit, unit.deferred)
            orders.changed_units.clear()
        if orders.wake_at != self._timer_at:
            self._timer_at = orders.wake_at
            if orders.wake_at == math.inf:
                self._timer.cancel()
            else:
                self._timer.set(orders.wake_at)

    def _wake(self) -> None:
        self._orders.wake_at = self._timer_at = math.inf
        self._scheduler.catch_up()
        self._policy.on_wake()
        self._carry_out_orders()
        self._scheduler.commit()

    def _deadline(self, unit: Unit, choice: Choice, run_s: float, usual: float) -> float:
        deadline = self._policy.deadline(Candidate(self._transitioner, Terms(unit, choice, run_s, usual)))
        now = self._context.now
        if isinstance(deadline, bool) or not isinstance(deadline, Real) or not now < float(deadline) < math.inf:
            wanted = f"a time after now, which is {now:g}, such as self.server.now + 3600"
            raise TypeError(f"{self._name}.deadline() must return {wanted}, not {deadline!r:.100}")
        return float(deadline)

    def _pick_unit(self) -> Unit | None:
        """If it picks nothing, a continuous project discards the new units that it showed, if others may differ."""
        backlog, search = self._backlog, self._search
        looked: list[Unit] = []
        skipped: list[Unit] = []
        new: list[BatchPart] = []
        unit = self._ask(chain(self._waiting(looked, skipped), self._new(new)))
        passed = [one for one in (looked if unit is None else skipped) if search.wants(one.app)]
        backlog.note_skipped(passed, unit is not None or len(looked) == UNITS_TRIED)
        for _ in range(1, NEW_SIZES_TRIED):
            differing = [part for part in new if not (part.app.same_estimates and part.app.same_files)]
            if unit is not None or not differing:
                break
            for part in differing:
                backlog.pass_over(part)
            new.clear()
            unit = self._ask(self._new(new))
        if unit is not None and unit.number == NOT_CREATED:
            backlog.create(backlog.batches[unit.batch].parts[unit.app.index])
        return unit

    def _ask(self, terms: Iterator[Terms]) -> Unit | None:
        first = next(terms, None)
        if first is None:
            return None
        shown: set[Terms] = set()

        def candidates() -> Generator[Candidate, None, None]:
            for one in chain([first], terms):
                shown.add(one)
                yield Candidate(self._transitioner, one)

        offered = candidates()
        picked = self._policy.pick(self._host, offered)
        offered.close()
        if picked is None:
            return None
        if not isinstance(picked, Candidate) or picked._of not in shown:
            raise TypeError(
                f"{self._name}.pick() must return one of this call's candidates or None, not {picked!r:.100}"
            )
        search, one = self._search, picked._of
        search.choice, search.run_s, search.deadline = one.choice, one.run_s, one.deadline
        return one.unit

    def _waiting(self, looked: list[Unit], skipped: list[Unit]) -> Iterator[Terms]:
        for unit in self._backlog.in_order(self._search):
            looked.append(unit)
            if self._search.takes(unit):
                yield from self._terms(unit)
            else:
                skipped.append(unit)
            if len(looked) == UNITS_TRIED or self._search.exhausted:
                return

    def _new(self, shown: list[BatchPart]) -> Iterator[Terms]:
        for app in self._search.apps:
            part = self._backlog.next_taken(self._search, app)
            if part is not None:
                shown.append(part)
                yield from self._terms(part.peek())

    def _terms(self, unit: Unit) -> list[Terms]:
        """For a unit that the search has just taken: in that version, and in each slower one that passes."""
        search = self._search
        assert search.choice is not None
        terms = [Terms(unit, search.choice, search.run_s, search.deadline)]
        for choice in search.choices[search.choices.index(search.choice) + 1 :]:
            if search.takes_as(unit, choice):
                terms.append(Terms(unit, choice, search.run_s, search.deadline))
        return terms
