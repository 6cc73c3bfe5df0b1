"""The server's agent. It lends tasks to the teams and recounts their votes. Only it can accept a result."""

from __future__ import annotations

import math

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.measures import credibility, trust
from gridloom.agents.grouping.parts import CORRECT, NOBODY, IdleCores, Task, Vote
from gridloom.agents.grouping.redundancy import UNDECIDED, independent_votes, tally
from gridloom.agents.grouping.server.appointments import AppointmentManager
from gridloom.agents.grouping.server.lender import Lender
from gridloom.agents.grouping.server.registry import Registry
from gridloom.agents.grouping.server.supply import OwnTasks, Supply, count_ready
from gridloom.agents.grouping.server.task_table import TaskTable
from gridloom.protocol.agent import handles
from gridloom.protocol.file_transfer import FileServer
from gridloom.protocol.scheduling.ready_queue import SchedulerAgent


class Server(DeputyHost, FileServer, SchedulerAgent):
    def __init__(self) -> None:
        super().__init__()
        self._tasks = tasks = TaskTable(self.store, self.setup)
        self._registry = Registry(self.store, self.setup)
        self._appointments = AppointmentManager(self, self._registry, tasks.recall)
        self._supply: Supply
        if self.setup.workload is None:
            self._supply = OwnTasks(self.setup.own_tasks, tasks, self)
        else:
            self._supply = self.open_queue(self.setup.workload, self._on_ready, held=tasks.open)
        self._lender = Lender(self, self._supply, tasks, self._registry, self._appointments)
        self._waiting: set[int] = set()
        """The teams that have been told that there is no task for them."""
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
        ready = 0 if count_ready(self._supply) == math.inf else int(count_ready(self._supply))
        counts = {"lent": tasks.lent(), "accepted": tasks.accepted, "undecided": tasks.undecided}
        self.row("grouping_balance", submitted=tasks.created + ready, unassigned=tasks.recalled() + ready, **counts)
        for volunteer, record in sorted(self._registry.volunteers.items()):
            self.row(
                "grouping_volunteers",
                host=self.roles.volunteers[volunteer].partition("@")[2],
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
            self._lender.reassign(returned, appointment)
        out_of_tasks = False
        if not tasks.lent_since(appointment, renewal.seen_serial):
            out_of_tasks = self._lender.lend(team, IdleCores.of(renewal.wanted))
        if out_of_tasks:
            self._waiting.add(team.id)
        batch = m.Batch(
            team=team.id,
            epoch=appointment.epoch,
            number=renewal.number,
            sent_s=renewal.sent_s,
            serial=tasks.serial,
            tasks=tasks.lent_since(appointment, renewal.seen_serial),
            out_of_tasks=out_of_tasks,
            idle_elsewhere=self._lender.idle_elsewhere(team.id).compact,
            all_classes_work=self._lender.all_classes_work(team),
            first_group=team.group == 0,
            partners=tuple([partner.appointment for partner in self._registry.partners(team)]),
            outcomes_acked=team.outcomes_counted,
        )
        self.roles.send(sender, batch)

    @handles(m.Commit)
    def on_commit(self, commit: m.Commit, sender: str) -> None:
        if (record := self._tasks.open.get(commit.task_id)) is not None:
            task, votes = record.task, independent_votes(commit.votes)
            digest = tally(votes, task.votes, self.settings.max_votes)
            if digest is None:
                votes = self._tasks.collect_votes(task.id, votes)
                if next(self._lender.voters_left(task, votes), None) is None:
                    digest = tally(votes, task.votes, max_votes=len(votes))
                elif record.team == commit.team:
                    self._lender.pass_to_voters(task, votes, commit.team)
            if digest is not None:
                self._close(task, digest, votes, commit.team)
            if record.team not in (NOBODY, commit.team):
                self._forward(commit, record.team, closed=digest is not None)
        copy_ids = tuple([vote.copy_id for vote in commit.votes])
        voters = tuple([vote.holders[-1] for vote in commit.votes])
        closed = commit.task_id not in self._tasks.open
        self.roles.send(sender, m.Committed(commit.team, commit.task_id, copy_ids, voters, closed))

    def _forward(self, commit: m.Commit, team: int, closed: bool) -> None:
        """Tells the team that has the task about the votes that another team has committed for it."""
        if (deputy := self._registry.teams[team].appointment.deputy) == NOBODY:
            return
        if closed:
            self.roles.send(self.roles.address_of(deputy), m.Committed(team, commit.task_id, (), (), True))
        else:
            for vote in commit.votes:
                self.roles.send(self.roles.address_of(deputy), m.Result(team, vote))

    def _on_ready(self) -> None:
        """Tells every deputy of a bag that arrives. A workflow releases tasks far more often, so only some hear."""
        tell_all = self.setup.workload is not None and self.setup.workload.is_plain
        for team in self._appointments.renewals:
            if tell_all or team in self._waiting:
                self._lender.wake(team)
        self._waiting.clear()

    def _tick(self) -> None:
        self._lender.sizer.team_means.cache_clear()
        self._appointments.tick()

    def _close(self, task: Task, digest: int, votes: list[Vote], team: int) -> None:
        accepted = digest != UNDECIDED
        self._tasks.close(task.id, accepted)
        if accepted and task.votes > 1:
            for vote in votes:
                if len(vote.holders) == 1:  # A copy that has migrated counts for none of its holders.
                    self._registry.count_outcome(vote.holders[0], "correct" if vote.digest == digest else "wrong")
        event = "undecided" if not accepted else "accepted" if digest == CORRECT else "accepted_wrong"
        self._lender.record_task_event(event, task, team, len(votes))
        self._supply.end(task.id, accepted, wrong=event == "accepted_wrong")
