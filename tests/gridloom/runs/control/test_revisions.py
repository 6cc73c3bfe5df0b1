"""An engine that takes a changed scenario midway has the digest of one that had it from the start."""

from contextlib import contextmanager
from math import nextafter
from pathlib import Path
from random import Random

import pytest

from gridloom import InputError
from gridloom.deploy.node.store import SqliteStore
from gridloom.protocol.output import Rows
from gridloom.protocol.plan import Options
from gridloom.runs.control import edits
from gridloom.runs.control.ending import ended, replay_doubts
from gridloom.runs.folder import portable_text
from gridloom.runs.live.node import Revisions
from gridloom.scenario.build import built, rebuilt
from gridloom.scenario.document import EXAMPLES, open_document
from gridloom.simclock.runtime import VirtualRun

pytestmark = pytest.mark.quick

SPARE = {"pause": "workers-[01]", "at": 0}
ANYONE = {"suspend": "*", "pick": 2, "every": 70, "for": 20}


def grid(scheduler, **top):
    workers = {"count": 6, "speed": {"uniform": ["1Gf", "2Gf"]}, "latency": "20ms", "bandwidth": "10Mbps"}
    workers["availability"] = {"on": {"exponential": 600}, "off": {"exponential": 20}}
    workload = {"scheduler": scheduler, "server": "hub", "workers": "workers", "tasks": 150, "task": "100s"}
    hosts = {"hub": {"latency": "1ms"}, "workers": workers}
    return {"duration": 900, "hosts": hosts, "workload": workload | {"input": "100kB", "open": True}, **top}


@contextmanager
def started(scenario, outputs):
    """With a store of its own, as on a live node, agents expect crashes."""
    run, store = VirtualRun(scenario.plan), SqliteStore(Path(":memory:"), False)
    with run.running():
        run.start(Options(), outputs.append, store)
        yield run
    store.close()


def steered_and_straight(table, actions):
    """`actions` maps a time to a function of the scenario and that time. Returns both reports, and the rows."""
    outputs = []
    with built(open_document(table)) as node:
        launcher, revisions = rebuilt(node, {}), Revisions(node)
        with started(node, outputs) as run:
            injector = run.engine.allow_injection()
            for at_s, action in sorted(actions.items()):
                run.advance(nextafter(at_s, 0), lambda now: True)
                launcher = action(launcher, at_s)
                injector.revise(revisions.plan_of(portable_text(launcher)))
            run.advance(node.plan.horizon_s, lambda now: True)
            (steered,) = run.finish(False).reports
        with started(rebuilt(launcher, {}), []) as run:
            run.advance(launcher.plan.horizon_s, lambda now: True)
            (straight,) = run.finish(False).reports
    assert steered.failure is None
    return steered, straight, [output for output in outputs if isinstance(output, Rows)]


def fault(**table):
    return lambda scenario, at_s: edits.with_fault(scenario, at_s, {key.rstrip("_"): table[key] for key in table})


def heal(*globs):
    return lambda scenario, at_s: edits.healed(scenario, at_s, globs)[0]


def add_hosts(count, like=None, **keys):
    def action(scenario, at_s):
        larger = edits.with_hosts(scenario, at_s, count, like, None, keys)[0]
        edits.check_growth(scenario, larger, ())
        return larger

    return action


def submit(**keys):
    return lambda scenario, at_s: edits.with_jobs(scenario, at_s, None, keys, ())[0]


@pytest.mark.parametrize("scheduler", ["boinc", "raap", "grouping", "eager", "discovery"])
def test_every_action_is_exact_under_every_scheduler(scheduler):
    actions = {
        50: fault(crash="workers-2"),
        60: fault(loss=0.1),
        70: fault(skew="2s"),
        90: heal("workers-0") if scheduler == "raap" else fault(partition="workers-3"),
        150: heal(),
        160: submit(tasks=5, task="30s"),
        210: fault(crash="hub-0", for_=15),
        700: ended,
    }
    if scheduler == "raap":
        actions = {40: actions.pop(90), **actions}
    if scheduler != "discovery":
        actions |= {100: add_hosts(3, speed="3Gf"), 215: add_hosts(2, latency="1ms"), 300: submit(task="10s")}
        actions[400] = fault(crash="added1-0", for_=10)
    later = {"suspend": "*", "pick": 3, "at": 500, "for": 30}
    faults = [SPARE, later] if scheduler == "raap" else [SPARE, ANYONE, later]
    steered, straight, _ = steered_and_straight(grid(scheduler, faults=faults), actions)
    assert steered == straight
    assert steered.end_s == 700
    assert len(steered.hosts) == (7 if scheduler == "discovery" else 12)
    assert all(use.busy_core_s > 0 for use in steered.hosts[7:10])


@pytest.mark.parametrize("keys", [{}, {"threads": 2}, {"shape": "chain"}], ids=["bags", "threads", "chains"])
@pytest.mark.parametrize("scheduler", ["boinc", "raap", "grouping", "eager", "discovery"])
def test_a_workload_that_is_not_open_takes_jobs_and_ends_with_the_last(scheduler, keys):
    workload = {"scheduler": scheduler, "server": "hub", "workers": "workers", "jobs": 3, "every": 100, "tasks": 4}
    hosts = {"hub": {}, "workers": {"count": 4, "cores": 2, "latency": "20ms"}}
    table = {"duration": 3000, "hosts": hosts, "workload": workload | {"task": "40s"} | keys}
    actions = {
        30: submit(tasks=3, task="20s", jobs=2, every=120),
        60: fault(crash="hub-0", for_=15),
        70: submit(task="10s"),
        100: submit(task="10s"),
        205: submit(task="5s", at=900),
    }
    if scheduler != "discovery":
        actions[50] = add_hosts(2, cores=1)
    steered, straight, rows = steered_and_straight(table, actions)
    assert steered == straight
    ends = [end for own in rows if own.table == "workload_tasks" for end in own.pick("job", "task", "done")]
    assert len(set(ends)) == len(ends) == 12 + 6 + 3
    assert all(done for *_, done in ends)
    assert 900 < steered.end_s < 1200


def test_peers_has_added_hosts_from_when_they_join():
    Path("count.py").write_text(
        "from gridloom import Agent\n"
        "class Count(Agent):\n"
        "    async def run(self):\n"
        "        self.every(10, lambda: self.row('seen', peers=len(self.peers('node'))))\n"
    )
    table = {
        "duration": 45,
        "hosts": {"node": {"count": 2}},
        "agents": {"node": {"class": "count.py:Count", "on": "node"}},
    }
    steered, straight, rows = steered_and_straight(table, {15: add_hosts(1), 30: add_hosts(2)})
    assert steered == straight
    seen = {pair for own in rows if own.table == "seen" for pair in own.pick("time_s", "peers")}
    assert seen == {(0, 2), (10, 2), (15, 3), (20, 3), (25, 3), (30, 5), (35, 5), (40, 5), (45, 5)}


def test_a_market_gives_added_hosts_work_and_keeps_its_funds_when_it_is_stopped():
    stream = {"tasks": 24, "bid": 60, "task": "2s", "every": "5s"}
    raap = {"gateway": "hub", "workers": "edge", "prices": [10, 20, 30], "applications": {"a stream": stream}}
    table = {"duration": 600, "hosts": {"hub": {}, "edge": {"count": 8, "latency": "20ms"}}, "raap": raap}
    steered, straight, _ = steered_and_straight(table, {12: add_hosts(4), 41: ended})
    assert steered == straight
    assert all(use.busy_core_s > 0 for use in steered.hosts[9:])


def test_a_stop_says_when_the_shorter_scenario_is_set_up_otherwise():
    def doubts(table):
        with built(open_document(table)) as scenario:
            return " ".join(replay_doubts(scenario, ended(scenario, 200)))

    stream = {"tasks": 2, "bid": 60, "task": "2s", "every": "100s"}
    raap = {"gateway": "hub", "workers": "workers", "applications": {"stream": stream}}
    traced = grid("grouping")
    assert doubts(traced) == doubts(grid("raap")) == ""
    assert "RAAP finishes early" in doubts({"duration": 900, "hosts": traced["hosts"], "raap": raap})
    Path("on.csv").write_text("host,start,end\na,0,100\na,150,300\na,700,900\n")
    traced["hosts"]["workers"] |= {"count": 1, "availability": {"file": "on.csv"}}
    assert "[grouping] may give" in doubts(traced)


@pytest.mark.parametrize("topology", ["ring", "exponential"])
def test_added_hosts_leave_a_generated_topology_as_it_is(topology):
    table = grid("eager", network={"topology": topology, "latency": "5ms", "bandwidth": "5Mbps"}, duration=200)
    steered, straight, _ = steered_and_straight(table, {50: add_hosts(5)})
    assert steered == straight


@pytest.mark.parametrize("seed", range(6))
def test_random_faults_and_heals_are_exact(seed):
    random = Random(seed)
    agents = {"node": {"class": f"{EXAMPLES / 'election.py'}:Node", "on": "node"}}
    table = {"duration": 40, "hosts": {"node": {"count": 4, "latency": "10ms"}}, "agents": agents}
    actions = {}
    for at_s in random.sample(range(1, 40), 14):
        verb = random.choice(["crash", "pause", "suspend", "partition", "heal"])
        keys = random.choice([{}, {"for_": random.randint(1, 9)}, {"for_": 1, "every": 3}])
        actions[at_s] = heal() if verb == "heal" else fault(**{verb: "node-*"}, pick=random.randint(1, 2), **keys)
    steered, straight, _ = steered_and_straight(table, actions)
    assert steered == straight


@pytest.mark.parametrize(
    ("table", "action", "problem"),
    [
        (grid("discovery"), add_hosts(1), r"\[discovery\] is set up for the hosts that it starts with"),
        (grid("boinc"), add_hosts(1, "hub"), "it takes one host"),
        (grid("boinc"), add_hosts(1, "worker"), "Did you mean 'workers'"),
        (grid("boinc"), add_hosts(0), "count"),
        (grid("boinc"), add_hosts(1, joins=5), "sets this key itself"),
        (grid("boinc"), add_hosts(1, speed={"file": "/etc/hostname", "unit": "Gf"}), "only the files of its scenario"),
        (grid("boinc"), fault(crash="workers"), r"Did you mean 'workers-\*'"),
        (grid("boinc"), fault(crash="hub-0", at=5), "is in the past"),
        (grid("boinc"), fault(crash="hub-0", at=900), "the run ends before"),
        (grid("boinc"), fault(crash="hub-0", when="a.py:b"), "cannot run live"),
        (grid("boinc", faults=[{"partition": "workers-*"}]), heal("workers-1"), "also acts on workers-0"),
        (grid("boinc"), submit(task="1s", at=5), "is in the past"),
        ("boinc", submit(task="1s"), "Only a scenario with a"),
        ("workload", submit(task="1s", at=5), "is in the past"),
        ("workload", submit(task="1s", tasks=2, shape="chain"), "workload.open=true"),
        ("workload", submit(task="1s", threads=2), "workload.open=true"),
        (grid("raap"), add_hosts(1, memory="1GB"), "sizes of memory"),
    ],
)
def test_an_invalid_action_is_refused(table, action, problem):
    with built(open_document(table)) as scenario, pytest.raises(InputError, match=problem):
        action(scenario, 10.0)
