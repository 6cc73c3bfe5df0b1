import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shell import COMMAND, gridloom_command, wait_until

import gridloom
from gridloom.runs.collection.table_writer import TableWriter
from gridloom.runs.tables import Tables

TEXTS = ["=1+1", "-x", "@sum", "'quoted", 'a,"b"\nc', "10.100", "é"]


class Writes(gridloom.Agent):
    def __init__(self):
        for k, text in enumerate(TEXTS):
            self.row("t", text=text, number=-k, flag=k == 0)
        self.row("t", number=0.5, late="new column")


def test_tables_come_back_with_their_types_and_text_stays_text_in_a_spreadsheet():
    result = gridloom.run({"hosts": {"h": {}}, "agents": {"a": {"class": Writes, "on": "h"}}})
    rows = result.tables["t"]
    assert [row["text"] for row in rows] == [*TEXTS, None]
    assert rows[1] == {"time_s": 0, "agent": "a@h-0", "text": "-x", "number": -1, "flag": False, "late": None}
    assert (rows[-1]["number"], rows[-1]["late"]) == (0.5, "new column")
    with (result.folder / "t.csv").open(newline="", encoding="utf-8") as file:
        cells = list(csv.DictReader(file))
    assert [(row["text"], row["number"]) for row in cells[:3]] == [("'=1+1", "0"), ("'-x", "-1"), ("'@sum", "-2")]


CELLS = st.floats(allow_nan=False), st.integers(), st.booleans(), st.text("al,\"\r\n='é", min_size=1), st.just("null")


@given(st.lists(st.tuples(*(st.none() | cells for cells in CELLS)), max_size=4))
def test_any_cells_come_back_as_they_were(rows):
    with tempfile.TemporaryDirectory() as folder:
        writer = TableWriter(Path(folder, "t.csv"))
        writer.write(tuple("abcde"), rows)
        assert [tuple(row.values()) for row in Tables(Path(folder), {"t": writer.close()})["t"]] == rows


def test_a_table_has_these_bytes():
    writer = TableWriter(Path("t.csv"))
    writer.write(("a", "=b"), [(1e-7, 'x,"y"'), (2, None)])
    writer.write(("=b", "a"), [(True, float("inf")), ("\ud800\xff", -0.0)])
    assert writer.close() == {"rows": 4, "columns": {"a": "float", "=b": "text"}}
    assert writer.path.read_bytes().decode() == 'a,\'=b\r\n1e-7,"x,""y"""\r\n2,\r\ninf,True\r\n-0.0,?\xff\r\n'


def test_a_moved_folder_reruns_with_its_changes_after_the_originals_are_gone():
    assert gridloom_command("init", "mine").returncode == 0
    first = gridloom.run("mine/scenario.toml", seed=7, set=["hosts.workers.count=3"], out="first")
    assert json.loads((first.folder / "summary.json").read_text()) == first.summary
    shutil.rmtree("mine")
    again = gridloom.run(Path("first").rename("moved")).summary
    assert (again["digest"], again["seed"], again["hosts"]) == (first.summary["digest"], 7, 4)


def test_a_live_run_and_its_rerun_see_the_same_params_and_late_imports():
    Path("late.py").write_text("X = 3")
    Path("a.py").write_text(
        "import gridloom\nclass A(gridloom.Agent):\n"
        "  async def run(self): import late; self.row('t', keys=' '.join(self.params), x=late.X)\n"
    )
    agents = {"a": {"class": "a.py:A", "on": "h", "params": {"a": {"k": 1}, "b": 2}}}
    live = gridloom.run({"hosts": {"h": {}}, "agents": agents}, live=True)
    Path("late.py").unlink()
    expected = [{"time_s": 0, "agent": "a@h-0", "keys": "a b", "x": 3}]
    assert live.tables["t"] == gridloom.run(live.folder).tables["t"] == expected


def test_a_script_that_would_start_its_run_again_on_import_is_told_to_guard_it():
    Path("script.py").write_text(
        "import gridloom\nclass A(gridloom.Agent): pass\n"
        "gridloom.run({'hosts': {'h': {}}, 'agents': {'a': {'class': A, 'on': 'h'}}}, live=True, out='out')\n"
    )
    errors = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stderr
    assert re.search(r'RunFailed: .*node 0 could not start.*script.py, line 3.*__name__ == "__main__"', errors)


def test_no_run_is_overwritten():
    folders = [gridloom.run("own-agents").folder for _ in range(3)]
    assert len(set(folders)) == 3
    with pytest.raises(gridloom.InputError, match="overwrites nothing"):
        gridloom.run("own-agents", out=folders[0])


ENDLESS = """
import pathlib, gridloom
class A(gridloom.Agent):
    async def run(self):
        while True:
            self.record("beat", 1)
            self.row("beats", host=self.host)
            await self.sleep(1)
            pathlib.Path(self.host).touch()
            while self.params.get("hang"):
                pass
"""


@pytest.fixture
def started():
    """Starts an endless run in a process group of its own, as a shell would, and returns it with its nodes."""
    Path("a.py").write_text(ENDLESS)
    Path("s.toml").write_text('[hosts.h]\ncount = 2\n[agents.a]\nclass = "a.py:A"\non = "h"\n')
    processes = []

    def start(*options):
        command = [*COMMAND, "run", "s.toml", "--out", "out", *options]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True)
        processes.append(process)
        wait_until(Path("h-0").exists)
        processes.extend(nodes := process.children())
        return process, nodes

    yield start
    for process in filter(alive, processes):
        process.kill()
    processes[0].communicate()


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


LIVE = ["--live", "--nodes", "2", "--speedup", "10"]


@pytest.mark.parametrize("options", [[], LIVE])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_readable_incomplete_run_and_no_process(started, options, number):
    process, nodes = started(*options)
    os.killpg(process.pid, number)
    errors = process.communicate(timeout=60)[1].decode()
    assert (process.returncode, "Traceback" in errors, "incomplete run is in" in errors) == (130, False, True)
    assert len(nodes) == (2 if options else 0)
    assert not any(map(alive, nodes))
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["complete"] is False
    assert summary["end_s"] >= 1
    assert summary["records"]["beat"]["count"] == len(Path("out/beats.csv").read_text().splitlines()) - 1


@pytest.mark.parametrize("options", [[], LIVE])
def test_a_closed_terminal_keeps_the_summary(options):
    Path("a.py").write_text(ENDLESS.replace("self.record(", 'print("a beat") or self.record('))
    Path("s.toml").write_text('[hosts.h]\ncount = 2\n[agents.a]\nclass = "a.py:A"\non = "h"\n')
    window, terminal = os.openpty()
    command = [*COMMAND, "run", "s.toml", "--out", "out", *options]
    process = subprocess.Popen(command, preexec_fn=lambda: os.login_tty(terminal), env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    seen = b""
    while b"model time" not in seen or b"a beat" not in seen:
        seen += os.read(window, 1 << 16)
    os.close(window)
    process.send_signal(signal.SIGHUP)  # A shell passes its own on.
    assert process.wait(60) in (130, -signal.SIGHUP)  # That signal may come once the run is over.
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["complete"], "error" in summary) == (False, False)
    assert summary["records"]["beat"]["count"] == len(Path("out/beats.csv").read_text().splitlines()) - 1


@pytest.mark.parametrize("options", [[], LIVE])
def test_a_second_interrupt_breaks_into_an_agent_that_never_waits(started, options):
    process, nodes = started("--set", "agents.a.params.hang=true", *options)
    os.killpg(process.pid, signal.SIGINT)
    time.sleep(0.3)  # Two signals at once would count as one.
    os.killpg(process.pid, signal.SIGINT)
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert not any(map(alive, nodes))
    assert "timing" in json.loads(Path("out/summary.json").read_text())


def test_nodes_die_with_a_killed_launcher_even_if_an_agent_never_waits(started):
    process, nodes = started("--set", "agents.a.params.hang=true", *LIVE)
    process.kill()
    wait_until(lambda: not any(map(alive, nodes)))
    assert json.loads(Path("out/summary.json").read_text())["complete"] is False


def test_a_killed_node_fails_the_run(started):
    process, nodes = started(*LIVE)
    assert {c.laddr.ip for node in nodes for c in node.net_connections()} == {"127.0.0.1"}
    nodes[0].kill()
    errors = process.communicate(timeout=60)[1].decode()
    assert (process.returncode, "ended unexpectedly" in errors, "Traceback" in errors) == (1, True, False)
    assert not any(map(alive, nodes))
