"""Random scenarios keep the laws, and each law notices figures that break it. benchmarks/random_laws.py runs more."""

import copy
import functools
import math

import boinc_laws
import laws
import pytest
from law_checks import check, check_seeds, run_once
from law_terms import Run
from random_scenarios import KINDS, POLICIES, SCHEDULERS, scenario

from gridloom.agents.boinc.project_settings import ProjectSettings
from gridloom.agents.boinc.settings import ClientSettings
from gridloom.model.settings import keys_of

SEEDS = range(1, 5 * len(KINDS) + 1)
HOSTS = {"server": {}, "a": {"count": 3}}
WORK = {"server": "server", "workers": "a", "jobs": 3, "every": "5m", "tasks": [1, 4], "task": "10m"}
PROJECT = {"task": "10m", "deadline": "30m"}
APPS = {"gpu": {}, "quorum": 2, "max_in_progress": 1, "max_total_tasks": 2, "apps": {"x": {}, "y": {"task": "20m"}}}
SOUND = {
    "boinc": {"boinc": {"servers": "server", "clients": "a", "projects": {"p": PROJECT}}},
    "apps": {
        "hosts": {"a": {"count": 3, "gpus": 1, "gpu_speed": "2Gf", "hosts_per_user": [2, 1]}, "server": {}},
        "boinc": {"servers": "server", "clients": "a", "projects": {"p": PROJECT | APPS}},
    },
    "discovery": {"discovery": {"peers": "a", "policy": "random", "period": "10m", "expiry": "30m", "sample": "7m"}},
    **{name: {"workload": WORK | {"scheduler": name}} for name in ("raap", "eager")},
}


def test_random_scenarios_break_no_law():
    broken = [f"seed {seed}: {breach}" for seed, breaches in check_seeds(SEEDS) for breach in breaches]
    assert not broken, "\n".join([*broken, "To repeat one: python benchmarks/random_laws.py --first SEED --count 1"])


def test_a_seed_always_gives_the_same_scenario():
    assert [scenario(seed) for seed in SEEDS] == [scenario(seed) for seed in reversed(SEEDS)][::-1]


def test_the_scenarios_cover_every_scheduler_policy_fault_and_outage():
    drawn = [scenario(seed) for seed in range(1, 501)]
    assert {s["workload"]["scheduler"] for s in drawn if "workload" in s} == set(SCHEDULERS)
    assert {s["discovery"]["policy"] for s in drawn if "discovery" in s} == set(POLICIES)
    assert {s["boinc"].get("policy") for s in drawn if "boinc" in s} >= {"rec", "debt"}
    verbs = {key for s in drawn for fault in s.get("faults", ()) for key in fault} - {"at", "for", "hosts"}
    assert verbs == {"suspend", "pause", "crash", "partition", "loss", "duplicate", "delay", "skew"}
    groups = [group for s in drawn for group in s["hosts"].values()]
    assert {group["outage"] for group in groups if "outage" in group} == {"pause", "suspend", "crash"}
    assert {key for group in groups for key in group.get("availability", ())} >= {"on", "intervals", "file"}


def test_each_scheduler_gets_dependencies_threads_and_memory():
    workloads = [s["workload"] for s in map(scenario, range(1, 501)) if "workload" in s]
    for key in ("shape", "threads", "memory", "later"):
        assert {workload["scheduler"] for workload in workloads if key in workload} == set(SCHEDULERS)


def test_the_scenarios_draw_every_key_of_a_boinc_project_and_client():
    sections = [s["boinc"] for s in map(scenario, range(1, 501)) if "boinc" in s]
    projects = [project for section in sections for project in section.get("projects", {}).values()]
    assert set(keys_of(ProjectSettings)) - {key for project in projects for key in project} == {"server"}
    undrawn = {"attach", "shares", "max_running", "memory_fraction", "resend", "timeout"}
    assert set(keys_of(ClientSettings)) - {key for section in sections for key in section} == undrawn


@functools.cache
def sound_run(name):
    return run_once({"duration": "12h", "hosts": HOSTS} | SOUND[name])


def spoiled(name, path, value):
    """A sound run with one value changed. A path that starts with a table's file name goes to its first row."""
    run = copy.deepcopy(sound_run(name))
    first, *rest = path.split("/")
    section = run.tables[first.removesuffix(".csv")][0] if first.endswith(".csv") else run.summary
    *sections, key = rest if first.endswith(".csv") else (first, *rest)
    functools.reduce(dict.__getitem__, sections, section)[key] = value
    return Run(run.scenario, run.summary, run.tables)


SPOILS = [
    (laws.numbers_are_finite_and_not_negative, "boinc", "boinc/monotony", math.nan),
    (laws.numbers_are_finite_and_not_negative, "raap", "raap/makespan_s", math.inf),
    (laws.numbers_are_finite_and_not_negative, "boinc", "boinc_hosts.csv/tasks_sent", -1),
    (laws.shares_are_parts_of_one, "raap", "raap/utilisation", 1.004),
    (laws.shares_are_parts_of_one, "discovery", "discovery/gir_steady", 1.1),
    (laws.shares_are_parts_of_one, "eager", "grouping/open_fraction", 0.066),
    (laws.work_is_within_capacity, "boinc", "hosts.csv/busy_core_s", 13 * 3600),
    (laws.work_is_within_capacity, "eager", "workload/useful_flop", 1e15),
    (boinc_laws.cluster_equivalence_is_within_capacity, "boinc", "boinc/projects/p/cluster_equivalence", 3.01),
    (boinc_laws.cluster_equivalence_is_within_capacity, "boinc", "boinc/capacity", 2),
    (boinc_laws.boinc_computes_within_capacity, "apps", "boinc/projects/p/computed_flop", 1e15),
    (boinc_laws.boinc_computes_within_capacity, "apps", "boinc_hosts.csv/gpu_s", 13 * 3600),
    (boinc_laws.servers_and_clients_agree_on_each_task, "apps", "boinc_runs.csv/outcome", "failed"),
    (boinc_laws.servers_and_clients_agree_on_each_task, "apps", "boinc_runs.csv/computed_flop", 1),
    (boinc_laws.servers_and_clients_agree_on_each_task, "apps", "boinc_tasks.csv/deadline_s", 1),
    (boinc_laws.servers_and_clients_agree_on_each_task, "apps", "boinc_results.csv/valid", False),
    (boinc_laws.units_keep_their_projects_rules, "apps", "boinc_units.csv/answers", 1),
    (boinc_laws.hosts_keep_the_limit_on_tasks_in_progress, "apps", "hosts.csv/cores", 0),
    (laws.totals_equal_their_parts, "apps", "boinc_apps.csv/units_done", 0),
    (laws.totals_equal_their_parts, "apps", "boinc_versions.csv/computed_flop", 1),
    (laws.totals_equal_their_parts, "apps", "boinc_users.csv/gpu_s", 0),
    (laws.totals_equal_their_parts, "apps", "boinc/projects/p/tasks_cancelled", 1),
    (laws.totals_equal_their_parts, "boinc", "boinc/tasks_sent", 20),
    (laws.totals_equal_their_parts, "boinc", "boinc/groups/a/credit", 0),
    (laws.totals_equal_their_parts, "raap", "raap/applications/workload/spent", 0),
    (laws.totals_equal_their_parts, "discovery", "discovery_peers.csv/messages", 0),
    (laws.totals_equal_their_parts, "eager", "grouping/open", 1),
    (laws.totals_equal_their_parts, "eager", "workload/tasks_unfinished", 1),
    (laws.messages_are_accounted_for, "discovery", "messages_lost", 10**6),
    (laws.messages_are_accounted_for, "discovery", "messages.csv/count", 0),
    (laws.messages_are_accounted_for, "boinc", "hosts.csv/received_bytes", 0),
    (laws.percentiles_are_ordered, "boinc", "boinc/projects/p/turnaround_p50_s", 1e6),
    (laws.percentiles_are_ordered, "eager", "workload/response_max_s", 1),
    (laws.bounds_equal_known_figures, "eager", "workload/response_mean_at_least_s", 1),
    (laws.bounds_equal_known_figures, "eager", "workload/makespan_at_least_s", None),
    (laws.null_reasons_name_null_figures, "eager", "null_reasons", {"workload.makespan_s": "Run for longer."}),
    (laws.null_reasons_name_null_figures, "eager", "null_reasons", {"workload.no_such": "Run for longer."}),
    (laws.null_reasons_name_null_figures, "eager", "workload/makespan_s", None),
    (laws.counts_in_text_read_right, "boinc", "warnings", ["1 units of p are stranded."]),
]


@pytest.mark.parametrize(("law", "name", "path", "value"), SPOILS)
def test_a_law_notices_a_spoiled_figure(law, name, path, value):
    assert not list(law(sound_run(name)))
    assert any(breach.startswith(law.__name__) for breach in laws.breaches(spoiled(name, path, value)))


def test_every_law_is_shown_to_fail():
    assert {law for law, *_ in SPOILS} == set(laws.LAWS)


def with_agent(tmp_path, statement):
    text = f"import os\nfrom gridloom import Agent\nclass A(Agent):\n    async def run(self):\n        {statement}\n"
    (tmp_path / "agent.py").write_text(text)
    return {"duration": "1h", "hosts": {"a": {}}, "agents": {"a": {"class": f"{tmp_path}/agent.py:A", "on": "a"}}}


def test_a_run_that_fails_is_a_breach(tmp_path):
    (breach,) = check(with_agent(tmp_path, "1 / 0"))
    assert breach.startswith("the run fails")


def test_a_run_that_its_seed_does_not_decide_is_a_breach(tmp_path):
    count = f"len(os.listdir({str(tmp_path)!r}))"
    source = with_agent(tmp_path, f"self.record('x', {count}); os.mkdir({str(tmp_path / 'run')!r} + str({count}))")
    assert "two runs of one seed differ in digest" in check(source)


def test_a_run_that_hangs_is_a_breach(tmp_path):
    source = with_agent(tmp_path, "while True: pass")
    ((_, (breach,)),) = check_seeds([1], make=lambda seed: source, cpu_limit_s=1)
    assert breach.startswith("the run hangs")
