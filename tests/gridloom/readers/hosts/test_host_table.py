import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gridloom.model.errors import InputError
from gridloom.readers.hosts.host_table import is_host_table, read_host_table

pytestmark = pytest.mark.quick

EXPECTED = {"speed": [3.25e9, 1.5e9], "cores": [8, 2], "memory": [16e9, None], "on_fraction": [0.95, 0.3]}


def read(text):
    Path("hosts.csv").write_text(text, encoding="utf-8", newline="")
    return read_host_table(Path("hosts.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "speed,cores,memory,on_fraction\n3.25Gf,8,16GB,0.95\n1.5Gf,2,,0.3\n",
        "\ufeffName;Speed (GFLOPS);Cores;Memory [GB];On fraction\r\na;3,25;8;16;95 %\r\n;;;;\r\nb;1,5;2;;30 %\r\n",
        "id\tspeed\tcores\tmemory\ton_fraction\n7\t3250000000\t8\t1.6e10\t0.95\n9\t1.5E+09\t2\tNULL\t.3\n",
        'Speed, cores and memory of our hosts\n\nspeed,cores,memory_gb,on-fraction (%)\n"3,250,000,000",8.0,16,95\n'
        '# the old one\n"1,500,000,000",2,,30\n',
        "sep=;\non_fraction;memory;cores;speed;\n0,95;16gb;8;3.250.000.000;\n0,3;-;2;1 500 MFLOPS;\n",
        "+----+\n| speed | cores | memory | on_fraction |\n+----+\n| 3.25Gf | 8 | 16GB | 95% |\n"
        "| 1.5Gf | 2 | NULL | 30% |\n+----+\n2 rows in set (0.00 sec)\n",
        "speed   cores  memory  on_fraction\n3.25Gf  8      16GB    0.95\n1.5Gf   2      NA      0.3\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    table = read(text)
    assert table.columns == {name: pytest.approx(values) for name, values in EXPECTED.items()}
    assert (table.count, table.warnings, is_host_table(text, Path())) == (2, [], True)


def test_neither_a_repeated_header_nor_a_comment_hides_the_rows_above_it():
    assert read("name,speed\na,1Gf\n# speed, as measured\nb,2Gf\nname,speed\nc,3Gf\n").count == 3


def test_a_lone_column_may_have_decimal_commas():
    assert read("speed (Gf)\n2,5\n3\n").columns == {"speed": [2.5e9, 3e9]}
    assert not is_host_table("count,speed\n3,2.5\n", Path())


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-03-01", "2024-03-13 14:30"),
        ("01/03/2024", "13/03/2024 14:30:00"),
        ("3/1/24", "3/13/24 2:30 PM"),
        ("01.03.2024", "13.03.2024 14:30"),
        ("1-Mar-24", "March 13, 2024 14:30"),
        ("2024/03/01", "2024-03-13T15:30:00+01:00"),
    ],
)
def test_dates_in_any_plain_spelling(cells):
    table = read(f"joins;leaves\n{cells[0]};{cells[1]}\n{cells[0]};\n")
    joins, leaves = (datetime(2024, 3, *rest, tzinfo=UTC).timestamp() for rest in ((1,), (13, 14, 30)))
    assert (table.columns, table.dated) == ({"joins": [joins, joins], "leaves": [leaves, None]}, {"joins", "leaves"})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("3.2,8\n", "no line names a column"),
        ("speed,cores\n", "the table has no hosts"),
        ("speed,cores\n3.2,8\n", "line 1: the median speed is only 3.2 flop/s. Give the unit"),
        ("memory\n8192\n", "as in 'memory (GB)'"),
        ("sped,cores\n3Gf,8\n", "line 1: the column 'sped' is not known. Did you mean 'speed'?"),
        ("speed,Speed (Gf)\n3Gf,3\n", "two columns give the speed"),
        ("speed,cores\n3Gf,8\nfast,2\n", "line 3: speed: 'fast' is not a speed"),
        ("speed,cores\n#N/A,8\n", "line 2: speed: '#N/A' is not a speed"),
        ("speed,cores\n0,8\n", "line 2: speed: '0' is not allowed"),
        ("speed,cores\n3Gf,2.5\n", "line 2: cores: '2.5' is not allowed"),
        ("on_fraction,cores\n95,2\n", "line 2: on_fraction: '95' is above 1"),
        ("speed (Gf),cores\n3,5,8\n", "line 2: the row has 3 cells, and the header 2"),
        ('speed (Mf),cores\n"1,500",8\n', "could mark thousands or decimals"),
        ("speed (Mf);on_fraction\n1.500;0,5\n", "line 2: the point in '1.500' could mark thousands"),
        ("name,cores\na,8\nTotal,8\n", "line 3: the row 'Total' looks like a sum"),
        ("name,cores\na,8\nExported on Monday\n", "line 3: the row 'Exported on Monday' has no values"),
        ('name,cores\n"a,8\nb,2\n', "line 2: a quoted cell takes in the rows below it"),
        ("cores,name\n8,a\n8,Total (1 host)\n", "looks like a sum"),
        ("speed (Mf);cores\n3.200;8\n", "line 2: the point in '3.200' could mark thousands"),
        ("on_fraction (%)\n0.95\n", "no on_fraction is above 1 %"),
        ("joins\n24-03-01\n", "the year could come first or last"),
        ("joins,leaves\n5d,2d\n", "line 2: the host leaves before it joins"),
        ("joins\n01/02/2024\n", "line 2: in '01/02/2024', the day or the month could come first"),
        ("joins\n13/02/2024\n02/13/2024\n", "line 3: '02/13/2024' is not a date, or not one like those above"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text, words):
    with pytest.raises(InputError, match="^hosts.csv: .*" + re.escape(words)):
        read(text)


def test_columns_that_are_not_read_and_times_without_a_unit_are_pointed_out():
    unread, tiny = read("cores,OS,joins\n2,Linux,3\n").warnings
    assert "these columns are not read: 'OS'" in unread
    assert "could be days or hours. Give the unit" in tiny
    assert "a spreadsheet's day numbers" in read("joins\n45306\n45325\n").warnings[0]
    assert read("joins_s\n45306\n").warnings == []


def test_one_plain_mark_for_thousands_settles_its_column():
    assert read("bandwidth;cores\n250.000;2\n-;-\n1.250.000,5;4\n").columns["bandwidth"] == [250_000, 1_250_000.5]
