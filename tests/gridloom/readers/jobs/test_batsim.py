import json

import pytest
from outside import data_file

from gridloom import InputError
from gridloom.model.workload import After
from gridloom.readers.describe import describe_file
from gridloom.readers.jobs.job_file import read_jobs

pytestmark = pytest.mark.quick

PROFILES = {
    "wait": {"type": "DelayProfile", "delay": 2.5},
    "first": {"type": "ParallelTaskProfile", "cpu": [6, 0]},
    "second": {"type": "parallel", "cpu": [0, 4], "com": [0, 0, 0, 0]},
    "each": {"type": "parallel_homogeneous", "cpu": 10, "com": 0},
    "read": {"type": "parallel_homogeneous_pfs", "bytes_to_read": 7, "bytes_to_write": 3},
}
SPREAD = {"generation_strategy": "DefinedAmountsSpreadUniformly"}


def workload(profile, *jobs):
    listed = [{"id": k, "subtime": 5 * k, "res": 2, "profile": "p"} | job for k, job in enumerate(jobs or [{}])]
    return json.dumps({"profiles": {"p": profile} | PROFILES, "jobs": listed, "nb_res": 4})


@pytest.mark.parametrize(
    ("profile", "tasks"),
    [
        (PROFILES["wait"], [(2.5e9, 0, 0)] * 2),
        (PROFILES["first"], [(6, 0, 0), (0, 0, 0)]),
        (PROFILES["each"], [(10, 0, 0)] * 2),
        ({"type": "parallel_homogeneous_total", "cpu": 10, "com": 0}, [(5, 0, 0)] * 2),
        ({"type": "ParallelTaskHomogeneousProfile", "cpu": 10} | SPREAD, [(5, 0, 0)] * 2),
        ({"type": "ptask", "cpu": [6, 0]}, [(6, 0, 0), (0, 0, 0)]),
        (
            {"type": "ptask_homogeneous", "cpu": 10, "generation_strategy": "defined_amount_spread_uniformly"},
            [(5, 0, 0)] * 2,
        ),
        ({"type": "sequential_composition", "repeat": 10**9, "seq": ["each"]}, [(1e10, 0, 0)] * 2),
        (PROFILES["read"] | {"type": "msg_par_hg_pfs"}, [(0, 7, 3)] * 2),
        (PROFILES["read"] | SPREAD, [(0, 3.5, 1.5)] * 2),
        ({"type": "composed", "repeat": 3, "seq": ["read", "first", "each", "first"]}, [(66, 21, 9), (30, 21, 9)]),
    ],
)
def test_each_resource_does_its_part_of_the_profile(saved, profile, tasks):
    log = read_jobs(saved(workload(profile)))
    (job,) = log.records
    assert ([job.task(k)[:3] for k in range(job.count)], log.warnings) == (tasks, [])


def test_the_reference_speed_scales_delays_and_not_flop(saved):
    text = workload({"type": "SequentialCompositionProfile", "seq": ["wait", "each"]})
    assert read_jobs(saved(text), 100).records[0].task(1).flop == 260


def test_dependencies_stand_in_a_job_or_in_its_extra_data(saved):
    jobs = {"dependencies": ["w0!2"]}, {"extra_data": '{"dependencies": [0, "2"]}'}, {"extra_data": "free text"}
    log = read_jobs(saved(workload(PROFILES["wait"], *jobs)))
    assert [job.after for job in log.records] == [(After(2),), (After(0), After(2)), ()]
    assert log.facts["critical_path_s"] == 7.5


@pytest.mark.parametrize(
    ("profile", "job", "warning"),
    [
        (PROFILES["each"] | {"com": 1e6}, {}, "(com) is not modelled: job 0"),
        (PROFILES["wait"] | {"ret": 1}, {}, "(ret)"),
        (PROFILES["wait"], {"walltime": 2}, "longer than its walltime"),
        ({"type": "composed", "seq": ["first", "second"]}, {}, "do not wait for each other"),
        ({"type": "data_staging", "nb_bytes": 5}, {}, "staging between storages"),
    ],
)
def test_what_is_not_modelled_is_named(saved, profile, job, warning):
    (found,) = read_jobs(saved(workload(profile, job))).warnings
    assert warning in found


@pytest.mark.parametrize(("kind", "reason"), [("smpi", "a trace to replay"), ("recv", "a profile of type recv")])
def test_a_job_whose_work_the_file_does_not_give_is_skipped(saved, kind, reason):
    assert read_jobs(saved(workload({"type": kind}, {}, {"profile": "wait"}))).skipped() == {reason: 1}


def test_a_job_without_resources_is_skipped(saved):
    assert read_jobs(saved(workload({"type": "data_staging"}, {"res": 0}, {}))).skipped() == {"no processors": 1}


@pytest.mark.parametrize(
    ("profile", "job", "complaint"),
    [
        (PROFILES["wait"], {"profile": "wiat"}, r"jobs\[0\]: .*'wiat', which is not defined. Did you mean 'wait'"),
        (PROFILES["wait"], {"depends_on": [9]}, r"jobs\[0\]: job '0' depends on '9', but no job"),
        (PROFILES["wait"], {"deps": [0]}, r"jobs\[0\]: the dependencies form a cycle"),
        (PROFILES["wait"], {"res": -1}, r"jobs\[0\].res: expected 'int' >= 0"),
        ({"type": "composed", "seq": ["read"] * 200, "repeat": 10**15}, {}, r"jobs\[0\]: .* too large"),
        (PROFILES["first"], {"res": 3}, r"jobs\[0\]: the job has 3 resources, but .* 2"),
        ({"type": "delay"}, {}, "profiles.p: a profile of type delay needs a delay"),
        ({"type": "delay", "delay": -1}, {}, "profiles.p.delay: expected"),
        ({"type": "composed", "seq": ["p"]}, {}, "profiles.p: the dependencies form a cycle"),
    ],
)
def test_a_bad_workload_is_refused_with_its_place(saved, profile, job, complaint):
    with pytest.raises(InputError, match=complaint):
        read_jobs(saved(workload(profile, job)))


@pytest.mark.parametrize(("name", "jobs", "tasks"), [("hpc_250_jobs", 250, 3116), ("various_profiles", 11, 39)])
def test_the_real_workloads(name, jobs, tasks):
    facts = describe_file(data_file(f"batsim/{name}.json"))[1]
    assert (facts["jobs"], facts["tasks"]) == (jobs, tasks)
