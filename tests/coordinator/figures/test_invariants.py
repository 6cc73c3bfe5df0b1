"""The invariants hold under random faults, and each fails the run when it is broken."""

import pytest
from hunts import first_failure
from markets import market

import gridloom
from gridloom.coordinator import Allocator, volunteer
from gridloom.coordinator.gateway.ledger import Ledger


def test_a_short_hunt_finds_nothing():
    assert first_failure("raap", 10) is None


def test_without_the_ledgers_check_of_each_slot_a_hunt_finds_a_double_payment(monkeypatch):
    def settle_again(self, grant, digest, settle=Ledger.settle):
        if grant.application in self.escrows:
            self.escrows[grant.application].paid.pop(grant.slot, None)
        return settle(self, grant, digest)

    monkeypatch.setattr(Ledger, "settle", settle_again)
    assert "was paid twice" in first_failure("raap", 200)


def assert_breach(breach, app, **keys):
    with pytest.raises(gridloom.RunFailed, match=f"an invariant is broken.*{breach}"):
        gridloom.run(market({"tasks": 2, "bid": 2} | app, 1, prices=2, task_time=1, **keys))


def test_an_overdrawn_account_fails_the_run(monkeypatch):
    monkeypatch.setattr(Ledger, "can_afford", lambda *_: True)
    assert_breach("client:app is negative", {"funds": 1})


def test_money_from_nowhere_fails_the_run(monkeypatch):
    monkeypatch.setattr(Ledger, "reward", lambda self, *_: self._store.update({"balance/x": 5}))
    assert_breach("changed by 5 micro-credits", {}, rewards={"task": 1})


class Rebooks(Allocator):
    def regulate(self, rows):
        self.seen = getattr(self, "seen", {}) | rows[0].booked
        rows[0].booked.update(self.seen)


def test_a_task_that_stays_booked_fails_the_run():
    breach = "booked after it was settled.*after every application has ended"
    assert_breach(breach, {}, allocator={"class": Rebooks}, regulator=0.01)


class Overfills(Allocator):
    def room(self, row):
        return 99


def test_a_worker_above_its_cap_fails_the_run(monkeypatch):
    monkeypatch.setattr(volunteer, "task_cap", lambda price, cores: 99)
    assert_breach("tasks at once, above its price", {"tasks": 3}, allocator={"class": Overfills})
