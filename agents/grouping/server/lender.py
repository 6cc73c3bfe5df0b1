"""Decides which tasks the server lends to which team."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.deputy.members import roomiest
from gridloom.agents.grouping.parts import Appointment, IdleCores, ReturnedTask, Task, Vote, Work
from gridloom.agents.grouping.server.appointments import AppointmentManager
from gridloom.agents.grouping.server.registry import Registry, Team
from gridloom.agents.grouping.server.sizing import RedundancySizer
from gridloom.agents.grouping.server.supply import Supply, count_ready
from gridloom.agents.grouping.server.task_table import TaskTable


class Lender:
    def __init__(
        self,
        server: DeputyHost,
        supply: Supply,
        tasks: TaskTable,
        registry: Registry,
        appointments: AppointmentManager,
    ) -> None:
        self.sizer = RedundancySizer(server.setup, registry)
        self._server = server
        self._supply = supply
        self._tasks = tasks
        self._registry = registry
        self._appointments = appointments

    def lend(self, team: Team, wanted: IdleCores) -> bool:
        """Returns whether no task is left for this team. Enough are reserved for the first group's idle cores."""
        tasks, teams, memory_bytes = self._tasks, self._registry.teams, wanted.memory_bytes
        others = self._appointments.wanted.items() if team.group == 1 else ()
        reserved = sum(idle.count for other, idle in others if teams[other].group == 0 and self._has_task_for(idle))
        while (has_task := self._unassigned() > reserved and self._has_task_for(wanted)) and wanted.count:
            task = tasks.lend_recalled(team.appointment, memory_bytes)
            task = task or tasks.lend_new(self._next_task(team, memory_bytes), team.appointment)
            self.record_task_event("lent", task, team.id)
            wanted = wanted.less(task, max(task.copies, task.votes))
        self._appointments.wanted[team.id] = wanted
        return not has_task

    def record_task_event(self, event: str, task: Task, team: int, votes_cast: int | None = None) -> None:
        sizes = {"flop": task.flop, "copies": task.copies, "votes": task.votes}
        self._server.row("grouping_tasks", event=event, task=task.id, team=team, **sizes, cast=votes_cast)

    def idle_elsewhere(self, team: int) -> IdleCores:
        starved = self._starved(except_team=team).values()
        rooms = roomiest([room for idle in starved for room in idle.rooms]) if all(i.rooms for i in starved) else ()
        return IdleCores(sum(idle.count for idle in starved), rooms)

    def reassign(self, returned: ReturnedTask, appointment: Appointment) -> None:
        """Lends a returned task to a team that can start it or, if there is none, to the same team again.

        A task that needs memory stays here in that case, for the first team that has enough.
        """
        if not self._tasks.is_new_return(returned, appointment.team):
            return
        task, appointments = self._tasks.open[returned.task_id].task, self._appointments
        starved = self._starved(except_team=appointment.team)
        if teams := [team for team, idle in starved.items() if idle.can_start(task)]:
            # A task that needs voters visits the teams in turn, since two of them might pass it back and forth.
            team = min(teams, key=lambda team: (team < appointment.team, team)) if task.votes else teams[0]
            appointments.wanted[team] = starved[team].less(task)
            self.wake(team)
            self._tasks.reassign(returned, appointments.renewals[team].appointment)
        else:
            self._tasks.reassign(returned, None if task.memory_bytes else appointment)

    def wake(self, team: int) -> None:
        deputy = self._appointments.renewals[team].appointment.deputy
        self._server.roles.send(self._server.roles.address_of(deputy), m.WorkReady(team))

    def all_classes_work(self, team: Team) -> bool:
        """B and D take tasks too at a site whose A and C are absent, or lack the memory for a task that is due."""
        appointments = self._appointments
        if self._server.settings.all_classes_work or not appointments.has_a_or_c(team.site):
            return True
        if not self._server.setup.hardware.memory_varies:
            return False
        workers, others = appointments.memories(team.site)
        if not (workers and others):
            return False
        due = list(self._tasks.needs)
        if (number := self._supply.peek(others)) is not None:
            due.append((self._server.setup.hardware.least_memory(self._supply.task(number)), 1))
        return any(0 < size <= others and (len(workers) < hosts or workers[hosts - 1] < size) for size, hosts in due)

    def voters_left(self, task: Task, votes: Iterable[Vote]) -> Iterator[int]:
        """The volunteers that had no part in these votes and could cast another, present or not."""
        holders, registry = {holder for vote in votes for holder in vote.holders}, self._registry
        for volunteer, room in enumerate(self._server.setup.hardware.rooms):
            if volunteer not in holders and room.fits_when_idle(task):
                record = registry.volunteers.get(volunteer)
                if (
                    record is None
                    or record.classification.class_ in "AC"
                    or self.all_classes_work(registry.teams[record.team])
                ):
                    yield volunteer

    def pass_to_voters(self, task: Task, votes: Iterable[Vote], team: int) -> None:
        """Lends a task to a team that has a voter for it, if its own has none. That may be too full to ask for it.

        Its former deputy goes on committing its votes, which are forwarded.
        """
        appointments, records, other = self._appointments, self._registry.volunteers, None
        for volunteer in self.voters_left(task, votes):
            if volunteer in records and appointments.is_present(volunteer):
                if records[volunteer].team == team:
                    return
                other = other or appointments.renewals.get(records[volunteer].team)
        if other is not None:
            self._tasks.move(task, other.appointment.team)
            self.wake(other.appointment.team)

    def _unassigned(self) -> float:
        return count_ready(self._supply) + self._tasks.recalled()

    def _has_task_for(self, idle: IdleCores) -> bool:
        memory_bytes = idle.memory_bytes
        return self._tasks.first_recalled(memory_bytes) is not None or self._supply.peek(memory_bytes) is not None

    def _starved(self, except_team: int) -> dict[int, IdleCores]:
        """By team, the cores that are idle while the server has no task for them."""
        none_left = not self._unassigned()
        return {
            team: idle
            for team, idle in self._appointments.wanted.items()
            if idle.count and team != except_team and (none_left or not self._has_task_for(idle))
        }

    def _next_task(self, team: Team, memory_bytes: float) -> Task:
        number = self._supply.take(memory_bytes)
        task = self._supply.task(number)
        copies, votes, reachable = self.sizer.size(team, task)
        if not reachable:
            self._server.record("targets_unreachable", 1)
        is_serial = task.threads == 1 and not task.memory_bytes
        work = task.flop if is_serial else Work(task.flop, task.threads, task.memory_bytes)
        return Task(number, work, round(task.input_bytes), round(task.output_bytes), copies, votes)
