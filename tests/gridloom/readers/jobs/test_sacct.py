import csv
import io
import re

import pytest

from gridloom import InputError
from gridloom.readers.describe import describe_file
from gridloom.readers.jobs.job_file import read_jobs

pytestmark = pytest.mark.quick

GIB = 2**30
LISTING = """JobID|JobName|Submit|Elapsed|AllocCPUS|NNodes|NTasks|ReqMem|MaxRSS|State
7|total|2024-03-01T10:00:00|1-02:00:30|4|1||16G||TIMEOUT
7.batch|batch|2024-03-01T10:05:00|1-02:00:31|4|1|1||2097152K|CANCELLED
7.extern|extern|2024-03-01T10:05:00|1-02:00:30|4|1|1||0|COMPLETED
8_1|"é #2|2024-03-01T10:01:00|00:10:00|2|2||3Gn||CANCELLED by 501
8_2||2024-03-01T10:01:00|00:00:05|1K|8||512Mc||FAILED
8_[3-9%2]|a|2024-03-01T10:01:00|00:00:00|1|1||1G||PENDING
9+0|a|2024-03-01T11:00:00|00:01:00|8|1||2.50G||COMPLETED
10|a|2024-03-01T11:00:00|00:00:00|1|1||1G||CANCELLED by 501
11|a|2024-03-01T11:00:00|00:07:00|1|1||1G||RUNNING
"""
ROWS = [line.split("|") for line in LISTING.splitlines()]
JOBS = [("7", 0, 4, 93_630, 0.5), ("8_1", 60, 2, 600, 3), ("8_2", 60, 1024, 5, 0.5), ("9+0", 3600, 8, 60, 2.5 / 8)]


def fixed_width():
    lines = [b" ".join(cell.encode().rjust(19) for cell in row).decode() + " " for row in ROWS]
    return "\n".join(
        ["$ sacct -a -o JobID,JobName,Submit,Elapsed,AllocCPUS", lines[0], ("-" * 19 + " ") * len(ROWS[0]), *lines[1:]]
    )


def spreadsheet():
    csv.writer(text := io.StringIO(), delimiter=";").writerows(row[::-1] for row in ROWS)
    return text.getvalue().replace("2.50", "2,50").replace("2024-03-01T", "01.03.2024 ")


def jobs(log):
    bags = log.jobs()
    tasks = [bag.task(0) for bag in bags]
    return [
        (bag.name, bag.arrival_s - bags[0].arrival_s, bag.count, task.flop / 1e9, task.memory_bytes / GIB)
        for bag, task in zip(bags, tasks, strict=True)
    ]


@pytest.mark.parametrize(
    "text",
    [LISTING, LISTING.replace("\n", "|\n"), LISTING.replace("total", "a|b"), fixed_width(), spreadsheet()],
    ids=["-P", "-p", "a bar in a name", "fixed width", "spreadsheet"],
)
def test_each_layout_gives_the_same_jobs(saved, text):
    log = read_jobs(saved(text))
    assert (jobs(log), log.warnings) == (JOBS, [])
    assert log.skipped() == {"no start yet": 1, "no run time": 1, "no end yet": 1}
    assert describe_file(saved(text))[1]["tasks"] == 1038


@pytest.mark.parametrize(
    "text",
    [
        "JobIDRaw|Submit|ElapsedRaw|NCPUS|ReqMem\n7|1709287200|90|2|2048",
        "JobID|Submit|Elapsed|AllocTRES\n7|2024-03-01T10:00:00|01:30|billing=9,cpu=2,mem=2G,node=1",
        "JobID|Submit|CPUTime|ReqTRES|NCPUS\n7|2024-03-01T10:00:00|00:03:00|cpu=1,mem=2G|2",
        "JobID Submit Elapsed NCPUS ReqMem State\n7 1709287200 01:30 2 2G COMP+\n8 1709287200 01:30 2 2G RUNN+",
        "JobID|Submit|CPUTimeRAW|NCPUS|ReqMem\n7|2024-03-01T10:00:00|180|2|1Gc",
        "JobID|Submit|Start|End|NCPUS|ReqMem\n7|1709287200|2024-03-01T23:59:00|2024-03-02T00:00:30|2|2G",
    ],
)
def test_other_fields_that_say_the_same(saved, text):
    assert jobs(read_jobs(saved(text))) == [("7", 0, 2, 90, 1)]


def test_a_bar_in_a_constraint_does_not_shift_the_fields(saved):
    header = "JobID|JobName|NNodes|NCPUS|ElapsedRaw|Constraints|Submit\n"
    log = read_jobs(saved(header + "7|a|1|2|90|amd|intel|1709287200\n8|a|b|1|2|90||1709287200"))
    assert jobs(log) == [("7", 0, 2, 90, 0), ("8", 0, 2, 90, 0)]


def test_the_batch_script_does_not_stand_for_steps_whose_memory_is_unknown(saved):
    text = "JobID|Elapsed|NCPUS|ReqMem|MaxRSS\n7|01:00|64|128G|\n7.batch|01:00|32||5000K\n7.0|01:00|64||1G"
    assert jobs(read_jobs(saved(text))) == [("7", 0, 64, 60, 2)]


def test_overlapping_listings_give_each_job_once(saved):
    log = read_jobs(saved(LISTING + LISTING))
    assert (jobs(log), log.skipped()["a repeat of another record"]) == (JOBS, 7)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("JobID|Elapsed|NCPUS\n7|00:01:00|1", "no column Submit: all jobs arrive at once"),
        ("JobID|Submit|Elapsed|AllocTRES\n7|1709287200|00:01:00|cpu=1,gres/gpu=2", "line 2: GPUs .*: job 7"),
        ("JobID|Submit|Elapsed|NCPUS|ReqMem\n7|1709287200|00:01:00|64|4Gn", "ReqMem is for each node"),
        ("JobID|Submit|Elapsed|NCPUS|AllocGRES\n7|1709287200|00:01:00|1|gpu:2", "line 2: GPUs .*: job 7"),
        ("JobID,Submit,Elapsed,NCPUS,Dependency\n7,1709287200,00:01:00,1,6", "is not read: dependency"),
        ("JobID|Submit|Eligible|Elapsed|NCPUS\n7|1709287200|1709297200|00:01:00|1", "held or waited for another"),
    ],
)
def test_what_is_not_modelled_is_named(saved, text, warning):
    (found,) = read_jobs(saved(text)).warnings
    assert re.search(warning, found)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("JobID JobName AllocCPUS State ExitCode\n7 a 1 COMPLETED 0:0", "line 1: .*no run times.*sacct -P --format"),
        ("JobID|Elapsed\n7|00:01:00", "line 1: .*no numbers of CPUs"),
        (LISTING.replace("8_2", "12345678_10+"), "line 6: the JobID .* is cut short"),
        (LISTING.replace("1-02:00:30", "100-02:00+"), "line 2: the run time '100-02:00\\+'"),
        (LISTING.replace("2024-03-01T10:00:00", "Ystday 10:00"), "line 2: 'Ystday 10:00' is not a date"),
        (LISTING.replace("16G", "lots"), "line 2: the reqmem 'lots'"),
        (LISTING + "Total" + "|" * 9, "line 11: 'Total' is not a JobID"),
        ("JobID Elapsed AllocTRES\n7 00:01:00 billing=1+", "line 2: AllocTRES is cut short"),
        (LISTING + "12|a\n", "line 11: .* has 2 fields, and the header 10"),
        ("JobID,Elapsed,NCPUS,ReqMem (GB)\n7,00:01:00,1,4", "line 1: the unit in the header 'ReqMem"),
        ("JobID,Elapsed,NCPUS\n7,1:30,1", "line 2: the run time '1:30' is not plainly"),
    ],
)
def test_a_bad_listing_is_refused_with_its_line(saved, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_jobs(saved(text))
