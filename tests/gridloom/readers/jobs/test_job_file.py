from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outside import data_file

from gridloom import InputError
from gridloom.readers.jobs.job_file import read_jobs

pytestmark = pytest.mark.quick

CLEAN = [(0, 4, 5400e9, 2e6), (90, 1, 30e9, 0)]


def read(text, name="jobs.csv"):
    Path(name).write_bytes(text.encode())
    return read_jobs(Path(name))


def jobs(text, name="jobs.csv"):
    return [(bag.arrival_s, bag.count, *bag.task(0)[:2]) for bag in read(text, name).records]


def record(submit=0, run=10, processors=2, requested=-1, status=1, between=" "):
    return between.join(map(str, [1, submit, -1, run, processors, -1, -1, requested, -1, -1, status, *[-1] * 7])) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "arrival,tasks,work,input\n0,4,1.5h,2MB\n90,1,30 Gflop,\n",
        "\ufeffMy jobs\r\n\r\nID;Work (min);Tasks;Submit time [min];Input_MB\r\n;;\r\na;90;4;0;2\r\nb;0,5;1;1,5;0\r\n",
        "runtime\tprocessors\tarrival\tinput size\n5400\t4.0\t2024-03-01 10:00\t2 MB\n30\t1\t2024-03-01 10:01:30\t0\n",
        "Arrival,Tasks,Run time,Input\n13/03/2024 10:00,4,1:30:00,2000000\n13/03/2024 10:01:30,1,0:00:30,0\n",
    ],
)
def test_a_table_as_people_save_it(text):
    assert jobs(text) == CLEAN


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("arrival,tasks\n0,1\n", "no column gives the work"),
        ("arrival,work\n0,1h\n5,100\n", "line 3: work: the work '100' has no unit"),
        ("arival,work\n0,1h\n", "line 1: .*Did you mean 'arrival'"),
        ("tasks,work\n1.000,1h\n", "line 2: .*could mark thousands"),
        ("tasks,work\n0,1h\n", "line 2: tasks: "),
        ("tasks,work\n,1h\n", "line 2: the tasks is missing"),
        ("arrival,work\n01/02/2024,1h\n", "line 2: .*the day or the month"),
        ("arrival,work\n45352.375,1h\n45365,1h\n", "line 2: .*numbers for dates"),
        ("arrival;runtime\n3.600;2,5\n", "line 2: .*could mark thousands"),
        ("arrival,work\n23:30:00,1h\n0:30:00,1h\n", "line 3: the time of day goes back"),
        ("work,runtime\n1h,5\n", "two columns give the work"),
        ("work\n", "has no jobs"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(text, complaint):
    with pytest.raises(InputError, match=complaint):
        read(text)


@pytest.mark.parametrize(("between", "name"), [(" ", "log.swf"), ("\t", "log.txt"), (",", "log.csv"), (";", "LOG.SWF")])
def test_a_log_with_any_separator(between, name):
    text = "; Version: 2.2\n; run time, processors\n\n" + record(between=between) + record(7.5, 0, -1, 3, -1, between)
    assert jobs(text, name) == [(0, 2, 10e9, 0), (7.5, 3, 0, 0)]


def test_a_log_that_a_spreadsheet_has_saved():
    quoted = '"' + record(run=15, between='","').replace("\n", '"')
    assert jobs(record(run="1,5E+01", between=";")) == jobs(quoted) == [(0, 2, 15e9, 0)]


def test_one_plain_mark_for_thousands_settles_its_column():
    assert [job[3] for job in jobs("work\tinput\n1h\t1.500\n1h\t2.000.000\n")] == [1500, 2e6]


def test_records_that_cannot_run_are_counted_by_reason():
    odd = [record(run=-1), record(run=-1, status=5), record(processors=0), record(submit=-1), record(status=2)]
    log = read("".join([record(status=0), *odd]), "log.swf")
    assert log.skipped() == {"no run time": 2, "no processors": 1, "no submit time": 1, "part of another record": 1}
    assert log.skipped(2) == {"no run time": 1}


@pytest.mark.parametrize("line", ["1 2 3\n", record(run="ten"), record(processors=2.5)])
def test_a_bad_record_is_refused_with_its_line(line):
    with pytest.raises(InputError, match="line 3: "):
        read("; a log\n" + record() + line, "log.swf")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(-1, 10**7), st.integers(-1, 10**6), st.integers(-1, 500)), min_size=1, max_size=9)
)
def test_every_record_is_a_job_or_is_counted(tmp_path_factory, rows):
    log = read("".join(record(*row) for row in rows), tmp_path_factory.mktemp("swf") / "log.swf")
    good = [row for row in rows if min(row[0], row[1], row[2] - 1) >= 0]
    assert (log.facts["tasks"], sum(log.skipped().values())) == (sum(row[2] for row in good), len(rows) - len(good))


@pytest.mark.parametrize(
    ("name", "records", "skipped"),
    [("hpc2n_2002", 3170, {"no run time": 25}), ("lcg_2005_first5000", 5000, {}), ("nasa_ipsc_1993", 228, {})],
)
def test_the_real_logs(name, records, skipped):
    log = read_jobs(data_file(f"swf/{name}.swf"))
    assert (len(log.records), log.skipped(), log.warnings) == (records, skipped, [])
