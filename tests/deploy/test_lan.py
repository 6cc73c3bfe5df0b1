"""Fleets over SSH, on three network namespaces. The three systems run at once, so that their waiting overlaps."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import tomli_w
from dashboards import Dashboard, browser
from fleets import assert_counted_exactly, counters, has_started, result_in, wait_for
from lan import LAUNCHER, Lan
from live_checks import CASES, differences, summary_of
from outside import program

import gridloom

SPEEDUPS = {"boinc": 600, "raap": 4, "discovery": 40}
HEALTHY_S, FAULTY_S = 30, 105


def scenario(system, wall_s, folder):
    duration = wall_s * SPEEDUPS[system]
    hosts = {"hub": {"latency": "2ms"}, "edge": {"count": 24, "latency": "20ms", "bandwidth": "20Mbps"}}
    table = {"duration": duration, "hosts": hosts}
    if system == "boinc":
        hosts["edge"] |= {"speed": {"uniform": ["1Gf", "3Gf"]}}
        hosts["edge"] |= {"availability": {"on": {"exponential": "3h"}, "off": {"exponential": "20min"}}}
        projects = {"steady": {"copies": 2, "task": "1h", "deadline": "2h", "input": "1MB"}}
        table["boinc"] = {"servers": "hub", "clients": "edge", "policy": "debt", "projects": projects}
        hosts["desk"] = {"count": 3}
        table["agents"] = counters(folder, "hub", "desk", 1e11, 1200)
    elif system == "raap":
        hosts["edge"]["count"] = 12
        table["duration"] = max(duration, 160)  # Utilisation needs ten times the first application's 11 s.
        stream = {"tasks": 24, "bid": 60, "task": "2s", "every": "5s"}  # To the end, so what is settled is a rate.
        table["raap"] = {"gateway": "hub", "workers": "edge", "groups": 2, "group_min": "off", "beat": "2s"}
        table["raap"] |= {"prices": {"uniform": [10, 50]}, "applications": {"stream": stream}}
    else:
        table["discovery"] = {"peers": ["hub", "edge"], "policy": "xbn", "expiry": "240s"}
    (folder / f"{system}.toml").write_text(tomli_w.dumps(table))
    return folder / f"{system}.toml"


@pytest.fixture(scope="module")
def lan(tmp_path_factory):
    with Lan(tmp_path_factory.mktemp("lan") / "lan") as lan:
        first = {"address": lan.addresses[0], "nodes": 1, "hosts": "hub"}
        lan.fleet(machines={"desk": first, "room": {"address": lan.addresses[1:], "nodes": 1}})
        yield lan


def start_all(lan, wall_s, name):
    runs = {}
    for system, speedup in SPEEDUPS.items():
        words = scenario(system, wall_s, lan.work), "--fleet", "fleet.toml", "--speedup", speedup
        runs[system] = lan.gridloom("run", *words, "--out", f"{name}-{system}")
        if not all(any(lan.home(k).glob(".cache/gridloom/lib/libraries-*")) for k in range(3)):
            await_start(runs[system], lan.work / f"{name}-{system}")  # The others then find gridloom there.
    for system, run in runs.items():
        await_start(run, lan.work / f"{name}-{system}")
    return runs


def await_start(run, folder):
    wait_for(lambda: has_started(folder) or run.poll() is not None, 240)
    assert run.poll() is None, run.errors()


def finish_all(lan, runs, name):
    for run in runs.values():
        assert run.wait(300) == 0, run.errors()
    return {system: result_in(lan.work / f"{name}-{system}") for system in runs}


@pytest.fixture(scope="module")
def healthy(lan):
    results = finish_all(lan, start_all(lan, HEALTHY_S, "healthy"), "healthy")
    virtual = {s: gridloom.run(lan.work / f"{s}.toml", out=lan.work / f"virtual-{s}", progress=False) for s in results}
    return results, virtual


@pytest.mark.parametrize(
    ("system", "figure", "least", "allowed"),
    [
        ("boinc", "boinc.projects.steady.units_per_day", 500, ["--tolerance", "5%"]),
        ("raap", "raap.tasks_settled", 400, ["--tolerance", "5%"]),
        ("raap", "raap.utilisation", 0.5, ["--tolerance", "5%"]),
        ("discovery", "discovery.gir_mean", 0.3, ["--margin", "0.04"]),
    ],
)
def test_a_fleet_does_what_the_virtual_clock_does(lan, healthy, system, figure, least, allowed):
    fleet, virtual = healthy[0][system], healthy[1][system]
    compared = lan.gridloom("compare", virtual.folder, fleet.folder, "--only", figure, *allowed, "--json")
    [found] = json.loads(compared.communicate()[0])["figures"]
    print(found)
    assert (compared.returncode, found["a"] > least) == (0, True), found
    assert (fleet.summary["mode"], fleet.summary["nodes"], fleet.summary["fleet"]["node_crashes"]) == ("fleet", 3, 0)


@pytest.mark.parametrize("case", ["pipe.toml", "backbone.toml"])
def test_a_link_is_shared_among_the_flows_of_all_machines(lan, healthy, case):
    run = lan.gridloom("run", CASES / case, "--fleet", lan.fleet("even.toml"), "--speedup", 1000, "--out", case[:-5])
    assert run.wait(240) == 0, run.errors()
    summary = result_in(lan.work / case[:-5]).summary
    assert (summary["nodes"], differences(summary_of(CASES / case), summary)) == (3, [])


def test_gridloom_is_shipped_once_to_machines_that_cannot_see_it(lan, healthy):
    shipped = [
        [m["shipped_bytes"] > 1e6 for m in run.summary["fleet"]["machines"].values()] for run in healthy[0].values()
    ]
    assert shipped == [[True] * 3, [False] * 3, [False] * 3]
    assert [len(list(lan.home(k).glob(".cache/gridloom/lib/*/gridloom"))) for k in range(3)] == [1] * 3
    assert lan.over_ssh(1, f"test -e {gridloom.__file__} || test -e {lan.work / 'counters.py'}") == 1


def test_a_clock_that_is_1000_s_ahead_is_corrected(healthy):
    """Uncorrected, that machine would be 1,000 s behind, and the run would wait for it."""
    result = healthy[0]["boinc"]
    assert result.summary["speedup_achieved"] > SPEEDUPS["boinc"] / 10
    assert result.summary["timing"]["wall_s"] > HEALTHY_S
    assert len({row["agent"] for row in result.tables["told"]}) == 3


def test_a_run_leaves_its_stores_in_its_folder_and_nothing_on_the_machines(lan, healthy):
    assert len(list((healthy[0]["raap"].folder / "stores").glob("node-?.sqlite"))) == 3
    assert [list(lan.home(k).glob(".cache/gridloom/runs/*")) for k in range(3)] == [[]] * 3


def test_a_detached_run_is_steered_and_its_replay_has_its_figures(lan):
    workers = {"count": 12, "speed": {"uniform": ["1Gf", "3Gf"]}, "latency": "20ms", "bandwidth": "20Mbps"}
    workload = {"scheduler": "boinc", "server": "hub", "workers": "workers", "tasks": 40, "task": "10min", "open": True}
    table = {"duration": "30d", "hosts": {"hub": {"latency": "2ms"}, "workers": workers}, "workload": workload}
    (lan.work / "steered.toml").write_text(tomli_w.dumps(table))
    words = ["steered.toml", "--fleet", "fleet.toml", "--speedup", "20", "--out", "steered", "--detach"]
    assert (run := lan.gridloom("run", *words)).wait(240) == 0, run.errors()
    actions = "fault crash=workers-3 for=30s", "fault partition=workers-[45] for=10min", "add-hosts 10"
    for action in (*actions, "submit tasks=60 task=5min", "speedup 500"):
        assert (ctl := lan.gridloom("ctl", "steered", *action.split())).wait(120) == 0, ctl.errors()
    folder, thief = lan.work / "steered", lan.work / "thief"
    shutil.copytree(folder, thief, ignore=shutil.ignore_patterns("stores", "*.draft"))
    access = json.loads((thief / "control.json").read_text())
    for token in ("", "0" * 64):
        (thief / "control.json").write_text(json.dumps(access | {"token": token}))
        for attempt in (gridloom.Control(thief).status, gridloom.Control(thief).stop):
            with pytest.raises(gridloom.InputError, match="the token is wrong"):
                attempt()
    wait_for(lambda: "100 of 100 tasks ended" in (folder / "status.json").read_text(), 240)
    assert gridloom.Control(folder).stop()["state"] == "ended"
    live, replay = result_in(folder), gridloom.run(folder, out=lan.work / "replay", progress=False)
    figures = [
        [one.summary["workload"][key] for key in ("makespan_s", "response_mean_s", "waste")] for one in (live, replay)
    ]
    print(figures)
    assert (live.summary["workload"]["tasks_done"], live.summary["hosts"]) == (100, 23)
    assert figures[0] == pytest.approx(figures[1], rel=1e-9)
    added = [row for row in live.tables["hosts"] if row["host"].startswith("added1")]
    assert len({row["machine"] for row in added if row["busy_core_s"]}) > 1


@pytest.fixture(scope="module")
def faulty(lan):
    """The gateway's and servers' node is killed, two machines are partitioned, and then one is cut off for 30 s."""
    program("prometheus")
    runs = start_all(lan, FAULTY_S, "faulty")
    servers = [lan.gridloom("dashboard", f"faulty-{system}", "--no-browser") for system in runs]
    boards = {system: Dashboard(s.stdout.readline(), lan.prefix()) for system, s in zip(runs, servers, strict=True)}
    killed = lan.nodes(0)
    for node in killed:
        node.kill()
    wait_for(lambda: all("is back" in run.errors() for run in runs.values()), 60)
    lan.cut(0, 1)
    time.sleep(9)
    lan.heal()
    time.sleep(3)
    lan.isolate(2)
    alone_s = wait_for(lambda: not lan.processes(2), 30)
    time.sleep(30 - alone_s)
    alerts = boards["boinc"].get("state.json")["alerts"]
    lan.heal()
    wait_for(lambda: all(run.errors().count("is back") == 2 for run in runs.values()), 60)
    results = finish_all(lan, runs, "faulty")
    yield SimpleNamespace(results=results, boards=boards, killed=len(killed), alone_s=alone_s, alerts=alerts)
    for server in servers:
        server.terminate()
        assert server.wait(30) == 0


@pytest.mark.parametrize("system", SPEEDUPS)
def test_a_run_survives_a_kill_a_partition_and_a_dead_link_and_says_so(lan, faulty, system):
    summary, speedup = faulty.results[system].summary, SPEEDUPS[system]
    fleet = summary["fleet"]
    print(summary["warnings"])
    assert (faulty.killed, summary["complete"], fleet["records_complete"]) == (3, True, True)
    killed, dropped = fleet["outages"]
    assert (killed["machine"], "SIGKILL" in killed["cause"], killed["store"]) == (lan.addresses[0], True, "intact")
    assert (dropped["machine"], "dropped out" in dropped["cause"]) == (lan.addresses[2], True)
    # The clock waits until a machine is given up, after about 8 s, and until a partition is noticed, after 5 s.
    assert 10 < (dropped["until_s"] - dropped["from_s"]) / speedup < 60
    partition = fleet["partitions"][0]
    assert partition["machines"] == lan.addresses[:2]
    assert 1 < (partition["until_s"] - partition["from_s"]) / speedup < 20
    assert sum("counts as a crash" in text for text in summary["warnings"]) == 2
    assert not any("invariant" in text for text in summary["warnings"])
    assert sum(row["crashes"] for row in faulty.results[system].tables["hosts"]) >= 8


def test_the_systems_work_on_after_all_that(faulty):
    boinc, raap, discovery = faulty.results.values()
    back_s = {system: run.summary["fleet"]["outages"][1]["until_s"] for system, run in faulty.results.items()}
    assert_counted_exactly(boinc)
    assert len({row["client"] for row in boinc.tables["boinc_units"] if row["time_s"] > back_s["boinc"]}) > 16
    assert len({row["agent"] for row in raap.tables["raap_tasks"] if row["time_s"] > back_s["raap"]}) == 12
    assert sum(row["tasks_settled"] for row in raap.tables["raap_applications"] if row["arrival_s"] > back_s["raap"])
    peers = [row["value"] for row in discovery.tables["series"] if row["name"] == "peers_up"]
    assert (min(peers) < 20, peers[-1]) == (True, 25)


def test_nodes_end_themselves_behind_a_silent_cut(faulty):
    assert faulty.alone_s < 15


@pytest.mark.parametrize("system", SPEEDUPS)
def test_every_chart_of_a_live_run_has_data_and_the_machine_is_seen_to_leave_and_return(lan, faulty, system):
    board = faulty.boards[system]
    charts = board.charts()
    assert [title for title, lines in charts.items() if not any(lines.values())] == []
    assert [up for up, _ in itertools.groupby(map(round, charts["Nodes", "Nodes up"][lan.addresses[2]]))] == [1, 0, 1]
    assert max(charts["Nodes", "Peers cut off"][lan.addresses[1]]) > 0


def test_an_alert_fires_for_the_machine_that_is_down(lan, faulty):
    assert {"labels": {"machine": lan.addresses[2]}, "text": "A node is down, and its hosts too."} in faulty.alerts


def test_chromium_draws_the_live_runs_lines_and_its_outages(lan, faulty):
    with browser(lan.prefix()) as page:
        plots = page.open(faulty.boards["raap"].url).plots()
        assert page.text("#state").startswith("fleet run, ended at")
    assert (len(plots) > 10, min(plot.paths for plot in plots.values()) >= 1) == (True, True)
    assert f"on {lan.addresses[2]} is down" in "".join(plots["Nodes", "Nodes up"].marks["fault"])


def test_no_process_outlives_a_killed_launcher_even_behind_a_cut_and_none_shows_the_secret(lan):
    secret = "the-secret-of-this-test"
    room = {"room": {"address": lan.addresses[:2], "nodes": 2}, "annex": {"join": 1, "nodes": 1}}
    fleet = lan.fleet("mixed.toml", room, compute="real", join={"listen": LAUNCHER})
    words = scenario("raap", 600, lan.work), "--fleet", fleet, "--out", "doomed"
    run = lan.gridloom("run", *words, GRIDLOOM_SECRET=secret)
    joiner = lan.gridloom("node", "--join", LAUNCHER, "--folder", lan.home(2), on=2, GRIDLOOM_SECRET=secret)
    await_start(run, lan.work / "doomed")
    processes = [process for k in range(3) for process in lan.processes(k)]
    assert [len(lan.nodes(k)) for k in range(3)] == [2, 2, 1]
    assert not any(secret in " ".join(process.cmdline()) for process in processes)
    lan.isolate(1)
    run.kill()
    try:
        seconds = wait_for(lambda: [p.pid for k in range(3) for p in lan.processes(k)] == [joiner.pid], 15)
        print(f"no process after {seconds:.1f} s")
    finally:
        lan.heal()
        joiner.kill()
    written = [file for folder in (lan.work, lan.home(2) / "runs") for file in folder.rglob("*") if file.is_file()]
    assert not any(secret.encode() in file.read_bytes() for file in written)


def script(lan, name, text):
    (lan.folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (lan.folder / name).chmod(0o755)
    return str(lan.folder / name)


def test_the_check_names_each_machine_that_is_unfit_and_its_remedy(lan):
    python = os.path.realpath(sys.executable)
    faults = {
        "lacking": ({"python": "python9"}, "`python9` does not run there", "Install Python 3.11"),
        "old": ({"python": script(lan, "old", "echo Python 3.9.2")}, "Python 3.9.2, which is too old", "set `python`"),
        "unknown": ({"known_hosts": "../ssh_config"}, "host key", "check the fingerprint"),
        "locked": ({"identity": "../host"}, "accepts none of your keys", "ssh-copy-id"),
        "closed": ({"port": 2222}, "connection refused", "sshd runs"),
        "full": ({"ports": "22"}, "0 of its ports 22-22 are free", "Widen `ports`"),
        "tight": ({"python": script(lan, "tight", f'ulimit -n 64; exec {python} "$@"')}, "64 open files", "nofile"),
        "stuck": ({"folder": "/proc/none"}, "could not be set up", "another `folder`"),
        "fit": ({}, "", ""),
        "hidden": ({"listen": "127.0.0.1", "ports": "7700-7709"}, "cannot reach it at 127.0.0.1:7700", "`listen`"),
    }
    hosts = dict.fromkeys(faults, lan.addresses[0]) | {"fit": lan.addresses[1], "hidden": lan.addresses[2]}
    (lan.folder / "aliases").write_text("".join(f"Host {name}\n HostName {host}\n" for name, host in hosts.items()))
    machines = {name: {"address": name, "nodes": 1, **fault[0]} for name, fault in faults.items()}
    run = lan.gridloom("run", "own-agents", "--fleet", lan.fleet("bad.toml", machines, {"config": "../aliases"}))
    assert (run.wait(240), "Traceback" in run.errors(), (lan.work / "runs").exists()) == (1, False, False)
    reported = dict(
        line.strip().split(": ", 1) for line in run.errors().partition("nothing was started:\n")[2].splitlines()
    )
    assert reported.keys() == faults.keys() - {"fit"}
    for name, text in reported.items():
        assert (faults[name][1] in text, faults[name][2] in text) == (True, True), text


def other_python():
    names = [f"python3.{minor}" for minor in range(11, 20) if minor != sys.version_info.minor]
    found = [*filter(None, map(shutil.which, names))]
    found += [path for name in names for path in Path.home().glob(f".pyenv/versions/*/bin/{name}")]
    working = (str(path) for path in found if subprocess.run([path, "-V"], capture_output=True).returncode == 0)
    return next(working, None) or pytest.skip("needs a second version of Python")


def test_machines_may_have_different_pythons(lan):
    """pip fetches the other one's libraries here, where there is an index. The launcher then finds them packed."""
    python = other_python()
    bootstrap = Path(gridloom.__file__).parent / "deploy" / "machines" / "bootstrap.py"
    facts = subprocess.run([python, "-I", bootstrap, "describe", "none"], capture_output=True, text=True).stdout
    packing = "import json, sys; from gridloom.deploy.machines.bundle import bundles_for as f; "
    packing += "f(json.loads(sys.argv[1])['python'], ())[1].archive()"
    command = [sys.executable, "-P", "-c", packing, facts.splitlines()[-1]]
    subprocess.run(command, check=True, env=os.environ | {"XDG_CACHE_HOME": str(lan.cache)})
    machines = {"a": {"address": lan.addresses[0]}, "b": {"address": lan.addresses[1], "python": python}}
    words = "own-agents", "--set", "agents.master.params.chunks=60", "--set", "faults=", "--speedup", "20"
    run = lan.gridloom("run", *words, "--fleet", lan.fleet("two.toml", machines), "--out", "two")
    assert run.wait(240) == 0, run.errors()
    summary = result_in(lan.work / "two").summary
    assert len({machine["python"].rpartition(".")[0] for machine in summary["fleet"]["machines"].values()}) == 2
    assert summary["records"]["chunk_s"]["count"] == 60
