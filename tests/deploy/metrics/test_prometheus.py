"""What a run exports, and the dashboard of a virtual run."""

import json
import socket
import subprocess
import urllib.request
from pathlib import Path

import psutil
import pytest
import tomli_w
from dashboards import Dashboard
from fleets import counters, free_port, wait_for
from outside import program
from prometheus_client.parser import text_string_to_metric_families
from shell import gridloom_command

import gridloom
from gridloom.deploy.metrics.history import History
from gridloom.deploy.metrics.prometheus import fetch
from gridloom.deploy.metrics.registry import MAX_LABEL_SETS
from gridloom.scenario.systems import SYSTEMS

SHIPPED = Path(__file__).parents[3] / "deploy" / "monitoring"
NASTY = '<b>"x\\\n</b>'


class Records(gridloom.Agent):
    async def run(self):
        for k in range(self.params["times"]):
            await self.sleep(1)
            self.record(NASTY, -2, host=self.host, who=self.address, run="mine", **{"a b": "c"})
            self.record("task", 1, number=k * 10 + self.index)

    def snapshot(self):
        return self.index


def own(**params):
    agents = {"a": {"class": Records, "on": "h", "params": params}}
    return {"duration": params["times"], "hosts": {"h": {"count": 10}}, "agents": agents}


def last_values(folder):
    *_, values = History(folder).values()
    return values


def test_users_records_are_exported_without_hosts_and_within_a_limit():
    values = last_values(gridloom.run(own(times=100)).folder)
    assert values["gridloom_agents_record_sum", (("a_b", "c"), ("label_run", "mine"), ("name", NASTY))] == -2000
    tasks = [x for (name, labels), x in values.items() if name.endswith("count_total") and ("name", "task") in labels]
    assert (len(tasks), sum(tasks)) == (MAX_LABEL_SETS, 1000)
    assert values["gridloom_agents_snapshot", (("agents", "a"), ("name", "value.mean"))] == 4.5
    assert not any("h-" in text for _, labels in values for _, text in labels)


def test_a_long_virtual_run_serves_its_metrics_as_it_goes(background):
    scenario = {"duration": 1e9, "hosts": {"hub": {}, "edge": {"count": 10}}}
    scenario["agents"] = counters(".", "hub", "edge", 1e9, 1)
    Path("s.toml").write_text(tomli_w.dumps(scenario))
    port = free_port()
    run = background("run", "s.toml", "--metrics", port)
    seen = {}

    def moving():
        text = fetch(f"http://127.0.0.1:{port}/metrics") or b""
        samples = [sample for family in text_string_to_metric_families(text.decode()) for sample in family.samples]
        if clock := [sample.value for sample in samples if sample.name == "gridloom_model_time_seconds_total"]:
            seen[clock[0]] = [s.value for s in samples if s.labels.get("name") == "counted" and "count" in s.name]
        return len(seen) >= 3

    wait_for(moving, 60)
    assert run.poll() is None
    [count] = seen[max(seen)]
    assert 10 * (max(seen) - 1) <= count <= 10 * max(seen)


def test_an_address_that_is_taken_is_refused_before_the_run():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(gridloom.InputError, match="already in use"):
        gridloom.run("own-agents", metrics=f"127.0.0.1:{taken.getsockname()[1]}")
    assert not Path("runs").exists()


CASES = {
    "boinc": ("boinc", {"duration": "20d", "hosts.volunteers.count": 40}),
    "raap": ("raap", {}),
    "discovery": ("discovery", {"hosts.peers.count": 40, "duration": "1000s"}),
    "grouping": ("grouping", {"duration": "3h"}),
    "workload": ("workload", {"workload.scheduler": "eager", "workload.jobs": 10}),
    "agents": (own(times=50), {}),
}


@pytest.fixture
def dashboard(background):
    program("prometheus")

    def start(*words):
        server = background("dashboard", *words, "--no-browser")
        return Dashboard(server.stdout.readline() or server.errors()), server

    return start


@pytest.mark.parametrize("system", CASES)
def test_every_chart_of_a_backfilled_virtual_run_has_data(dashboard, system):
    result = gridloom.run(CASES[system][0], set=CASES[system][1])
    board, _ = dashboard()
    charts = board.charts()
    assert len(charts) > len(SYSTEMS[system].metrics.charts) > 0
    assert [title for title, lines in charts.items() if not any(lines.values())] == []
    [messages] = board.lines("sum(gridloom_node_messages_total)")
    assert messages[""][-1] == result.summary["messages"]
    if system == "boinc":
        burst = result.summary["boinc"]["projects"]["burst"]
        timed_out = burst["tasks_timed_out"] / burst["tasks_sent"]
        assert charts["BOINC", "Waste so far, at least"]["burst"][-1] == pytest.approx(timed_out)
    if system == "agents":
        assert charts["Your agents", "Records a model second"][NASTY][10:190] == pytest.approx([10] * 180)


def test_chromium_draws_lines_and_users_names_stay_text_and_prometheus_ends_with_the_page(dashboard):
    board, server = dashboard(gridloom.run(own(times=50)).folder)
    page, lines = board.drawn()
    assert (len(lines), min(lines), "virtual run, ended at 50.0 s" in page) == (12, 1, True)
    assert '&lt;b&gt;"x' in page.partition('class="legendtext"')[2]
    [prometheus] = psutil.Process(server.pid).children()
    server.terminate()
    assert (server.wait(30), prometheus.is_running()) == (0, False)


def test_a_prometheus_of_the_users_own_takes_the_shipped_files_and_an_export(dashboard):
    gridloom.run(own(times=50), out="a")
    gridloom.run(own(times=50), out="b")
    assert gridloom_command("dashboard", "a", "--export", "a.txt").returncode == 0
    subprocess.run([program("promtool"), "tsdb", "create-blocks-from", "openmetrics", "a.txt", "data"], check=True)
    address = f"127.0.0.1:{free_port()}"
    config = (SHIPPED / "prometheus.yml").read_text().replace("127.0.0.1:9464", address)
    Path("p.yml").write_text(config.replace("alerts.yml", str(SHIPPED / "alerts.yml")))
    command = [
        program("prometheus"),
        "--config.file=p.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as prometheus:
        try:
            wait_for(lambda: fetch(f"http://{address}/-/ready"), 60)
            board, _ = dashboard("a", "--prometheus", address)
            assert all(any(lines.values()) for lines in board.charts().values())
            done = gridloom_command("dashboard", "b", "--prometheus", address)
            assert (done.returncode, "holds nothing of the run b" in done.stderr) == (2, True)
            groups = json.load(urllib.request.urlopen(f"http://{address}/api/v1/rules"))["data"]["groups"]
            assert {"NodeDown", "RaapOverloaded"} < {rule["name"] for group in groups for rule in group["rules"]}
        finally:
            prometheus.kill()


def test_the_shipped_files_are_those_of_todays_charts():
    """To renew them: rm -r deploy/monitoring; gridloom dashboard --write deploy/monitoring"""
    files = gridloom_command("dashboard", "--write", "new").stdout.split()
    assert len(files) == 5
    for file in map(Path, files):
        assert file.read_text() == (SHIPPED / file.relative_to("new")).read_text()
    panels = json.loads((SHIPPED / "grafana/dashboards/gridloom.json").read_text())["panels"]
    queries = {target["expr"] for panel in panels for target in panel.get("targets", ())}
    assert {chart.query for system in SYSTEMS.values() for chart in system.metrics.charts} < queries


@pytest.mark.parametrize(
    ("words", "message"),
    [(["none"], "not a run folder"), (["out"], "no `prometheus` on PATH"), (["out", "--listen", "x y"], "--listen")],
)
def test_bad_input(words, message):
    gridloom.run(own(times=1), out="out")
    done = gridloom_command("dashboard", *words, PATH="")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
