"""Fleets under a real Slurm, on three network namespaces. The runs start together, so that their waiting overlaps."""

import json
import os
import re
import shlex
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
import tomli_w
from fleets import counters, has_started, result_in, wait_for
from lan import Lan
from shell import COMMAND
from slurm_cluster import SlurmCluster, require_slurm

COMMENT = "it's $(touch made) `touch made`; %j"
MARKET = {
    "duration": "1h",
    "hosts": {"gateway": {"latency": "1ms"}, "workers": {"count": 8, "latency": "5ms"}},
    "raap": {"gateway": "gateway", "workers": "workers", "applications": {"a": {"tasks": 40, "bid": 60, "task": "2s"}}},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    require_slurm()
    with Lan(tmp_path_factory.mktemp("slurm") / "lan") as lan, closing(SlurmCluster(lan)) as slurm:
        agents = counters(lan.work, "gateway", "workers", 1e8, 1)
        (lan.work / "market.toml").write_text(tomli_w.dumps(MARKET))
        (lan.work / "long.toml").write_text(
            tomli_w.dumps({"duration": "1h", "hosts": MARKET["hosts"], "agents": agents})
        )

        def words(name, scenario, machines, options=(), **keys):
            fleet = {"slurm": {"options": [f"--job-name={name}", *options], **keys}, "machines": {"cluster": machines}}
            (lan.work / f"{name}.toml").write_text(tomli_w.dumps(fleet))
            return [*COMMAND, "run", scenario, "--fleet", f"{name}.toml", "--speedup", "10", "--out", name]

        inside = words("inside", "market.toml", {"slurm": "1-3"}, partition="closed")
        batch = "sbatch", "--wait", "--nodes=1", "--ntasks=2", "--job-name=batch", "--output=batch.log"
        commands = {
            "whole": words("whole", "market.toml", {"slurm": "2-5", "nodes": 2}, [f"--comment={COMMENT}"], time="90s"),
            "killed": words("killed", "long.toml", {"slurm": 1}, folder=str(lan.home(0))),
            "cancelled": words("cancelled", "long.toml", {"slurm": 1}),
            "queued": words("queued", "market.toml", {"slurm": 1}, partition="closed"),
            "impatient": words("impatient", "market.toml", {"slurm": 1}, partition="closed", wait="1s"),
            "refused": words("refused", "market.toml", {"slurm": 1}, partition="none"),
            "inside": [*batch, "--wrap", shlex.join(inside)],
        }
        yield SimpleNamespace(
            lan=lan, slurm=slurm, **{n: lan.start(*c, **slurm.environment) for n, c in commands.items()}
        )


def await_start(site, name):
    run = getattr(site, name)
    wait_for(lambda: has_started(site.lan.work / name) or run.poll() is not None, 240)
    assert run.poll() is None, run.errors()


def test_a_killed_launcher_frees_its_allocation_and_no_command_line_had_the_secret(site):
    await_start(site, "killed")
    assert site.slurm.jobs("killed") == "RUNNING"
    [srun] = [child for child in psutil.Process(site.killed.pid).children() if child.name() == "srun"]
    assert not re.search("[0-9a-f]{48}", " ".join(srun.cmdline()) + str(srun.environ().items() - os.environ.items()))
    site.killed.kill()
    seconds = wait_for(lambda: site.slurm.jobs("killed") not in ("RUNNING", "COMPLETING"), 60)
    print(f"freed after {seconds:.1f} s")


def test_a_job_that_slurm_ends_fails_the_run_at_once_with_its_figures(site):
    await_start(site, "cancelled")
    site.slurm.ask("scancel", "--name=cancelled")
    assert (site.cancelled.wait(100), "Slurm's job has ended" in site.cancelled.errors()) == (1, True)
    summary = result_in(site.lan.work / "cancelled").summary
    assert (summary["complete"], summary["records"]["busy_s"]["count"] > 0) == (False, True)


def test_a_launcher_that_is_killed_in_the_queue_leaves_it(site):
    wait_for(lambda: "queued and waiting" in site.queued.errors(), 120)
    assert site.slurm.jobs("queued") == "PENDING"
    site.queued.kill()
    wait_for(lambda: site.slurm.jobs("queued") == "CANCELLED", 60)


def test_the_wait_in_the_queue_has_a_limit(site):
    assert (site.impatient.wait(120), "did not start the job within 1 s" in site.impatient.errors()) == (1, True)
    assert site.slurm.jobs("impatient") in ("CANCELLED", "")


def test_a_refusal_is_given_in_slurms_words(site):
    assert site.refused.wait(120) == 1
    assert "invalid partition" in site.refused.errors().partition("Slurm started no machine")[2]
    assert not (site.lan.work / "refused").exists()


def test_a_run_takes_what_slurm_grants_and_settles_every_task(site):
    assert site.whole.wait(240) == 0, site.whole.errors()
    result = result_in(site.lan.work / "whole")
    assert (result.summary["complete"], result.summary["raap"]["tasks_settled"]) == (True, 40)
    assert result.summary["nodes"] == 6
    machines = result.summary["fleet"]["machines"]
    assert {name: found["address"] for name, found in machines.items()} == {
        f"c{k}": address for k, address in enumerate(site.lan.addresses)
    }
    assert sorted(row["machine"] for row in result.tables["hosts"]) == ["c0"] * 3 + ["c1"] * 3 + ["c2"] * 3
    wait_for(lambda: site.slurm.jobs("whole", "%T %l %k") == f"COMPLETED 2:00 {COMMENT}", 30)
    assert not (site.lan.work / "made").exists()


def test_in_an_allocation_it_takes_its_machines_and_cores_and_asks_for_no_other(site):
    assert site.inside.wait(240) == 0, (site.lan.work / "batch.log").read_text()
    summary = json.loads((site.lan.work / "inside" / "summary.json").read_text())
    assert (summary["raap"]["tasks_settled"], summary["nodes"], len(summary["fleet"]["machines"])) == (40, 2, 1)
    assert site.slurm.jobs("inside") == ""
