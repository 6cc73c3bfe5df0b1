"""Machines that leave a fleet, and others that take their places, on loopback."""

import asyncio
import math
import signal
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import tomli_w
from fleets import counters, free_port, result_in, wait_for
from shell import gridloom_command

from gridloom.deploy.addresses import LOOPBACK
from gridloom.deploy.launcher import restart
from gridloom.deploy.machines import join, supervisor
from gridloom.deploy.machines.check import check_machines
from gridloom.deploy.machines.pool import MachinePool
from gridloom.deploy.machines.spec import Fleet, JoinSpec, Machine
from gridloom.deploy.machines.workdir import Workdir

SECRET = "the secret of this test"


def rows(table):
    return Path("out", f"{table}.csv").read_text().count("\n") - 1 if Path("out", f"{table}.csv").exists() else 0


def test_hosts_go_to_a_replacement_and_then_to_a_survivor_with_their_stores_where_the_folder_is_shared(background):
    """The counter runs on a, then on b, which has another folder, and then on c, which shares b's."""
    listen = f"127.0.0.1:{free_port()}"
    scenario = {"duration": "1h", "hosts": {"hub": {}, "edge": {}}, "agents": counters(".", "hub", "edge", 5e7, 0.3)}
    Path("s.toml").write_text(tomli_w.dumps(scenario))
    machines = {"room": {"join": "1-2", "nodes": 1, "hosts": "hub"}, "desk": {"local": True, "hosts": "edge"}}
    fleet = {"patience": 4, "join": {"listen": listen, "settle": 0}, "machines": machines}
    Path("f.toml").write_text(tomli_w.dumps(fleet))
    run = background("run", "s.toml", "--fleet", "f.toml", "--out", "out", GRIDLOOM_SECRET=SECRET)

    def start(name, folder):
        return background(
            "node", "--join", listen, "--code=.", "--name", name, "--folder", folder, GRIDLOOM_SECRET=SECRET
        )

    def await_counting(starts):
        wait_for(lambda: rows("starts") == starts, 90)
        wait_for(lambda enough=rows("counted") + 3: rows("counted") > enough, 60)  # noqa: B008

    a = start("a", "one")
    await_counting(1)
    a.kill()
    b = start("b", "two")
    await_counting(2)
    c = start("c", "two")
    wait_for(lambda: "joined" in c.errors(), 60)
    [node] = psutil.Process(b.pid).children()
    b.send_signal(signal.SIGSTOP)
    node.kill()  # While it lives, it holds the lock on its store.
    wait_for(lambda: node.status() == psutil.STATUS_ZOMBIE, 60)
    b.kill()
    await_counting(3)
    run.terminate()
    assert (run.wait(60), c.wait(60)) == (130, 0)
    result = result_in(Path("out"))
    fleet = result.summary["fleet"]
    outages = [(outage["machine"], outage["replaced_by"], outage["store"]) for outage in fleet["outages"]]
    assert (outages, fleet["records_complete"]) == ([("a", "b", "lost"), ("b", "c", "intact")], False)
    assert [(row["machine"], row["crashes"]) for row in result.tables["hosts"]] == [("a;b;c", 2), ("desk", 0)]
    starts = result.tables["starts"]
    counted_on_b = sum(starts[1]["time_s"] <= row["time_s"] < starts[2]["time_s"] for row in result.tables["counted"])
    assert [row["found"] for row in starts] == [0, 0, counted_on_b]
    assert len({row["incarnation"] for row in starts}) == 3


async def opened(machine):
    workdir = Workdir(Path("shared"), "12345678", machine, None, False)
    await workdir.open()
    return workdir


async def test_a_node_never_goes_on_from_a_store_that_it_left_behind_or_that_is_in_use():
    first, neighbour = await opened(0), await opened(1)
    first.prepare_store(3, 0, 0)
    (store := first.stores / "node-3.sqlite").touch()
    first.prepare_store(3, 1, 0)
    neighbour.prepare_store(3, 2, 1)
    assert list(Path().rglob("*.sqlite")) == [store]
    first.prepare_store(3, 3, 2)
    assert list(Path().rglob("*.sqlite")) == []
    first.close(remove=True)
    neighbour.close(remove=True)


async def test_two_machines_take_over_stores_from_a_lost_one_at_the_same_time(monkeypatch):
    lost, first, second = [await opened(machine) for machine in range(3)]
    for node in (0, 1):
        lost.prepare_store(node, 0, 0)
        (lost.stores / f"node-{node}.sqlite").touch()
    lost.close(remove=False)

    def rename_after_the_second(file, target):
        patch.undo()
        second.prepare_store(1, 1, 0)
        file.rename(target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", rename_after_the_second)
        first.prepare_store(0, 1, 0)
    assert sorted(Path().rglob("*.sqlite")) == [first.stores / "node-0.sqlite", second.stores / "node-1.sqlite"]
    first.close(remove=True)
    second.close(remove=True)


async def test_a_machine_that_waits_for_a_places_folder_gets_one_though_the_last_machine_removes_it():
    last, waiting = await opened(0), asyncio.create_task(opened(0))
    await asyncio.sleep(0)
    last.close(remove=True)
    (workdir := await waiting).prepare_store(0, 0, 0)
    assert sorted(file.name for file in workdir.path.iterdir()) == ["lock", "stores"]
    workdir.close(remove=True)


class Joins:
    """A launcher's check, and machines that join it from this process."""

    def __init__(self, least, greatest, settle_s=0.0, wait_s=60.0):
        self.spec = JoinSpec(LOOPBACK, free_port(), SECRET, wait_s, settle_s)
        places = [Machine(f"room {k}", "join", "room", nodes=1, least=least) for k in range(greatest)]
        self.pool = MachinePool(Fleet(places, join=self.spec), "none", {})
        self.ready = []

    def check(self):
        return asyncio.create_task(asyncio.to_thread(check_machines, self.pool, lambda c: self.ready.append(c.name)))

    def machine(self, name):
        config = supervisor.SupervisorConfig("none", Path("work").absolute(), joined=True)
        spec = JoinSpec(LOOPBACK, self.spec.port, SECRET, math.inf)
        return asyncio.create_task(join.join(spec, name, config, False, print))

    async def __aenter__(self):
        self.pool.__enter__()
        return self

    async def __aexit__(self, *error):
        await asyncio.to_thread(self.pool.__exit__)


@pytest.fixture
def brisk(monkeypatch):
    monkeypatch.setattr(join, "_RETRY_S", 0.05)
    monkeypatch.setattr(join, "_NOTICE_S", 0.2)


async def test_namesakes_get_places_one_that_left_is_replaced_and_one_too_many_is_refused(brisk):
    async with asyncio.timeout(60), Joins(2, 2) as fleet:
        checking, early = fleet.check(), fleet.machine("early")
        while not fleet.ready:
            await asyncio.sleep(0.02)
        early.cancel()
        while any(connection.info for connection in fleet.pool.connections):
            await asyncio.sleep(0.02)
        twins = fleet.machine("pc"), fleet.machine("pc")
        await checking
        assert sorted((c.name, c.ready) for c in fleet.pool.connections) == [("pc", True), ("pc-2", True)]
        with pytest.raises(join.JoinFailed, match="has all the machines that it wants"):
            await fleet.machine("late")
    await asyncio.gather(*twins)


async def test_a_node_waits_for_the_machine_that_is_being_set_up_in_its_place_and_does_not_move(brisk, monkeypatch):
    """On the spare it would have no store, as the new machine holds the lock on the place's folder."""
    may_go_on, open_workdir, spawned_on = asyncio.Event(), Workdir.open, []

    async def open_slowly(workdir):
        await may_go_on.wait()
        await open_workdir(workdir)

    async def until(condition):
        while not condition():
            pool.next_event(0)
            await asyncio.sleep(0.01)

    async with asyncio.timeout(60), Joins(1, 2) as fleet:
        checking, first, pool = fleet.check(), fleet.machine("first"), fleet.pool
        await checking
        [place], machines = pool.connections, [fleet.machine("spare")]
        await until(lambda: pool.spares[0].ready)
        monkeypatch.setattr(Workdir, "open", open_slowly)
        first.cancel()
        await until(lambda: not place.ready)
        machines.append(fleet.machine("new"))
        await until(lambda: not pool.is_vacant(place))
        node = SimpleNamespace(connection=place, state="down", outage=None, spawn_at=0, lost_at=-math.inf)
        cluster = SimpleNamespace(pool=pool, nodes=[node], plan=SimpleNamespace(duration_s=1))
        cluster.spawn = lambda node: spawned_on.append(node.connection.name)
        restart.spawn_due_nodes(cluster)
        may_go_on.set()
        await until(lambda: place.ready)
        restart.spawn_due_nodes(cluster)
    await asyncio.gather(*machines)
    assert spawned_on == ["new"]


async def test_a_fleet_below_its_least_size_fails_for_the_places_that_it_lacks():
    async with Joins(2, 5, wait_s=0.1) as fleet:
        await fleet.check()
    assert ["no machine took this place" in c.problem for c in fleet.pool.connections] == [True, True]


async def test_a_machine_with_another_gridloom_is_refused_during_the_run_too(brisk, monkeypatch):
    async with asyncio.timeout(60), Joins(1, 2) as fleet:
        checking, first = fleet.check(), fleet.machine("first")
        await checking
        monkeypatch.setattr(supervisor, "source_hash", lambda: "another")
        with pytest.raises(join.JoinFailed, match="its gridloom is not the same"):
            await fleet.machine("second")
    await first


def test_a_machine_gives_up_when_its_time_to_join_is_up():
    done = gridloom_command("node", "--join", free_port(), "--wait", "0s", GRIDLOOM_SECRET=SECRET)
    assert (done.returncode, "took this machine in 0 s" in done.stderr) == (1, True)
