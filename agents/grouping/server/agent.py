"""The server's agent. It lends tasks to the teams and recounts their votes. Only it can accept a result."""

from __future__ import annotations

import math
from bisect import bisect_right
from functools import partial

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.measures import credibility, trust
from gridloom.agents.grouping.redundancy import UNDECIDED, independent_votes, tally
from gridloom.agents.grouping.server.appointments import AppointmentManager
from gridloom.agents.grouping.server.registry import Registry, Team
from gridloom.agents.grouping.server.sizing import RedundancySizer
from gridloom.agents.grouping.server.task_table import TaskTable
from gridloom.protocol.agent import handles
from gridloom.protocol.file_transfer import FileServer
from gridloom.protocol.submission import record_task


class Server(DeputyHost, FileServer):
    def __init__(self) -> None:
        super().__init__()
        self._tasks = TaskTable(self.store)
        self._registry = Registry(self.store, self.setup)
        self._appointments = AppointmentManager(self, self._registry, self._tasks.recall)
        self._sizer = RedundancySizer(self.setup, self._registry)
        self._arrived = 0.0
        """The number of tasks that have arrived."""
        self._admit_jobs(0.0)
        self.every(self.settings.beat, self._tick, self.settings.beat)
        self.every(self.settings.regroup, self._appointments.regroup, -self.now % self.settings.regroup)

    def on_resume(self) -> None:
        super().on_resume()
        self._appointments.reset_timeouts()

    def on_end(self) -> None:
        super().on_end()
        tasks = self._tasks
        for copy in tasks.migrated_copies():
            self.record_unfinished(copy.task.id, copy.done_flop)
        submitted = self._arrived if self._arrived < math.inf else tasks.created
        counts = {"lent": tasks.lent(), "accepted": tasks.accepted, "undecided": tasks.undecided}
        self.row("grouping_balance", submitted=int(submitted), unassigned=int(tasks.unassigned(submitted)), **counts)
        for volunteer, record in sorted(self._registry.volunteers.items()):
            self.row(
                "grouping_volunteers",
                host=self.volunteers[volunteer].partition("@")[2],
                team=record.team,
                **{"class": record.classification.class_},
                availability=record.classification.availability,
                service_s=record.classification.service_s,
                **record.outcomes,
                credibility=credibility(**record.outcomes),
                trust=trust(record.outcomes["correct"], record.outcomes["wrong"]),
            )

    @handles(m.Register)
    def on_register(self, message: m.Register, sender: str) -> None:
        self._appointments.register(message)

    @handles(m.Resign)
    def on_resign(self, message: m.Resign, sender: str) -> None:
        self._tasks.keep_migrated(*message.migrated)
        self._appointments.resign(message)

    @handles(m.Progress)
    def on_progress(self, message: m.Progress, sender: str) -> None:
        self._tasks.keep_migrated(message.copy)

    @handles(m.Renew)
    def on_renew(self, renewal: m.Renew, sender: str) -> None:
        if not self._appointments.renew(renewal):
            return
        appointment, tasks = renewal.appointment, self._tasks
        team = self._registry.teams[appointment.team]
        self._registry.count_reported_outcomes(team, renewal)
        for returned in renewal.returned:
            self._reassign(returned, appointment)
        out_of_tasks = False
        if not tasks.lent_since(appointment, renewal.seen_serial):
            out_of_tasks = self._lend(team, renewal.wanted)
        batch = m.Batch(
            team=team.id,
            epoch=appointment.epoch,
            number=renewal.number,
            sent_s=renewal.sent_s,
            serial=tasks.serial,
            tasks=tasks.lent_since(appointment, renewal.seen_serial),
            out_of_tasks=out_of_tasks,
            idle_elsewhere=sum(other.wanted for other in self._starved(except_team=team.id)),
            all_classes_work=self._appointments.all_classes_work(team),
            first_group=team.group == 0,
            partners=tuple([partner.appointment for partner in self._registry.partners(team)]),
            outcomes_acked=team.outcomes_counted,
        )
        self.send(sender, batch)

    @handles(m.Commit)
    def on_commit(self, commit: m.Commit, sender: str) -> None:
        if (record := self._tasks.open.get(commit.task_id)) is not None:
            digest = tally(commit.votes, record.task.votes, self.settings.max_votes)
            if digest is not None:
                self._close(record.task, digest, commit)
            if record.team not in (m.NOBODY, commit.team):
                self._forward(commit, record.team, closed=digest is not None)
        copy_ids = tuple([vote.copy_id for vote in commit.votes])
        voters = tuple([vote.holders[-1] for vote in commit.votes])
        closed = commit.task_id not in self._tasks.open
        self.send(sender, m.Committed(commit.team, commit.task_id, copy_ids, voters, closed))

    def _forward(self, commit: m.Commit, team: int, closed: bool) -> None:
        """Tells the team that has the task about the votes that another team has committed for it."""
        if (deputy := self._registry.teams[team].appointment.deputy) == m.NOBODY:
            return
        if closed:
            self.send(self.address_of(deputy), m.Committed(team, commit.task_id, (), (), True))
        else:
            for vote in commit.votes:
                self.send(self.address_of(deputy), m.Result(team, vote))

    def _admit_jobs(self, due_s: float) -> None:
        """Makes the tasks of the jobs that have arrived available, and sets a timer for the next job."""
        jobs = self.setup.jobs
        arrived = bisect_right(jobs, max(due_s, self.now), key=lambda job: job.arrival_s)
        self._arrived = self.setup.tasks_before[arrived]
        if arrived < len(jobs):
            self.at(jobs[arrived].arrival_s, partial(self._admit_jobs, jobs[arrived].arrival_s))
        for team, renewal in self._appointments.renewals.items():
            self.send(self.address_of(renewal.appointment.deputy), m.WorkReady(team))

    def _tick(self) -> None:
        self._sizer.team_means.cache_clear()
        self._appointments.tick()
        self._finish_if_done()

    def _finish_if_done(self) -> None:
        if self._tasks.accepted + self._tasks.undecided == self.setup.tasks:
            self.finish()

    def _starved(self, except_team: int) -> list[m.Renew]:
        """The latest renewals of the teams that have idle volunteers, while the server has no task for them."""
        if self._tasks.unassigned(self._arrived):
            return []
        return [r for team, r in self._appointments.renewals.items() if r.wanted and team != except_team]

    def _reassign(self, returned: m.ReturnedTask, appointment: m.Appointment) -> None:
        """Lends a returned task to a team with idle volunteers or, if there is none, to the same team again."""
        if self._tasks.is_new_return(returned, appointment.team):
            if starved := self._starved(except_team=appointment.team):
                appointment = starved[0].appointment
                self._appointments.set_wanted(appointment.team, starved[0].wanted - 1)
                self.send(self.address_of(appointment.deputy), m.WorkReady(appointment.team))
            self._tasks.reassign(returned, appointment)

    def _lend(self, team: Team, wanted: int) -> bool:
        """Returns whether no task is left for this team. Enough are reserved for the first group's idle members."""
        tasks, teams = self._tasks, self._registry.teams
        renewals = self._appointments.renewals.items() if team.group == 1 else ()
        reserved = sum(renewal.wanted for other, renewal in renewals if teams[other].group == 0)
        while wanted > 0 and tasks.unassigned(self._arrived) > reserved:
            task = tasks.lend_recalled(team.id) or tasks.lend_new(self._next_task(team), team.appointment)
            self._record("lent", task, team.id)
            wanted -= max(task.copies, task.votes)
        self._appointments.set_wanted(team.id, max(0, wanted))
        return tasks.unassigned(self._arrived) <= reserved

    def _next_task(self, team: Team) -> m.Task:
        job, place = self.setup.locate(self._tasks.created)
        flop, input_bytes, output_bytes = self.setup.jobs[job].task(place)[:3]
        copies, votes, reachable = self._sizer.size(team, flop)
        if not reachable:
            self.record("targets_unreachable", 1)
        return m.Task(self._tasks.created, flop, round(input_bytes), round(output_bytes), copies, votes)

    def _close(self, task: m.Task, digest: int, commit: m.Commit) -> None:
        accepted = digest != UNDECIDED
        self._tasks.close(task.id, accepted)
        votes = independent_votes(commit.votes)
        if accepted and task.votes > 1:
            for vote in votes:
                if len(vote.holders) == 1:  # A copy that has migrated counts for none of its holders.
                    self._registry.count_outcome(vote.holders[0], "correct" if vote.digest == digest else "wrong")
        event = "undecided" if not accepted else "accepted" if digest == m.CORRECT else "accepted_wrong"
        self._record(event, task, commit.team, len(votes))
        if self.setup.from_workload:
            record_task(self, *self.setup.locate(task.id), accepted, wrong=event == "accepted_wrong")
        self._finish_if_done()

    def _record(self, event: str, task: m.Task, team: int, votes_cast: int | None = None) -> None:
        sizes = {"flop": task.flop, "copies": task.copies, "votes": task.votes}
        self.row("grouping_tasks", event=event, task=task.id, team=team, **sizes, cast=votes_cast)
