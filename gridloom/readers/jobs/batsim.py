"""Reads a Batsim workload. Each resource of a job is a task, which does that resource's part of the job's profile."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated

import msgspec

from gridloom.model.dependencies import link_by_name, topological_order
from gridloom.model.errors import InputError, located, suggest
from gridloom.model.units import SIZES, WORKS
from gridloom.model.workload import MAX_BAG_TASKS, After, Bag, IdenticalTasks, JobLog, Task
from gridloom.readers.diagnostics import GroupedWarnings
from gridloom.readers.json import decode, respell_keys

MAX_SUMMED = 10_000_000
"""The most values that summing the sequences may add up, so that a small file cannot take hours."""

_Id = str | int
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]

_TYPES = {
    spelling: kind
    for kind, spellings in {
        "delay": "DelayProfile delay",
        "vector": "ParallelTaskProfile ptask parallel msg_par",
        "each": "ParallelTaskHomogeneousProfile ptask_homogeneous parallel_homogeneous msg_par_hg",
        "total": "parallel_homogeneous_total msg_par_hg_tot",
        "storage": "ParallelTaskOnStorageHomogeneousProfile ptask_on_storage_homogeneous parallel_homogeneous_pfs "
        "msg_par_hg_pfs",
        "staging": "ParallelTaskDataStagingBetweenStoragesProfile ptask_data_staging_between_storages data_staging",
        "sequence": "SequentialCompositionProfile sequential_composition composed",
        "trace": "TraceReplayProfile trace_replay smpi usage_trace",
    }.items()
    for spelling in spellings.lower().split()
}
_STRATEGIES = {
    **dict.fromkeys(("DefinedAmountsUsedForEachValue", "defined_amount_used_for_each_value"), False),
    **dict.fromkeys(("DefinedAmountsSpreadUniformly", "defined_amount_spread_uniformly"), True),
}
"""Whether the resources divide the amounts."""
_NOT_MODELLED = {
    "com": ("the traffic between a job's resources (com) is not modelled", "Its tasks only compute."),
    "staging": ("staging between storages is not modelled", "It takes no time."),
    "steps": ("the resources of a job do not wait for each other in a sequence", "Each does the sum of its parts."),
    "ret": ("a return code (ret) other than 0 is not modelled", "The job succeeds."),
    "walltime": ("a job takes longer than its walltime on the reference machine", "It is not stopped."),
}


class _Extra(msgspec.Struct):
    """Batsim passes these keys on to the scheduler, in a job or in its `extra_data`."""

    dependencies: list[_Id] | None = None
    deps: list[_Id] | None = None
    depends_on: list[_Id] | None = None


class _Job(_Extra, kw_only=True):
    id: _Id
    subtime: _Amount
    res: Annotated[int, msgspec.Meta(ge=0, le=MAX_BAG_TASKS)]
    profile: _Id
    walltime: float | None = None
    extra_data: str | _Extra | None = None


class _Profile(msgspec.Struct):
    type: str
    delay: _Amount | None = None
    cpu: _Amount | list[_Amount] | None = None
    com: _Amount | list[_Amount] | None = None
    generation_strategy: str = "DefinedAmountsUsedForEachValue"
    bytes_to_read: _Amount = 0.0
    bytes_to_write: _Amount = 0.0
    seq: list[_Id] = []
    repeat: Annotated[int, msgspec.Meta(ge=1, le=10**15)] = 1
    nb: Annotated[int, msgspec.Meta(ge=1, le=10**15)] = 1
    """The name of `repeat` in Batsim 1."""
    ret: int = 0


class _Document(msgspec.Struct):
    jobs: list[_Job]
    profiles: dict[str, msgspec.Raw]


class _Load(msgspec.Struct):
    """What a profile does, on any number of resources. The triples are flop, bytes read and bytes written."""

    each: tuple[float, ...] = (0.0, 0.0, 0.0)
    shared: tuple[float, ...] = (0.0, 0.0, 0.0)
    """Totals, which the resources divide."""
    vector: list[float] = []
    """More flop, for each resource by itself."""
    unmodelled: frozenset[str] = frozenset()
    skipped: str = ""
    """Why its jobs cannot run."""


_KEYS = (*_Job.__struct_fields__, *_Profile.__struct_fields__, "jobs")


def read_batsim(text: str, path: Path, speed: float) -> JobLog:
    document = decode(respell_keys(text, _KEYS, ["profiles"]), path, _Document)
    jobs, notes = document.jobs, GroupedWarnings(path)
    with located(path):
        loads = _loads(document.profiles, path, speed)
        parents = link_by_name([_name(job.id) for job in jobs], map(_parents, jobs), "jobs[{}]".format, "job")
    records: list[Bag | str] = []
    made: dict[tuple[str, int], tuple[list[Task], float]] = {}
    for number, job in enumerate(jobs):
        name, profile = _name(job.id), str(job.profile)
        if profile not in loads:
            problem = f"job '{name}' has the profile '{profile}', which is not defined"
            raise InputError(problem, suggest(profile, loads), path, f"jobs[{number}]")
        if loads[profile].skipped or not job.res:  # A job that only stages data needs no resources.
            records.append(loads[profile].skipped or "no processors")
            continue
        if (profile, job.res) not in made:
            with located(path, f"jobs[{number}]"):
                tasks = _tasks(loads[profile], job.res)
            made[profile, job.res] = tasks, max(task.flop for task in tasks) / speed
        tasks, run_s = made[profile, job.res]
        overrun = job.walltime is not None and 0 < job.walltime < run_s * (1 - 1e-12)
        for key in sorted(loads[profile].unmodelled) + ["walltime"] * overrun:
            notes.add(0, f"job {name}", *_NOT_MODELLED[key])
        task = IdenticalTasks(tasks[0]) if len(tasks) == 1 else tasks.__getitem__
        records.append(Bag(job.subtime, job.res, task, name=name, after=tuple(map(After, parents[number]))))
    return JobLog(records, notes.messages())


def _name(job: _Id) -> str:
    """Without the workload's name, which Batsim puts before it: w0!7."""
    return str(job).rpartition("!")[2]


def _parents(job: _Job) -> list[str]:
    extra = job.extra_data if isinstance(job.extra_data, _Extra) else _Extra()
    if isinstance(job.extra_data, str) and any(f'"{key}"' in job.extra_data for key in _Extra.__struct_fields__):
        try:
            extra = msgspec.json.decode(job.extra_data, type=_Extra)
        except (msgspec.DecodeError, RecursionError) as error:
            problem = f"the dependencies in the extra_data of job '{job.id}' cannot be read: {error}"
            raise InputError(problem, "Give a JSON object in which they are a list of ids.") from None
    return [_name(parent) for own in (job, extra) for parent in own.dependencies or own.deps or own.depends_on or ()]


def _tasks(load: _Load, resources: int) -> list[Task]:
    """Only one if all are alike."""
    if load.vector and len(load.vector) != resources:
        problem = f"the job has {resources:,} resources, but its profile lists the cpu of {len(load.vector):,}"
        raise InputError(problem, "Give one value for each resource.")
    flop, read, written = (each + shared / resources for each, shared in zip(load.each, load.shared, strict=True))
    if not (flop + max(load.vector, default=0) <= WORKS[1] and read + written <= SIZES[1]):
        raise InputError("the work or the files of its profile are too large", "Check the amounts, and repeat.")
    return [Task(flop + own, read, written) for own in load.vector or [0.0]]


def _loads(texts: dict[str, msgspec.Raw], path: Path, speed: float) -> dict[str, _Load]:
    names, profiles = list(texts), []
    for name, raw in texts.items():
        with located(path, f"profiles.{name}"):
            profiles.append(decode(bytes(raw).decode(), path, _Profile))
    parts = link_by_name(names, (map(str, own.seq) for own in profiles), lambda k: f"profiles.{names[k]}", "profile")
    loads: dict[str, _Load] = {}
    summed = 0
    for number in topological_order(parts):
        profile, name = profiles[number], names[number]
        steps = [loads[str(step)] for step in profile.seq]
        with located(path, f"profiles.{name}"):
            if (summed := summed + sum(len(step.vector) for step in steps)) > MAX_SUMMED:
                raise InputError(f"the sequences add up over {MAX_SUMMED:,} values", "Use repeat for steps that recur.")
            load = loads[name] = _load(profile, steps, speed)
        talks = any(profile.com) if isinstance(profile.com, list) else bool(profile.com)
        load.unmodelled |= {key for key, found in (("com", talks), ("ret", profile.ret)) if found}
    return loads


def _load(profile: _Profile, steps: list[_Load], speed: float) -> _Load:
    kind, cpu = _TYPES.get(profile.type.strip().lower()), profile.cpu
    if profile.generation_strategy not in _STRATEGIES:
        problem = f"the generation_strategy '{profile.generation_strategy}' is not known"
        raise InputError(problem, suggest(profile.generation_strategy, _STRATEGIES))
    if kind == "delay" and profile.delay is not None:
        return _Load((profile.delay * speed, 0.0, 0.0))
    if kind == "vector" and not isinstance(cpu, float):
        return _Load(vector=cpu or [])
    if kind == "storage" or (kind in ("each", "total") and isinstance(cpu, float)):
        amounts = cpu if isinstance(cpu, float) else 0.0, profile.bytes_to_read, profile.bytes_to_write
        return _Load(shared=amounts) if kind == "total" or _STRATEGIES[profile.generation_strategy] else _Load(amounts)
    if kind == "sequence" and steps:
        return _sum(steps, profile.repeat * profile.nb)
    if kind == "staging":
        return _Load(unmodelled=frozenset(["staging"]))
    if kind in ("trace", None):
        return _Load(skipped="a trace to replay" if kind else f"a profile of type {profile.type:.60}")
    needed = {"delay": "a delay", "vector": "a list as cpu", "sequence": "a seq"}.get(kind or "", "a number as cpu")
    raise InputError(f"a profile of type {profile.type} needs {needed}", "Give that, or change the type.")


def _sum(steps: list[_Load], times: int) -> _Load:
    def total(rows: list[list[float]] | list[tuple[float, ...]]) -> list[float]:
        return [times * sum(column) for column in zip(*rows, strict=True)]

    vectors = [step.vector for step in steps if step.vector]
    if len(set(map(len, vectors))) > 1:
        raise InputError("its steps are for different numbers of resources", "Give each cpu list the same length.")
    load = _Load(tuple(total([step.each for step in steps])), tuple(total([step.shared for step in steps])))
    load.vector = total(vectors)
    load.unmodelled = frozenset().union(*(step.unmodelled for step in steps))
    if vectors and not math.isclose(max(load.vector), times * sum(map(max, vectors))):
        load.unmodelled |= {"steps"}
    load.skipped = next((step.skipped for step in steps if step.skipped), "")
    return load
