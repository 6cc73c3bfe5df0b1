"""What a run exports, and the files for a Prometheus and a Grafana of the user's own."""

import json
import socket
import subprocess
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

import pytest
import tomli_w
from fleets import counters, free_port, wait_for
from outside import program
from prometheus_client.parser import text_string_to_metric_families
from shell import gridloom_command

import gridloom
from gridloom.deploy.metrics import runtime
from gridloom.deploy.metrics.history import History
from gridloom.deploy.metrics.prometheus import fetch
from gridloom.deploy.metrics.registry import MAX_LABEL_SETS
from gridloom.protocol.figures.prometheus import MODEL_TIME, level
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


def test_users_records_are_exported_without_hosts_and_within_a_limit():
    values = History(gridloom.run(own(times=100)).folder).latest()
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
    text = fetch(f"http://127.0.0.1:{port}/metrics", 60)
    linted = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True)
    assert (b"gridloom_agents_record_sum{" in text, linted.returncode, linted.stderr) == (True, 0, b"")


def test_an_address_that_is_taken_is_refused_before_the_run():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(gridloom.InputError, match="already in use"):
        gridloom.run("own-agents", metrics=f"127.0.0.1:{taken.getsockname()[1]}")
    assert not Path("runs").exists()


def test_a_prometheus_of_the_users_own_takes_the_shipped_files_and_an_export(dashboard):
    """The faults are a long one, and one that is over between two samples. At 25 s a series ends."""
    faults = [{"loss": 0.5, "at": 10, "for": 10}, {"duplicate": 0.5, "at": 30.1, "for": 0.01}]
    scenario = own(times=50) | {"faults": [*faults, {"crash": "spare-0", "at": 25}]}
    scenario["hosts"]["spare"] = {}
    scenario["agents"]["b"] = scenario["agents"]["a"] | {"on": "spare"}
    gridloom.run(scenario, out="a")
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
            charts = board.charts()
            assert all(any(lines.values()) for lines in charts.values())
            edges = board.get("charts.json")["edges_s"]
            rates = charts["Your agents", "Records a model second"][NASTY]  # It has none before its first record.
            steps = zip(edges[::-1], edges[-2::-1], rates[::-1], strict=False)
            assert sum((end - start) * rate for end, start, rate in steps) == pytest.approx(525, abs=1)
            *_, last = History(Path("a")).samples()

            def ask(query):
                span = {"start": int(last.unix_s) - 3000, "end": int(last.unix_s), "step": 5}
                query = query.replace("$run", "a").replace("$__interval", "5s")
                answer = json.loads(fetch(f"http://{address}/api/v1/query_range?{urlencode(span | {'query': query})}"))
                return {line["metric"].get("what"): line["values"] for line in answer["data"]["result"]}

            assert "NaN" not in {value for _, value in ask(level("agents_snapshot", how="avg"))[None]}
            annotations = json.loads((SHIPPED / "grafana/dashboards/gridloom.json").read_text())["annotations"]["list"]
            points = {own["name"]: {what: len(at) for what, at in ask(own["expr"]).items()} for own in annotations}
            clock = [float(value) for _, value in ask(level(MODEL_TIME))[None]]
            lossy, crashed = (sum(start <= now < end for now in clock) for start, end in ((10, 20), (25, 99)))
            assert points == {"Warm-up": {}, "Faults": {"loss": lossy, "duplicate": 1, "crash": crashed}, "ctl": {}}
            done = gridloom_command("dashboard", "b", "--prometheus", address)
            assert (done.returncode, "holds nothing of the run b" in done.stderr) == (2, True)
            groups = json.load(urllib.request.urlopen(f"http://{address}/api/v1/rules"))["data"]["groups"]
            assert {"NodeDown", "RaapOverloaded"} < {rule["name"] for group in groups for rule in group["rules"]}
        finally:
            prometheus.kill()


def test_promtool_accepts_the_shipped_files_and_a_stopped_clock_alerts_unless_it_is_held():
    def case(held, alerts):
        values = {"model_time_seconds_total": "0+5x10 50x60", "clock_held": f"{held}x70"}
        series = [{"series": f'gridloom_{name}{{run="r"}}', "values": text} for name, text in values.items()]
        checks = [{"eval_time": "15s", "exp_alerts": []}, {"eval_time": "60s", "exp_alerts": alerts}]
        checks = [check | {"alertname": "ClockStopped"} for check in checks]
        return {"interval": "1s", "input_series": series, "alert_rule_test": checks}

    [text] = [alert.text for alert in runtime.METRICS.alerts if alert.name == "ClockStopped"]
    cases = [case(0, [{"exp_labels": {"run": "r"}, "exp_annotations": {"summary": text}}]), case(1, [])]
    tests = {"rule_files": [str(SHIPPED / "alerts.yml")], "evaluation_interval": "2s", "tests": cases}
    Path("tests.yml").write_text(json.dumps(tests))
    for words in (["check", "config", "--lint-fatal", SHIPPED / "prometheus.yml"], ["test", "rules", "tests.yml"]):
        done = subprocess.run([program("promtool"), *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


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
