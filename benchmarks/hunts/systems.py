"""The built-in systems to hunt in: for each, a scenario in this folder and the settings to draw from."""

from pathlib import Path
from random import Random

_RAAP = {
    "raap.groups": (1, 2, 3),
    "raap.join": ("least_power", "round_robin"),
    "raap.mother": ("inside", "inside", "outside"),
    "raap.start": ("random", "simultaneous", "sequential"),
    "raap.max_rounds": (5, 100),
    "raap.attempt_time": (0, 0, 0.3),
}
_GROUPING = {
    "grouping.pairing": ("AD-CB", "AD-CB", "AB-CD", "AC-BD"),
    "grouping.input": (0, "10kB"),
    "grouping.output": (0, "10kB"),
    "grouping.migration": ("true", "true", "false"),
    "grouping.checkpoints": ("false", "false", "true"),
    "grouping.pause_limit": (10, 60),
    "grouping.duplicate_last": ("false", "false", "true"),
    "grouping.oracle": ("false", "false", "true"),
    "grouping.group_max": (2, 200),
    "hosts.d.grouping.collude": ("true", "false"),
    "hosts.a.cores": (1, 1, 4, "[1, 2, 8]"),
    "hosts.b.cores": (1, 4),
    "hosts.c.cores": (1, 3),
    "hosts.d.cores": (1, 2),
}
_GROUPING_WORKLOAD = {
    "workload.server": ("server",),
    "workload.workers": ('["a", "b", "c", "d"]',),
    "workload.task": ('{ uniform = ["1s", "6s"] }',),
    "workload.jobs": (2,),
    "workload.every": (0, "5s"),
    "workload.tasks": (4,),
    "workload.shape": ("bag", "chain", "fork_join", "layered"),
    "workload.input": (0, "10kB"),
    "workload.output": (0, "10kB"),
    "workload.threads": (1, "[1, 4, 2]"),
    "workload.memory": (0, '["1GB", "3GB", 0, "1GB", "2GB"]'),
    "hosts.a.memory": ("4GB", '["1GB", "3GB", "4GB"]', '["1GB", "2GB", "4GB"]'),
    "hosts.b.memory": ("4GB", "8GB"),
    "hosts.c.memory": ("1GB", "4GB"),
    "hosts.d.memory": ("3GB",),
    "end_checks": ('["checks.py:grouping_ends_its_workload"]',),
    "duration": ("10min",),
    **{f"grouping.{key}": ("",) for key in ("server", "volunteers", "task", "tasks")},  # Removes them.
}
_SET_BY_WORKLOAD = ("grouping.input", "grouping.output", "grouping.scheduler")
_REDUNDANCY = (
    (),
    (),
    ("grouping.copies=2",),
    ("grouping.reliability=0.9",),
    ("grouping.votes=3", "grouping.max_votes=3"),
)
_DISCOVERY = {
    "discovery.policy": ("tide", "random", "n-random", "hierarchical", "super-peer", "bn", "fbn", "pbn", "xbn"),
    "hosts.workers.cores": (1, 2),
}
_BOINC = {
    "workload.scheduler": ("boinc",),
    "end_checks": ('["checks.py:every_task_is_done", "checks.py:credit_is_granted_once"]',),
    "duration": ("3d",),  # A client backs off for up to a day.
    "hunt.recovery": ("4317min",),
    "boinc.projects.workload.quorum": (1, 1, 2),
    "boinc.projects.workload.extra_replicas": (0, 0, 1),
    "hosts.workers.cores": (1, 2),
}
# BOINC's rules send no host a second task of a unit, so a few hosts that all miss short deadlines strand it by design.
_RULES = (
    ("boinc.rules=thesis",),
    ("boinc.rules=boinc", "hosts.workers.count=9", "boinc.projects.workload.deadline=2min"),
)

SYSTEMS = {
    "raap": ("raap", _RAAP),
    "grouping": ("grouping", _GROUPING),
    "eager": ("grouping", _GROUPING | {"grouping.scheduler": ("eager",)}),
    "discovery": ("workload", _DISCOVERY),
    "boinc-debt": ("workload", _BOINC | {"boinc.policy": ("debt",)}),
    "boinc-rec": ("workload", _BOINC | {"boinc.policy": ("rec",)}),
}


def draw_settings(name: str, random: Random) -> tuple[Path, list[str]]:
    """The system's scenario, and changes to it as `--set` takes them."""
    scenario, choices = SYSTEMS[name]
    if scenario == "grouping" and random.random() < 0.6:
        choices = {key: values for key, values in choices.items() if key not in _SET_BY_WORKLOAD}
        choices |= _GROUPING_WORKLOAD | {"workload.scheduler": (name,)}
    changes = [f"{key}={random.choice(values)}" for key, values in choices.items()]
    if random.random() < 0.15:  # Volunteers are paused and suspended more often than they crash.
        changes.append("hunt.without=crash partition cut")
    changes += random.choice(_REDUNDANCY) if scenario == "grouping" else ()
    changes += random.choice(_RULES) if name.startswith("boinc") else ()
    return Path(__file__).with_name(f"{scenario}.toml"), changes
