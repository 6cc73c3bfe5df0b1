"""The scheduler of one team for one epoch. It lives on a volunteer, or on the server."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from gridloom.agents.grouping import messages as m
from gridloom.agents.grouping.deputy.copy_monitor import Oversight
from gridloom.agents.grouping.deputy.dispatch import Dispatch, Match
from gridloom.agents.grouping.deputy.lending import Partners
from gridloom.agents.grouping.deputy.members import Crew, Hand
from gridloom.agents.grouping.deputy.server_session import Liaison
from gridloom.agents.grouping.deputy.task_queue import MIGRATED, Board
from gridloom.agents.grouping.setup import GroupingAgent
from gridloom.protocol.liveness import FailureDetector, SequenceNumbers
from gridloom.protocol.retries import DecisionCache, Outbox


class Deputy:
    """It hears its volunteers and gives them work. What becomes of each copy is for `Oversight`."""

    def __init__(self, agent: GroupingAgent, office: m.Office) -> None:
        self.office = office
        self._agent = agent
        self._settings = settings = agent.settings
        self._board = board = Board((office.team, office.epoch), settings.max_votes)
        self._crew = crew = Crew()
        self._dispatch = Dispatch(settings, board, crew)
        self._server = Liaison(agent, office, board, crew)
        self._partners = Partners(agent, office, board, crew)
        self._copies = copies = Oversight(agent, office, board, self._server, self._partners, self._soon)
        self._volunteers: FailureDetector[int] = FailureDetector(settings.dead)
        self._runs: Outbox[int] = Outbox(agent, settings.beat, self._server.leased)
        self._latest = SequenceNumbers()
        self._borrowed: DecisionCache[m.CopyId, bool] = DecisionCache()
        self._due = False
        self._stopped = False
        self._handlers: dict[type, Callable[[Any], object]] = {
            m.Beat: self._beat,
            m.Depart: self._depart,
            m.Handover: lambda message: copies.handover(message.copy),
            m.Result: lambda message: copies.result(message.vote, forwarded=True),
            m.Batch: self._batch,
            m.WorkReady: lambda _: self._server.renew(self._dispatch.wanted()),
            m.Committed: copies.committed,
            m.Notice: self._notice,
            m.Lend: self._lend,
            m.Declined: self._declined,
        }
        self._timer = agent.every(settings.beat, self._tick)

    def receive(self, message: m.ToTeam) -> None:
        self._handlers[type(message)](message)

    def migrated(self) -> tuple[m.Copy, ...]:
        return tuple(self._board.waiting(MIGRATED))

    def held(self) -> list[m.Copy]:
        """The copies with progress that it keeps for a volunteer, or until another has taken them."""
        copies = (*self.migrated(), *self._board.offered(), *self._server.returning())
        return [copy for copy in copies if copy.holders]

    def stop(self) -> None:
        self._stopped = True
        self._timer.cancel()
        self._runs.clear()
        self._partners.lending.clear()
        self._server.stop()

    def pardon(self) -> None:
        self._volunteers.pardon(self._agent.now)
        self._copies.pardon()

    def _tick(self) -> None:
        for volunteer in self._volunteers.dead(self._agent.now):
            self._remove(volunteer)
        self._copies.tick()
        self._give_out()
        self._server.return_unserved()
        self._server.renew(self._dispatch.wanted())
        self._tell_partners(anyway=True)

    def _soon(self) -> None:
        """All that happens at one instant is weighed together."""
        if not self._due:
            self._due = True
            self._agent.at(self._agent.now, self._act)

    def _act(self) -> None:
        self._due = False
        if not self._stopped:
            self._give_out()
            self._server.ask_for(self._dispatch.wanted())
            self._tell_partners(anyway=False)

    def _give_out(self) -> None:
        if self._server.leased():
            if not self._partners.come_first():
                self._run(self._dispatch.for_helpers())
            self._partners.lend_to_helpers(self._copies.watch)
            self._run(self._dispatch.for_workers(self._server.dry))
            self._partners.lend_to_spare(self._copies.watch)

    def _has_no_fresh(self) -> bool:
        return self._server.dry or self._dispatch.is_full()

    def _tell_partners(self, anyway: bool) -> None:
        self._partners.tell(self._dispatch.idle() if self._has_no_fresh() else 0, anyway)

    def _run(self, matches: Iterable[Match]) -> None:
        for hand, copy in matches:
            hand.asked = copy
            self._crew.update(hand)
            self._copies.watch(copy)
            self._runs.put(hand.volunteer, self._agent.volunteers[hand.volunteer], m.Run(self.office, copy))

    def _beat(self, beat: m.Beat) -> None:
        agent, crew, state, volunteer = self._agent, self._crew, beat.state, beat.volunteer
        if not self._latest.is_news(volunteer, beat.incarnation, beat.number):
            return
        now = agent.now
        hand = crew.hands.get(volunteer)
        if hand is None or hand.incarnation != beat.incarnation:
            self._remove(volunteer)
            self._change(hand := crew.enter(volunteer, beat.incarnation, state), state)
        elif state != hand.state:
            self._change(hand, state)
        self._volunteers.heard(volunteer, now)
        if (running := hand.running) is not None:
            self._copies.see(running, now)
        elif state.standing.grade in "BD" and not (state.testing or state.paused) and now >= hand.test_s:
            self._test(hand)
        for vote in state.results:
            self._copies.result(vote)
        if beat.wants_answer and self._server.leased():
            agent.send(agent.volunteers[volunteer], m.BeatOk(self.office.team, self.office.epoch))

    def _change(self, hand: Hand, state: m.State) -> None:
        for outcome, before, after in zip(("correct", "wrong"), hand.state.tests, state.tests, strict=True):
            self._server.report(hand.volunteer, outcome, after - before)
        hand.state, asked = state, hand.asked
        if asked is not None and state.answered == asked.id:
            hand.asked = None
            self._runs.withdraw(hand.volunteer)
            if not ((state.running and state.running.copy == asked.id) or hand.has_result(asked.work.task)):
                self._refused(asked)
        self._crew.update(hand)
        self._soon()

    def _test(self, hand: Hand) -> None:
        if self._settings.test and not self._settings.eager and self._server.leased():
            hand.test_s = self._agent.now + self._settings.test_gap
            self._agent.send(self._agent.volunteers[hand.volunteer], m.Test())

    def _refused(self, copy: m.Copy) -> None:
        if copy.id[0] == self.office.team:
            self._board.give_back(copy.id)
        else:
            self._borrowed.keep(copy.id, False)
            self._partners.decline(copy.id[0], copy.id)

    def _remove(self, volunteer: int) -> None:
        self._crew.remove(volunteer)
        self._volunteers.forget(volunteer)
        self._runs.withdraw(volunteer)

    def _depart(self, depart: m.Depart) -> None:
        if self._latest.is_news(depart.volunteer, depart.incarnation, depart.number):
            hand = self._crew.hands.get(depart.volunteer)
            self._remove(depart.volunteer)
            for vote in depart.results:
                self._copies.result(vote)
            if depart.copy is not None:
                self._copies.handover(depart.copy)
            elif hand is not None and hand.asked is not None and not depart.results:
                self._refused(hand.asked)
            self._soon()

    def _batch(self, batch: m.Batch) -> None:
        if self._server.take(batch):
            self._dispatch.everyone_works = batch.everyone_works
            self._partners.first = batch.first
            self._partners.meet(batch.partners)
            self._soon()

    def _notice(self, notice: m.Notice) -> None:
        if self._partners.hear(notice):
            for running in notice.borrowed:
                self._partners.lending.withdraw(running.copy)
                self._copies.see(running, self._agent.now)
            self._soon()

    def _lend(self, lend: m.Lend) -> None:
        copy = lend.copy
        if copy.id not in self._borrowed:
            leased = self._server.leased()
            hand = self._dispatch.for_partner(copy, lend.barred, self._has_no_fresh()) if leased else None
            self._borrowed.keep(copy.id, hand is not None)
            self._run([] if hand is None else [(hand, copy)])
        if self._borrowed.get(copy.id):
            self._tell_partners(anyway=True)
        else:
            self._partners.decline(lend.origin, copy.id)

    def _declined(self, answer: m.Declined) -> None:
        self._partners.lending.withdraw(answer.copy)
        self._partners.declined(answer.origin)
        self._board.give_back(answer.copy)
        self._soon()
