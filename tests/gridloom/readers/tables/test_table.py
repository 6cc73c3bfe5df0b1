"""The one table reader, on schemas of its own. Each format's tests cover what is particular to that format."""

from pathlib import Path

import pytest

from gridloom.model.errors import InputError
from gridloom.model.units import parse_number, parse_time
from gridloom.readers.tables.columns import Columns
from gridloom.readers.tables.schema import Schema
from gridloom.readers.tables.table import Table

pytestmark = pytest.mark.quick

COLUMNS = {"time": ("time", parse_time), "value": ("value|speed|factor", parse_number)}
POSITIONAL, NAMED = Schema(COLUMNS, positional=True), Schema(COLUMNS, labels="name|#|")


def streamed(text):
    table = Table(text, Path("t"), POSITIONAL)
    places = [table.places["time"], table.places["value"]] if table.has("time", "value") else [0, 1]
    rows = table.rows(max(places) + 1)
    return [[table.numbers.parse(cells[k], line, "cell") for k in places] for line, cells in rows]


def by_column(text):
    columns = Columns(Table(text, Path("t"), NAMED))
    return [list(row) for row in zip(columns.values("time"), columns.values("value"), strict=True)]


@pytest.mark.parametrize("read", [streamed, by_column])
@pytest.mark.parametrize(
    "text",
    [
        "time,value\n0,0.5\n1200.5,2\n",
        "Time (s) Value\n0 0.5\n1200.5 2\n",
        "Value of the lab over time\n\nVALUE;TIME\n0,5;0\n;\n2;1.200,5\n",
        "# time and value\n# value\ttime\n0,5\t0\n2\t1 200,5\n",
        "```\n| time | value |\n|---|--:|\n| 0 | 0.5 |\n| 1,200.5 | 2 |\n```\n",
        " time | value\n------+------\n 0 | 0.5\n 1200.5 | 2\n(2 rows)\n",
        'time,value,name\n0,0.5,"two\nlines"\ntime,value,name\n"1200,5",2,"a, b"\n',
        "time,value\n\N{FULLWIDTH DIGIT ZERO},0.5\n# a comment\n1200.5,2,\n",
    ],
    ids=range(8),
)
def test_both_ways_of_reading_accept_the_same_spellings(read, text):
    assert read(text) == [[0, 0.5], [1200.5, 2]]


@pytest.mark.parametrize("read", [streamed, by_column])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time\tvalue\n1.500\t1\n2000\t0,5\n", r"line 2: the point in '1\.500' could mark thousands.* line 3"),
        ("time\tvalue\n0\t1.500\n2.000.000\t1\n", r"line 2: the point in '1\.500' could mark thousands.* line 3"),
        ("time;value\n0;1\n1.500;2\n", r"line 3: the point in '1\.500' could mark thousands, as is usual with ;"),
        ("time;value\n0;1,500\n", "line 2: .*could mark thousands or decimals"),
        ("time,value\n0,1\nTotal,1\n", "line 3: the row 'Total' looks like a sum"),
        ('time,value\n0,"1\n5,2\n', "line 2: a quoted cell takes in the rows below it"),
        ('time,value,name\n0,1,"two\nlines"\n5,#N/A\n', "line 4: .*'#N/A'"),
    ],
    ids=range(7),
)
def test_both_ways_of_reading_refuse_the_same_mistakes(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("title", ["# value and time", "# columns: value time", "Speed profile", "Speed factor time"])
def test_a_title_that_mentions_columns_does_not_reorder_them(title):
    assert streamed(f"{title}\n0 0.5\n60 2\n") == [[0, 0.5], [60, 2]]


def test_a_column_of_row_numbers_under_a_hash_shifts_no_cell():
    assert by_column("#\ttime\tvalue\n1\t60\t0.5\n#2\t90\t2\n") == [[60, 0.5], [90, 2]]


def test_a_comment_below_the_header_does_not_replace_it():
    table = Table("time\n5\n# time,value\n6\n", Path("t"), NAMED)
    assert list(table.rows()) == [(2, ["5"]), (4, ["6"])]


def test_a_header_below_a_row_of_numbers_hides_no_row():
    with pytest.raises(InputError, match="line 2: the cell 'value' is not a number"):
        streamed("0 1\nvalue time\n2 3\n")
