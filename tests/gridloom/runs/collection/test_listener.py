"""Signals that stop a run, sent here by an agent to its own process."""

import signal
from types import SimpleNamespace

import pytest

import gridloom
from gridloom.runs.collection import listener


class Interrupter(gridloom.Agent):
    async def run(self):
        self.record("started", 1)
        for _ in range(2):
            signal.raise_signal(signal.SIGINT)
        self.record("went_on", 1)
        while True:
            await self.sleep(1)


@pytest.mark.parametrize(("gap_s", "records"), [(0.001, ["started", "went_on"]), (1, ["started"])])
def test_only_a_later_second_signal_breaks_into_an_agent(monkeypatch, gap_s, records):
    monkeypatch.setattr(listener, "time", SimpleNamespace(monotonic=iter([100, 100 + gap_s]).__next__))
    with pytest.raises(gridloom.RunInterrupted) as caught:
        gridloom.run({"hosts": {"a": {}}, "agents": {"x": {"class": Interrupter, "on": "a"}}})
    assert list(caught.value.result.summary["records"]) == records
