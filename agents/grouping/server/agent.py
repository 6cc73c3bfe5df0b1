"""The server: it lends tasks to the teams, recounts their votes, and alone accepts a result."""

from __future__ import annotations

import math
from bisect import bisect_right
from functools import partial

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.host import DeputyHost
from gridloom.agents.grouping.measures import credibility, trust
from gridloom.agents.grouping.redundancy import UNDECIDED, independent, verdict
from gridloom.agents.grouping.server.appointments import Staffing
from gridloom.agents.grouping.server.registry import Roster, Team
from gridloom.agents.grouping.server.sizing import Sizing
from gridloom.agents.grouping.server.task_table import Loans
from gridloom.model.workload import FiniteWorkload, Task
from gridloom.protocol.agent import handles
from gridloom.protocol.file_transfer import Transfer
from gridloom.protocol.submission import record_task


class Server(DeputyHost):
    def __init__(self) -> None:
        super().__init__()
        workload = self.setup.workload
        self._listed = workload if isinstance(workload, FiniteWorkload) else None
        self._loans = Loans(self.store, self._task)
        self._roster = Roster(self.store, self.setup)
        self._staffing = Staffing(self, self._roster, self._loans.recall)
        self._sizing = Sizing(self.setup, self._roster)
        self._arrived = 0.0
        self._arrive(self.now)
        self.every(self.settings.beat, self._tick, self.settings.beat)
        self.every(self.settings.regroup, self._staffing.regroup, -self.now % self.settings.regroup)

    def on_resume(self) -> None:
        super().on_resume()
        self._staffing.pardon()

    def on_end(self) -> None:
        super().on_end()
        loans = self._loans
        for copy in loans.progress():
            self.note_unfinished(copy.work.task, copy.work.flop - copy.flop)
        submitted = min(self._arrived, self.setup.tasks if self.setup.tasks < math.inf else loans.issued)
        counts = {"lent": loans.lent(), "accepted": loans.accepted, "undecided": loans.undecided}
        self.row("grouping_balance", submitted=int(submitted), unassigned=int(loans.unassigned(submitted)), **counts)
        for volunteer, member in sorted(self._roster.members.items()):
            correct, wrong, unfinished = member.record
            self.row(
                "grouping_volunteers",
                host=self.volunteers[volunteer].partition("@")[2],
                team=member.team,
                **{"class": member.standing.grade},
                availability=member.standing.availability,
                service_s=member.standing.service_s,
                correct=correct,
                wrong=wrong,
                unfinished=unfinished,
                credibility=credibility(correct, wrong, unfinished),
                trust=trust(correct, wrong),
            )

    @handles(m.Register)
    def register(self, message: m.Register, sender: str) -> None:
        self._staffing.register(message)

    @handles(m.Resign)
    def take_resignation(self, message: m.Resign, sender: str) -> None:
        for copy in message.migrated:
            self._loans.keep_progress(copy)
        self._staffing.resign(message)

    @handles(m.Progress)
    def take_progress(self, message: m.Progress, sender: str) -> None:
        self._loans.keep_progress(message.copy)

    @handles(m.Renew)
    def renew(self, renewal: m.Renew, sender: str) -> None:
        if not self._staffing.renew(renewal):
            return
        office, loans = renewal.office, self._loans
        team = self._roster.teams[office.team]
        self._count_reports(team, renewal)
        for returned in renewal.returned:
            self._pass_on(returned, office)
        dry = False
        if not loans.unseen(office, renewal.seen):
            dry = self._lend(team, renewal.wanted)
        batch = m.Batch(
            team=team.id,
            epoch=office.epoch,
            number=renewal.number,
            sent_s=renewal.sent_s,
            serial=loans.serial,
            loans=tuple(loans.unseen(office, renewal.seen)),
            dry=dry,
            idle_elsewhere=sum(other.wanted for other in self._starved(team.id)),
            everyone_works=self._staffing.everyone_works(team),
            first=team.side == 0,
            partners=tuple([partner.office for partner in self._roster.partners(team)]),
            reported=team.reported,
        )
        self.send(sender, batch)

    @handles(m.Commit)
    def commit(self, commit: m.Commit, sender: str) -> None:
        lent = self._loans.open.get(commit.task)
        digest = None if lent is None else verdict(commit.votes, lent.work.votes, self.settings.max_votes)
        if lent is not None and digest is not None:
            self._close(lent.work, digest, commit)
        deputy = m.NOBODY if lent is None or lent.team == m.NOBODY else self._roster.teams[lent.team].office.deputy
        if lent is not None and lent.team != commit.team and deputy != m.NOBODY:
            closed = [m.Committed(lent.team, commit.task, (), (), True)]
            for news in closed if digest is not None else [m.Result(lent.team, vote) for vote in commit.votes]:
                self.send(self.address_of(deputy), news)
        copies, voters = tuple([vote.copy for vote in commit.votes]), tuple([vote.holders[-1] for vote in commit.votes])
        self.send(sender, m.Committed(commit.team, commit.task, copies, voters, commit.task not in self._loans.open))

    @handles(Transfer)
    def transfer(self, message: Transfer, sender: str) -> Transfer:
        return message.answer()

    def _task(self, number: int) -> Task:
        bag, place = (0, number) if self._listed is None else self._listed.locate(number)
        found = self.setup.workload.bag(bag)
        assert found is not None
        return found.task(place)

    def _arrive(self, time_s: float) -> None:
        listed = self._listed
        if listed is None:
            self._arrived = self.setup.tasks
            return
        bags = bisect_right(listed.bags, max(time_s, self.now), key=lambda bag: bag.arrival_s)
        self._arrived = listed.firsts[bags]
        if bags < len(listed.bags):
            self.at(listed.bags[bags].arrival_s, partial(self._arrive, listed.bags[bags].arrival_s))
        for team, renewal in self._staffing.renewals.items():
            self.send(self.address_of(renewal.office.deputy), m.WorkReady(team))

    def _tick(self) -> None:
        self._sizing.forget()
        self._staffing.tick()
        self._finish_if_done()

    def _finish_if_done(self) -> None:
        if self._loans.accepted + self._loans.undecided == self.setup.tasks:
            self.finish()

    def _starved(self, but: int) -> list[m.Renew]:
        """The other teams that have idle volunteers, once the server has nothing for them."""
        if self._loans.unassigned(self._arrived):
            return []
        return [renewal for team, renewal in self._staffing.renewals.items() if renewal.wanted and team != but]

    def _pass_on(self, returned: m.Returned, office: m.Office) -> None:
        """To a team with idle volunteers, or else back."""
        if self._loans.is_from(returned, office.team):
            for renewal in self._starved(office.team)[:1]:
                office = renewal.office
                self._staffing.still_wants(office.team, renewal.wanted - 1)
                self.send(self.address_of(office.deputy), m.WorkReady(office.team))
            self._loans.pass_on(returned, office)

    def _count_reports(self, team: Team, renewal: m.Renew) -> None:
        if reports := renewal.reports[team.reported - renewal.reported :]:
            for report in reports:
                self._roster.count(*report)
            team.reported += len(reports)
            self._roster.save_team(team)

    def _lend(self, team: Team, wanted: int) -> bool:
        """Returns whether tasks ran short. Enough are kept back for the idle members of the first group."""
        loans, teams = self._loans, self._roster.teams
        renewals = self._staffing.renewals.values() if team.side else ()
        kept = sum(renewal.wanted for renewal in renewals if not teams[renewal.office.team].side)
        while wanted > 0 and loans.unassigned(self._arrived) > kept:
            work = loans.lend(team.office, partial(self._redundancy, team))
            self._note("lent", work, team.id)
            wanted -= max(work.copies, work.votes)
        self._staffing.still_wants(team.id, max(0, wanted))
        return loans.unassigned(self._arrived) <= kept

    def _redundancy(self, team: Team, flop: float) -> tuple[int, int]:
        copies, votes, reachable = self._sizing.of(team, flop)
        if not reachable:
            self.record("targets_unreachable", 1)
        return copies, votes

    def _close(self, work: m.Work, digest: int, commit: m.Commit) -> None:
        accepted = digest != UNDECIDED
        self._loans.close(work.task, accepted)
        votes = independent(commit.votes)
        for vote in votes if accepted and work.votes > 1 else ():
            if len(vote.holders) == 1:  # Nobody is blamed or praised for a copy that has migrated.
                self._roster.count(vote.holders[0], "correct" if vote.digest == digest else "wrong")
        event = "undecided" if not accepted else "accepted" if digest == m.RIGHT else "accepted_wrong"
        self._note(event, work, commit.team, len(votes))
        if self._listed is not None:
            record_task(self, *self._listed.locate(work.task), accepted, wrong=event == "accepted_wrong")
        self._finish_if_done()

    def _note(self, event: str, work: m.Work, team: int, cast: int | None = None) -> None:
        sizes = {"flop": work.flop, "copies": work.copies, "votes": work.votes}
        self.row("grouping_tasks", event=event, task=work.task, team=team, **sizes, cast=cast)
