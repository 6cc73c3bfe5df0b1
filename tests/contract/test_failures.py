import asyncio
import json
import sys
from typing import ClassVar

import numpy as np
import pytest
from contract_agents import Actor, Note, pair

import gridloom
from gridloom import Message, handles


class Loose(Message):
    items: tuple[int, ...]


class Untyped(Message):
    items: object


class MakesMistake(Actor):
    async def run(self):
        self.record("before", 1)
        await self.sleep(2)
        await getattr(self, self.params["how"])()
        await self.sleep(3)

    async def in_run(self):
        raise KeyError("oops")

    async def in_timer(self):
        self.at(self.now, lambda: 1 / 0)

    async def in_dropped_task(self):
        asyncio.create_task(self.in_run())  # noqa: RUF006

    async def in_kept_task(self):
        self.task = asyncio.create_task(self.in_run())

    async def in_handler(self):
        self.send(self.address, Note())

    async def cancelled_job(self):
        job = self.start(1e9)
        job.cancel()
        await job

    async def exit(self):
        raise SystemExit(0)

    async def wrong_address(self):
        self.send("b@y-1", Note())

    async def no_handler(self):
        self.send(self.address, Loose((1,)))

    async def list_field(self):
        self.send(self.other, Loose([1]))

    async def untyped_field(self):
        self.send(self.other, Untyped(1))
        self.send(self.other, Untyped((1,)))

    async def record_array(self):
        self.store["k"] = np.zeros(1, dtype=[("x", "i4")])

    async def list_stored(self):
        self.store["k"] = ([1],)

    async def named_tuple_stored(self):
        self.store["k"] = (sys.version_info,)

    async def params_changed(self):
        self.params["how"] = "x"

    async def nan_recorded(self):
        self.record("x", float("nan"))

    async def sum_overflows(self):
        self.record("x", 1e308)
        self.record("x", 1e308)

    async def tables_alike(self):
        self.row("T", a=1)
        self.row("t", a=1)

    async def table_name(self):
        self.row("../x", a=1)

    async def stuck(self):
        await asyncio.Event().wait()

    @handles(Note)
    async def on_message(self, note, sender):
        raise KeyError("in the handler")


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("in_run", "KeyError: 'oops'"),
        ("in_timer", "ZeroDivisionError"),
        ("in_dropped_task", "KeyError: 'oops'"),
        ("in_kept_task", "KeyError: 'oops'"),
        ("in_handler", "in the handler"),
        ("cancelled_job", "was cancelled"),
        ("exit", "SystemExit"),
        ("wrong_address", "Did you mean 'b@y-0'?"),
        ("no_handler", "no method has @handles(Loose)"),
        ("list_field", "Loose.items holds a list"),
        ("untyped_field", "would reach another process as Untyped(items=[1])"),
        ("record_array", "array of objects or records"),
        ("list_stored", "store holds a list"),
        ("named_tuple_stored", "as a plain tuple"),
        ("params_changed", "does not support item assignment"),
        ("nan_recorded", "finite"),
        ("sum_overflows", "finite"),
        ("tables_alike", "that is the file of the table 'T'"),
        ("table_name", "a table's name"),
    ],
)
def test_a_mistake_stops_the_run_and_names_agent_time_and_command(run, how, words):
    with pytest.raises(gridloom.RunFailed) as caught:
        run(pair(MakesMistake), set={"agents.a.params.how": how})
    text, result = str(caught.value), caught.value.result
    assert text.startswith("a@x-0 failed at model time 2 s:")
    assert words in text
    assert "To repeat it: gridloom run " in text
    assert "kernel/" not in text.replace(__file__, "")
    saved = json.loads((result.folder / "summary.json").read_text())
    assert (saved["complete"], saved["error"]["agent"], saved["records"]["before"]["count"]) == (False, "a@x-0", 1)


@pytest.mark.parametrize("host", [{}, {"availability": {"on": 3, "off": 1}}])
def test_a_run_without_a_duration_fails_once_it_is_stuck(run, host):
    scenario = pair(MakesMistake, host_a=host)
    with pytest.raises(gridloom.RunFailed, match=r"a@x-0 failed at .* can no longer happen"):
        run(scenario, set={"agents.a.params.how": "stuck"})


class Spins(Actor):
    def __init__(self):
        self.at(1, self.spin)

    def spin(self):
        self.at(self.now, self.spin)


def test_a_timer_that_re_arms_at_once_for_ever_is_an_error_that_names_its_agent(run):
    with pytest.raises(gridloom.RunFailed, match=r"b@y-0 failed at model time 1 s: the clock has not moved"):
        run(pair(Actor, Spins, duration=100))


class Careless(Actor):
    seen: ClassVar = []

    async def run(self):
        self._port = self._context = 8080  # The runtime must not use such names.
        self.seen.append(self.address)
        self.compute(5e9)
        await self.request(self.other, Note("the listener never answers"))


def test_mistakes_that_raise_nothing_are_warned_of(run):
    shared, waiting, unawaited = run(pair(Careless, duration=5)).summary["warnings"][-3:]
    assert shared.startswith("Careless.seen is a class attribute that changed")
    assert waiting.startswith("a@x-0 has waited for a reply from b@y-0 since 0 s")
    assert unawaited.startswith("a@x-0 called compute(), sleep() or request() and never awaited it")
