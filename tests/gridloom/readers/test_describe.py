import json
import random

import pytest

from gridloom.model.errors import InputError
from gridloom.readers.describe import describe_file

PLATFORM = """<?xml version="1.0"?>
<platform version="4.1"><trace id="t" periodicity="9">0 1
4 0.5</trace><zone id="w" routing="Floyd">
<cluster id="c" prefix="n" suffix="" radical="1-3" speed="1Gf" bw="1MBps" lat="1ms" router_id="r" bb_bw="5MBps"/>
<zone id="v" routing="Vivaldi"><peer id="p" speed="2Gf" coordinates="1 2 3" bw_in="1" bw_out="2"/></zone>
<link id="l" bandwidth="1MBps" sharing_policy="SPLITDUPLEX"/>
<zoneRoute src="c" dst="v" gw_src="r" gw_dst="p"><link_ctn id="l" direction="UP"/></zoneRoute>
</zone><trace_connect kind="SPEED" trace="t" element="n1"/></platform>"""
SAMPLES = [
    (PLATFORM, "SimGrid platform", {"hosts": 4, "links": 11, "total_speed": 5e9, "speed_profiles": 1}),
    ("0 1\n5 0\nLOOPAFTER 5\n", "SimGrid profile", {"points": 2, "period_s": 10}),
    ("time,value\n1,2\n3,4\n", "SimGrid profile", {"max": 4, "period_s": None}),
    ("0.5 2\n3 4\n", "SimGrid profile", {"first_s": 0.5}),
    ("node_id;type;start;stop\n1;1;0;5\n1;0;5;7\n", "Failure Trace Archive table", {"span_s": 7}),
    ("0 0 9 3 a 1 10 30 NULL\n", "Failure Trace Archive table", {"nodes": 1}),
    ("host,from,to\na,1h,2h\nb,0,never\n", "table of intervals", {"nodes": 2, "available_fraction": 1}),
    ("9 1.5\n1 2.5\n", "speed list", {"hosts": 10}),
    ('count,speed\n1,"1.5"\n9,2.5\n', "speed list", {"hosts": 10}),
    ("1.5\n2.5\n3.5\n", "speed list", {"mean": 2.5}),
]


@pytest.mark.parametrize(("text", "kind", "some_facts"), SAMPLES, ids=range(len(SAMPLES)))
def test_the_kind_is_detected_from_the_content(saved, text, kind, some_facts):
    found, facts, warnings = describe_file(saved(text))
    assert (found, warnings) == (kind, [])
    assert json.loads(json.dumps(facts)).items() >= some_facts.items()


def test_two_rising_columns_could_be_either(saved):
    kind, _, (warning,) = describe_file(saved("1 2\n5 3\n"))
    assert kind == "SimGrid profile"
    assert "could be a speed list" in warning
    assert describe_file(saved("1 2\n5 3\n", "a.profile"))[2] == []


def test_if_two_readers_fail_the_error_further_down_is_reported(saved):
    with pytest.raises(InputError, match="line 3: the speed 'x' is not a number"):
        describe_file(saved("9 1.5\n1 2.5\n4 x\n"))


def test_rows_of_an_unknown_width_are_not_blamed_on_one_format(saved):
    with pytest.raises(InputError, match=r"has 17 values.*an SWF log 18"):
        describe_file(saved("1 0 0 60 4" + " -1" * 12))


def test_prose_is_no_input(saved):
    with pytest.raises(InputError, match="no rows of numbers"):
        describe_file(saved("Dear reader,\nhello.\n"))


WORKLOADS = [
    '<adag><job id="a" runtime="1" cores="2"><uses file="f" link="output" size="3"/></job><job id="b" runtime="2"/>'
    '<child ref="b"><parent ref="a"/></child></adag>',
    '{"workflow": {"tasks": [{"name": "a", "runtimeInSeconds": 1, "cores": 2, "children": ["b"]}, {"name": "b", '
    '"runtimeInSeconds": 2, "avgCPU": 9, "files": [{"name": "f", "link": "input", "sizeInBytes": 3}]}]}}',
    '{"jobs": [{"id": 1, "subtime": 0, "res": 2, "profile": "s", "deps": []}], "profiles": {"s": {"type": "composed", '
    '"repeat": 2, "seq": ["v"]}, "v": {"type": "parallel", "cpu": [1, 2]}}}',
    "JobID|Submit|Elapsed|NCPUS|ReqMem|MaxRSS\n7|2024-03-01T10:00:00|1-00:01:00|2|1Gc|\n7.batch||00:01:00|2||9K\n",
    "JobID Elapsed  NCPUS\n----- -------- -----\n7     00:01:00     2\n",
    "1 0 0 600 1 -1 9 1 900 -1 1 1 1 1 1 -1 -1 -1\n2 0 0 600 1 -1 -1 1 900 -1 1 1 1 1 1 -1 1 30\n",
    "JobID,RunTime,SubmitTime,NProcs,Status\n1,60,0,2,1\n",
    "id,runtime,threads,memory,depends_on\na,1h,2,1GB,\nb,1h,1,,a\n",
]


@pytest.mark.parametrize("texts", [[PLATFORM] * 4 + [sample[0] for sample in SAMPLES], WORKLOADS])
def test_damaged_files_raise_only_input_errors_that_name_the_file(saved, texts):
    rng = random.Random(3)
    typos = ["", "", *'"<>&,;#\t\n -.0', "1e999", "1e308", "nan", "9" * 30, "é", "\x0c", "&#13;", "LOOPAFTER", '=""']
    errors = []
    for _ in range(1500):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(typos) + text[at + rng.randrange(4) :]
        path = saved(text)
        try:
            json.dumps(describe_file(path), allow_nan=False)
        except InputError as error:
            errors.append(error)
    assert 500 < len(errors) < 1500
    assert [error for error in errors if error.file != str(path) or not error.remedy] == []


def test_a_host_table_is_summed_up_by_column(tmp_path):
    (tmp_path / "hosts.csv").write_text("name;speed (Gf);cores\nlab;2,5;8\nold;1,5;\n")
    kind, facts, warnings = describe_file(tmp_path / "hosts.csv")
    assert (kind, facts["hosts"], warnings) == ("host table", 2, [])
    assert (facts["speed"]["mean"], facts["cores"]["given"]) == (2e9, 1)


@pytest.mark.parametrize(
    ("text", "name", "kind", "tasks"),
    [
        ("; a log\n1 0 0 60 4" + " -1" * 13 + "\n", "log.txt", "job log", 4),
        ("arrival,tasks,work\n0,3,1h\n60,2,2h\n", "jobs.csv", "job log", 5),
        ("bid,tasks\n12,40\n", "apps.csv", "RAAP application list", 40),
        ("40 12\n150 2.5 economy\n", "AppToAllocate.dat", "RAAP application list", 190),
    ],
)
def test_workloads_are_distinguished_from_other_tables(saved, text, name, kind, tasks):
    found, facts, _ = describe_file(saved(text, name))
    assert (found, facts["tasks"]) == (kind, tasks)
