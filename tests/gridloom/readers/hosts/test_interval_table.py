import gzip
import math
from itertools import islice
from pathlib import Path

import pytest
from grids import small_grid
from manual import block

import gridloom
from gridloom.model.errors import InputError
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

pytestmark = pytest.mark.quick

HOUR = 3600
FIRST, SECOND = [(HOUR, 2 * HOUR), (5 * HOUR, math.inf)], [(0, 1.5 * HOUR)]


def replayed(text, align=None, period=None, **group):
    """Each host's available periods, and the warnings."""
    Path("on.csv").write_text(text)
    availability = {key: value for key, value in {"file": "on.csv", "align": align, "period": period}.items() if value}
    hosts = {"h": {"availability": availability} | (group if "file" in group else {"count": 2} | group)}
    scenario = {"duration": "1d", "hosts": hosts, "agents": {"a": {"class": "gridloom:Agent", "on": "h"}}}
    with built(open_document(scenario)) as loaded:
        return [list(islice(host.availability.periods(0, ""), 3)) for host in loaded.plan.hosts], loaded.inputs.warnings


@pytest.mark.parametrize(
    "text",
    [
        "host,start,end\na,1h,2h\nb,0,90 min\na,5h,never\n",
        "Lab\n\nID;Machine;From (h);To (h)\n1;a;5;inf\n2;B;0;1\n;;;\n3;A;1;2\n4;b;0,5;1,5\n",
        "node_id\tstart time\tduration\n7\t1:00:00\t1:00:00\n3\t0\t5400\n7\t18000\tnever\n",
        "name,state,start_h,stop_h\na,off,0,1\na,ON,1,2\nb,up,0,1.5\na,1,5,never\nb,0,1.5,9\n",
        "host,start,end\nother,0,5h\nH-1,0,1.5h\nh-0,1h,2h\nh-0,5h,never\n",
    ],
)
def test_spellings_of_one_table(text):
    assert replayed(text) == ([FIRST, SECOND], [])


def test_hosts_start_over_when_the_table_runs_out_and_one_without_hosts_serves_all():
    assert replayed("host,start,end\na,1h,2h\na,5h,never\nb,0,1.5h\n", count=3)[0] == [FIRST, SECOND, FIRST]
    assert replayed("start,end\n1h,2h\n5h,never\n")[0] == [FIRST, FIRST]


def test_the_manuals_table_decides_when_hosts_are_on_in_a_run():
    Path("on.csv.gz").write_bytes(gzip.compress(block("input-files.md", "csv").encode()))
    hosts = {"count": 2, "availability": {"file": "on.csv.gz"}}
    result = gridloom.run(small_grid({"p": {"task": "9h"}}, "3d", hosts))
    assert [row["on_s"] / HOUR for row in result.tables["hosts"][1:]] == [8 + 28, 70]
    Path("on.csv.gz").unlink()
    assert gridloom.run(result.folder).summary["digest"] == result.summary["digest"]


def test_a_timetable_repeats():
    text = "host,start,end\na,9:00:00,17:00:00\nb,0,0\n"
    days = [((24 * day + 9) * HOUR, (24 * day + 17) * HOUR) for day in range(3)]
    assert replayed(text, period="1d")[0] == [days, []]
    with pytest.raises(InputError, match="period: the intervals do not fit in one period"):
        replayed(text, period="7h")


def test_the_names_in_a_host_table_find_their_rows():
    Path("hosts.csv").write_text("name,cores\nlab,1\nlaptop,2\n")
    assert replayed("host,start,end\nlaptop,0,1.5h\nlab,1h,2h\nlab,5h,never\n", file="hosts.csv")[0] == [FIRST, SECOND]


def test_dates_count_from_the_groups_start_or_as_aligned():
    text = "host,start,end\na,13/03/2024 01:00,13/03/2024 02:00\nb,13/03/2024,13/03/2024 1:30\na,13/03/2024 5:00,never"
    assert replayed(text, start="2024-03-13")[0] == replayed(text, "trace")[0] == [FIRST, SECOND]
    assert replayed(text, start="2024-03-13 01:00")[0] == [[(0, HOUR), (4 * HOUR, math.inf)], [(-HOUR, HOUR / 2)]]
    assert replayed(text, "each")[0] == [[(0, HOUR), (4 * HOUR, math.inf)], SECOND]
    with pytest.raises(InputError, match=r"hosts\.h\.start: there are no dates to count from it"):
        replayed(text, "each", start="2024-03-13")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("host,start,end\na,0,1h\nb,2h,\n", "line 3: an interval with no end lasts for ever"),
        ("host,start,end\na,0,2h\n", "on.csv ends after 2 h"),
        ("host,start,end\na,9,17\n", "could be days or hours"),
        ("host,start,end\na,1710000000,1710003600\n", "no host that replays on.csv is ever on"),
        ("host,start,end,room\na,0,9d,B12\n", "these columns are not read: 'room'"),
    ],
)
def test_what_may_mislead_is_a_warning(text, words):
    assert any(words in warning for warning in replayed(text)[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,0,5\n", "line 1: no header says what the columns are.*host,start,end"),
        ("host,up,down\na,0,5\n", "line 1: the header 'host,up,down' does not name a start and an end"),
        ("host,start,end\n", "has no intervals"),
        ("host,start,end\na,22h,6h\n", "line 2: the interval ends before it starts"),
        ("host,start,end\na,9:00,17:00\n", "line 2: start: '9:00' could be hours and minutes, or minutes and seconds"),
        ("host,Date,start,end\na,2024-03-01,9h,17h\n", "line 1: the column 'Date' cannot stand apart"),
        ("host,start,end\na,0,1e308\n", "line 2: the time is too large"),
        ("host,start,end\na,,6h\n", "line 2: the start is missing"),
        ("host,start,end\na,0,1h\n,2h,3h\n", "line 3: the host is missing"),
        ("host,start,end,state\na,0,1h,busy\n", "line 2: state: 'busy' is not known"),
        ("host,start,end,state\na,0,1h,off\n", "no row gives an available period"),
        ("server,start,end\na,0,1h\n", "line 1: no column names the hosts"),
        ("host,start,end\na,2024-03-01,5h\n", "line 1: one of start and end holds dates"),
        ("host,start,end\na,2024-03-01,2024-03-02\n", "the table has dates. Give the group the date"),
        ("host,start,end\nh-0,0,1h\nh-2,0,1h\n", "has no row for 'h-1'"),
    ],
)
def test_bad_tables(text, message):
    with pytest.raises(InputError, match=message):
        replayed(text)
