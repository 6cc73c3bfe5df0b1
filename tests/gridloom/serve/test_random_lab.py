"""A project under random requests, commands, reloads and restarts. Set GRIDLOOM_LAB_SEEDS to try more seeds."""

import asyncio
import os
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from projects import UPPER, files_in, write_project

from gridloom import InputError
from gridloom.serve.daemons.comparer import Comparer, ValidatorError
from gridloom.serve.owner.commands import cancel, requeue
from gridloom.serve.owner.messages import Selection

pytestmark = pytest.mark.quick

NAMES = [f"{app}/{k}" for app in "ab" for k in range(3)]
CHANGES = [
    *({key: value} for key, values in (("quorum", (2, 3)), ("extra_replicas", (0, 1))) for value in values),
    *({"apps": {app: {} for app in apps}} for apps in ("a", "ab", "ab")),
    *({"script": f"{UPPER}# {k}\n"} for k in range(2)),
]


class Machine:
    """Each host that errs does so in a way of its own, and always in the same one."""

    def __init__(self, lab, name, errs=False):
        self.lab, self.name, self.errs = lab, name, errs
        self.client, self.outputs = lab.project.client(name), {}

    async def ask(self):
        tasks = await self.client.ask()
        for task in tasks:
            output = self.name.encode() if self.errs else await self.client.download(task.input) + self.lab.version
            self.outputs[task.name] = output + f" {self.name}".encode() * ("validator" in self.lab.keys)
        return tasks

    async def upload(self, task):
        if task.name in self.outputs:
            await self.client.upload(task.output, self.outputs.pop(task.name))

    async def finish_all(self):
        for task in list(self.client.held.values()):
            await self.upload(task)
            await self.client.report(task)


class Lab:
    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.keys = {"script": UPPER, "apps": {"a": {}, "b": {}}, "quorum": 2, "max_errors": 3, "max_in_progress": 2}
        self.keys |= {"validator": "close.py:agree"} if seed % 2 else {}
        self.machines = [Machine(self, f"m{k}", errs=k == 0) for k in range(4)]
        self.expected = {}
        """By unit: its input, and the version of the application when it was last open."""

    @property
    def version(self):
        return self.keys["script"][-2:].strip().encode()

    async def housekeep(self):
        await self.project.service.housekeep()
        await asyncio.sleep(0)
        await self.project.service.housekeep()

    async def host_step(self):
        draw, machine = self.random, self.random.choice(self.machines)
        step = draw.choice(["ask"] * 3 + ["upload"] * 3 + ["report"] * 4 + ["fail", "drop", "lose"])
        if step == "ask" or not machine.client.held:
            await machine.ask()
            return
        task = draw.choice(list(machine.client.held.values()))
        if step in ("upload", "report"):
            await machine.upload(task)
        if step == "lose":
            del machine.client.held[task.name]
        elif step != "upload":
            await machine.client.report(task, *{"report": (5, 0), "fail": (3, 1), "drop": (6, 200)}[step])

    async def owner_step(self):
        draw, project, name = self.random, self.project, self.random.choice(NAMES)
        step = draw.choice(["wait"] * 3 + ["edit"] * 2 + ["cancel", "requeue", "requeue", "reload", "restart"])
        if step == "wait":
            project.now += draw.choice([30, 300, 4000])
        elif step == "edit":
            Path("inputs", name).write_text(f"{name}:{draw.random()}:")
        elif step == "cancel":
            with suppress(InputError):
                await cancel(project.service.project, Selection([name]))
        elif step == "requeue":
            selections = Selection([name]), Selection(hosts=[draw.choice("1234")]), Selection(failed=True)
            with suppress(InputError):
                await requeue(project.service.project, draw.choice(selections))
        else:
            self.keys |= draw.choice(CHANGES)
            write_project(**self.keys)
            await (project.service.reload() if step == "reload" else project.start(**self.keys))
        await project.scan_twice()

    def check(self):
        project = self.project.service.project
        state = project.state
        for unit in state.rows("SELECT * FROM units WHERE state = 'open' OR state = 'done' AND published"):
            name = os.fsdecode(unit["name"])
            if unit["state"] == "open":
                self.expected[unit["id"]] = Path("inputs", name).read_bytes() + self.version
            elif unit["stamp"]:
                assert Path("results", name).read_bytes().split()[0] == self.expected[unit["id"]]
        valid = "SELECT count(*), count(DISTINCT host) FROM tasks WHERE state = 'valid' GROUP BY unit"
        assert all(tasks == hosts >= 2 for tasks, hosts in state.rows(valid))
        for table in ("units", "tasks"):
            assert +state.counts(table) == Counter(one for (one,) in state.rows(f"SELECT state FROM {table}"))
        with project.transaction() as server:
            live = {task.number for task in server.transitioner.live.values() if task.client}
            assert live == {number for (number,) in state.rows("SELECT id FROM tasks WHERE state = 'live'")}
            assert server.backlog.open_units() == state.counts("units")["open"]


async def agree_in_process(comparer, a, b):
    try:
        return a.read_bytes().split()[0] == b.read_bytes().split()[0]
    except OSError as error:
        raise ValidatorError(str(error)) from None


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRIDLOOM_LAB_SEEDS", "2"))))
async def test_every_unit_ends_with_the_right_result_and_nothing_is_left_over(project, seed, monkeypatch):
    monkeypatch.setattr(Comparer, "start", lambda comparer: asyncio.sleep(0))
    monkeypatch.setattr(Comparer, "agree", agree_in_process)
    lab = Lab(project, seed)
    await project.start({name: f"{name}:" for name in NAMES}, **lab.keys)
    for _ in range(200):
        lab.check()
        await (lab.owner_step() if lab.random.random() < 0.2 else lab.host_step())
        if lab.random.random() < 0.4:
            await lab.housekeep()

    lab.keys["apps"] = {"a": {}, "b": {}}
    await project.start(**lab.keys)
    for machine in lab.machines:
        await machine.finish_all()
    await lab.housekeep()
    project.now += 4000
    for k in range(7):
        if k in (0, 3):
            await requeue(project.service.project, Selection(["*"]))
        lab.check()
        machine = Machine(lab, f"new{k}")
        while await machine.ask():
            await machine.finish_all()
        await lab.housekeep()
    lab.check()
    assert await project.counts("units") == {"done": len(NAMES)}
    assert not {"live", "pending"} & set(await project.counts("tasks"))
    unreported = project.service.project.state.rows("SELECT id FROM tasks WHERE reported IS NULL")
    assert {int(name.partition("-")[0]) for name in files_in("state/uploads")} <= {task for (task,) in unreported}
