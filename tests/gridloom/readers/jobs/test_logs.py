"""GWF, and SWF's headers, extra fields and dependencies. Also the dependencies of job tables."""

import csv
import random

import pytest

import gridloom
from gridloom import InputError
from gridloom.model.workload import After, Task
from gridloom.readers.describe import describe_file
from gridloom.readers.jobs.job_file import read_jobs

pytestmark = pytest.mark.quick

GWF_HEADER = """JobID SubmitTime WaitTime RunTime NProcs AverageCPUTimeUsed UsedMemory ReqNProcs ReqTime ReqMemory
Status UserID GroupID ExecutableID QueueID PartitionID OrigSiteID LastRunSiteID JobStructure JobStructureParams
UsedNetwork UsedLocalDiskSpace UsedResources ReqPlatform ReqNetwork ReqLocalDiskSpace ReqResources
VOID ProjectID"""
GWF_ROWS = [
    "1 1136070024 5 600 4 590 -1 4 900 -1 1 U1 G1 X1 Q0 -1 siteA siteA UNITARY" + " -1" * 10,
    "2 1136070324 0 1200 2 1100 -1 2 1800 -1 1 U2 G1 X1 Q0 -1 1 siteB UNITARY" + " -1" * 10,
]
GWF = [" ".join(GWF_HEADER.split()), *GWF_ROWS]
SWF_HEADERS = [
    "Job Number,Submit Time,Wait Time,Run Time,Number of Allocated Processors,Average CPU Time Used,Used Memory,"
    "Requested Number of Processors,Requested Time,Requested Memory,Status,User ID,Group ID,Executable Number,"
    "Queue Number,Partition Number,Preceding Job Number,Think Time from Preceding Job",
    "job_id,submit,wait,run_time,num_procs,avg_cpu,used_mem,req_procs,req_time,req_mem,status,user,group,exe,queue,"
    "partition,prev_job,think_time",
    ",".join(f"V{k + 1}" for k in range(18)),
]
CHAIN = ["1 0 0 600 1 -1 -1 1 900 -1 1 1 1 1 1 -1 -1 -1", "2 0 0 600 1 -1 -1 1 900 -1 1 1 1 1 1 -1 1 30"]


def record(number, preceding=-1, run=10, status=1, used=-1, requested=-1):
    return f"{number} 0 0 {run} 1 -1 {used} 1 -1 {requested} {status} 1 1 1 1 1 {preceding} -1\n"


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (["# A log", "# 4 RunTime in seconds", "# " + GWF[0].replace(" ", "\t"), *GWF_ROWS], "grid.gwf"),
        (["# " + GWF[0], *GWF_ROWS], "log.txt"),
        (GWF_ROWS, "log"),
        ([",".join(line.split()[::-1]) for line in GWF], "log.csv"),
        ([";".join(line.split()[:5]) for line in GWF], "log.csv"),
    ],
)
def test_the_grid_workloads_format(saved, lines, name):
    _, facts, warnings = describe_file(saved("\n".join(lines), name))
    assert (facts["tasks"], facts["mean_task_s"], facts["span_s"], warnings) == (6, 800, 300, [])
    assert "edges" not in facts


def test_what_gwf_holds_and_is_not_modelled_is_named(saved):
    log = read_jobs(saved(GWF_ROWS[0].replace("UNITARY -1 -1 -1 -1 -1", "BoT 7 -1 -1 -1 x86,Linux,2.6")))
    assert ["JobStructure is not" in log.warnings[0], "ReqPlatform is not" in log.warnings[1]] == [True, True]


@pytest.mark.parametrize("processors", [24, 9000])
def test_extra_fields_may_hold_lists(saved, processors):
    extra = f" {{{','.join('7' * processors)}}} short\n"
    _, facts, (warning,) = describe_file(saved(extra.join([*CHAIN, ""]).replace("600 1", f"600 {processors}")))
    assert (facts["jobs"], facts["tasks"], facts["edges"]) == (2, 2 * processors, 1)
    assert "line 1: the fields after SWF's 18 are not read" in warning


def test_a_negative_run_time_skips_its_record_only(saved):
    facts = describe_file(saved(record(1).replace("10 1", "600 2") + record(2, run=-1400000060)))[1]
    assert (facts["jobs"], facts["tasks"], facts["skipped"]) == (1, 2, {"a negative run time": 1})


@pytest.mark.parametrize("header", SWF_HEADERS, ids=["long", "short", "R"])
def test_a_header_gives_the_order_of_the_fields(saved, header):
    for rng in map(random.Random, range(10)):
        order, mark = rng.sample(range(18), 18), rng.choice(",;\t")
        rows = [header.split(","), *map(str.split, CHAIN)]
        log = read_jobs(saved("\n".join(mark.join(row[k] for k in order) for row in rows), rng.choice(["a.swf", "a"])))
        assert [(job.count, job.task(0).flop, job.after) for job in log.records] == [
            (1, 600e9, ()),
            (1, 600e9, (After(0, 30),)),
        ]
        assert log.warnings == []


def test_a_log_that_pandas_has_saved(saved):
    lines = [",".join(["", *map(str, range(18))]), *(f"{k},{row.replace(' ', ',')}" for k, row in enumerate(CHAIN))]
    _, facts, warnings = describe_file(saved("\n".join(lines)))
    assert (facts["jobs"], facts["critical_path_s"], warnings) == (2, 1230, [])


def test_an_unknown_header_and_a_log_without_jobs_are_named(saved):
    header, empty = read_jobs(
        saved(" ".join("abcdefghijklmnopqr").replace(" ", ",") + "\n" + record(1, run=-1).replace(" ", ","))
    ).warnings
    assert ("format's order is assumed" in header, "no record is a job that can run" in empty) == (True, True)


@pytest.mark.parametrize("other", ["0.5", "1200"])
def test_a_point_between_tabs_is_decimal_if_another_number_shows_it(saved, other):
    log = read_jobs(saved((record(1, run="1.200") + record(2, run=other)).replace(" ", "\t")))
    assert (log.records[0].task(0).flop, log.warnings) == (1.2e9, [])


@pytest.mark.parametrize(
    "comment",
    [
        "; Note: converted from sacct -P -o JobID,Submit,Elapsed,NCPUS",
        "; JobID Submit Wait Elapsed NCPUS",
        "; job submit run procs status",
    ],
)
def test_a_comment_that_names_fields_is_only_a_comment(saved, comment):
    assert describe_file(saved("\n".join([comment, *CHAIN])))[1]["critical_path_s"] == 1230


def test_an_excerpt_drops_its_dependencies_on_earlier_jobs(saved):
    log = read_jobs(saved(record(10, 9) + record(12, 11) + record(13, 12)))
    (warning,) = log.warnings
    assert [job.after for job in log.records] == [(), (), (After(1),)]
    assert "line 1: an earlier job that a job depends on is not in the log: 10 on 9, 12 on 11 on line 2" in warning


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("submit,runtime,nprocs,input (MB),threads\n0,10,3,2,4\n", Task(40e9, 2e6, threads=4)),
        ("submit,runtime,nprocs\n0,10 min,3\n", Task(600e9)),
    ],
)
def test_a_table_with_nprocs_is_not_taken_for_gwf(saved, text, task):
    (job,) = read_jobs(saved(text)).records
    assert (job.count, job.task(0)) == (3, task)


def test_a_unit_in_the_header_counts(saved):
    lines = [SWF_HEADERS[0].replace("Run Time", "Run Time (min)"), CHAIN[0].replace(" ", ",")]
    assert read_jobs(saved("\n".join(lines))).facts["mean_task_s"] == 36_000


def test_memory_is_what_was_used_or_else_requested(saved):
    log = read_jobs(saved(record(1, used=2, requested=9) + record(2, requested=9) + record(3)))
    assert [job.task(0).memory_bytes for job in log.records] == [2048, 9216, 0]


def test_a_preceding_job_is_its_whole_record_and_0_is_none(saved):
    log = read_jobs(saved(record(1, 0, status=2) + record(1, 0) + record(2, "1.0")))
    assert [job.after for job in log.records[1:]] == [(), (After(1),)]
    assert read_jobs(saved(record(0) + record(1, 0))).records[1].after == (After(0),)


@pytest.mark.parametrize(
    "text",
    [
        "id,work,depends_on\na,1h,\nb,1h,a\nc,1h,a b\n",
        'Name,Work,Depends on\nstep one,1h,-\nstep two,1h,Step One\nc,1h,"step one, step two"\n',
        ',job id,name,work,parents\n0,1,x,1h,\n1,2,x,1h,1.0\n2,3,x,1h,"[1, 2]"\n',
        "id;name;work;after\n1;a;1h;\n2;b;1h;a\n3;c;1h;a+b\n",
    ],
)
def test_depends_on_as_people_write_it(saved, text):
    log = read_jobs(saved(text))
    assert ([[after.job for after in job.after] for job in log.records], log.warnings) == ([[], [0], [0, 1]], [])


@pytest.mark.parametrize(
    ("text", "first_s", "second_s"),
    [("\n".join(CHAIN), 600, 30 + 600), ("id,work,tasks,depends_on\na,10h,1,\nb,1h,1,a\n", 36_000, 3600)],
    ids=["SWF", "table"],
)
def test_a_job_runs_after_the_one_that_it_depends_on(saved, tmp_path, text, first_s, second_s):
    workload = {"scheduler": "eager", "server": "server", "workers": "pc", "file": str(saved(text))}
    scenario = {"duration": "1d", "hosts": {"server": {}, "pc": {"count": 4}}, "workload": workload}
    gridloom.run(scenario, out=tmp_path / "run", progress=False)
    rows = csv.DictReader((tmp_path / "run/workload_jobs.csv").read_text().splitlines())
    first, second = (float(row["response_s"]) for row in rows)
    assert first_s <= first <= 1.05 * first_s
    assert second_s - 1e-6 <= second - first <= 1.05 * second_s


def test_a_run_time_is_that_of_all_threads_and_work_is_their_sum(saved):
    assert read_jobs(saved("runtime,threads,memory (GB)\n10,4,2\n"), 2e9).records[0].task(0) == Task(80e9, 0, 0, 4, 2e9)
    assert read_jobs(saved("work,threads,memory\n10s,4,\n"), 2e9).records[0].task(0) == Task(10e9, threads=4)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (record(1) + record(2, 9), "line 2: job '2' depends on '9', but no job"),
        (record(1, 2) + record(2, 1), "line 1: the dependencies form a cycle"),
        (record(1) + record(2).strip() + " " + record(3), "line 2: .* has 36 values"),
        ("run time,status" + ",x" * 16 + "\n" + CHAIN[0].replace(" ", ","), "line 1: the header does not follow"),
        ("id,work,depends_on\na,1h,\nb,1h,x\n", "line 3: job 'b' depends on 'x', but no job"),
        ("id,work,depends_on\na,1h,b\nb,1h,a\n", "line 2: the dependencies form a cycle"),
        ("id,work,depends_on\na,1h,\na,1h,\nb,1h,a\n", "line 4: .*more than one job"),
        ("work,depends_on\n1h,\n1h,1\n", "line 1: depends_on names jobs, but no column does"),
        (GWF_ROWS[0].replace("024", "024000"), "line 1: .*milliseconds"),
        ("work,memory\n1h,16\n", "line 2: the memory is only 16 bytes"),
        ((record(1) + record(2, run="1.200")).replace(" ", "\t"), "line 2: the point in the run time '1.200' could"),
        ("\n".join(GWF).replace(" 600 ", " #DIV/0! "), "line 2: the run time '#DIV/0!' is not a number"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_line(saved, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_jobs(saved(text))
