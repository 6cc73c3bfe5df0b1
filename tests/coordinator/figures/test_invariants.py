"""The invariants hold under random faults, and each fails the run when it is broken."""

import pytest
from hunts import first_failure
from markets import market

import gridloom
from gridloom.coordinator.gateway import ledger
from gridloom.coordinator.group import price_table
from gridloom.coordinator.worker import executor


def test_a_short_hunt_finds_nothing():
    assert first_failure("raap", 10) is None


def test_without_the_ledgers_check_of_each_slot_a_hunt_finds_a_double_payment(monkeypatch):
    monkeypatch.setattr(ledger.Ledger, "is_paid", lambda self, grant: False)
    assert "was paid twice" in first_failure("raap", 200)


@pytest.mark.parametrize(
    ("owner", "name", "fault", "breach"),
    [
        (ledger.Ledger, "can_afford", lambda *_: True, "client:app is negative"),
        (ledger.Ledger, "reward", lambda self, *_: self._store.update({"balance/x": 5}), "changed by 5 micro-credits"),
        (
            price_table.PriceTable,
            "free",
            lambda *_: None,
            "booked after it was settled.*after every application has ended",
        ),
        (executor, "task_cap", lambda price, cores: 99, "tasks at once, above its price"),
    ],
)
def test_each_broken_invariant_fails_the_run(monkeypatch, owner, name, fault, breach):
    monkeypatch.setattr(owner, name, fault)
    monkeypatch.setattr("gridloom.coordinator.allocation.allocator.task_cap", lambda price, cores: 99)
    app = {"tasks": 3 if name == "task_cap" else 2, "bid": 2} | ({"funds": 1} if name == "can_afford" else {})
    with pytest.raises(gridloom.RunFailed, match=f"an invariant is broken.*{breach}"):
        gridloom.run(market(app, 1, prices=2, task_time=1))
