import itertools
import math
from pathlib import Path

import outside
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridloom.model.errors import InputError
from gridloom.readers.simgrid.profiles import parse_profile, read_profile
from gridloom.scenario.hosts.availability import read_speed_profile

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "text",
    [
        "0 0.5\n2.5 1\nLOOPAFTER 1.5",
        "PERIODICITY 4\n0 0.5\n2.5 1\n",
        "\ufeff# speed at each time\r\n% more\r\n\r\n  0\t0.5 # slow\r\n2.5   1\r\nloopafter 1.5\r\n",
        "Load of the lab, week 3\n\nTime (s),Value\n0,0.5\n,\n2.5, 1\nLOOPAFTER,1.5\n",
        "time;value\n0;0,5\n2,5;1\nLOOPAFTER;1,5\n",
        "0 0,5\n2,5 1\nLOOPAFTER 1,5\n",
        '"0","0,5"\n"2,5","1"\nPERIODICITY 4\n',
        "value,time,note\n0.5,0,slow\n1,2.5,\nLOOPAFTER 1.5\n",
    ],
)
def test_spellings_of_one_profile(saved, text):
    profile = read_profile(saved(text)).profile()
    assert (list(profile.times), list(profile.values), profile.period) == ([0, 2.5], [0.5, 1], 4)


def test_without_a_repeat_the_last_value_stays(saved):
    assert read_profile(saved("2 0.5\n")).profile().integral(10.0) == 2 + 8 * 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5 1\n4 1", "line 2: the time goes back from 5 s to 4 s"),
        ("0 1\n1 -1", "line 2: the value '-1' is negative"),
        ("0 nan", "line 1: .*not a finite number"),
        ("O 0.5 # the first of the day\n1 1", "line 1: 'O 0.5' is not a time and a value"),
        ("#N/A,1\n1,1", "line 1: the time '#N/A' is not a number"),
        ("0 1\n2\n", "line 2: the row '2' has 1 value"),
        ("0 1\n1,500 1", "line 2: .*thousands or decimals"),
        ("0;0,5\n1.500;1", "line 2: the point in '1.500' could mark thousands, going by a number on line 1"),
        ("time (h),value\n0,1", "line 1: .*another unit"),
        ("Time in ms\n0 1", "line 1: .*another unit"),
        ("PERIODICTY 10\n0 1", "line 1: 'PERIODICTY 10' is not"),
        ("Loop it after 10\n0 1", "line 1: .*LOOPAFTER seconds"),
        ("0 1\n8 0\nPERIODICITY 1", "line 3: .*ends before the last point.*LOOPAFTER 1"),
        ("0 1\nPERIODICITY 0", "line 2: .*ambiguous"),
        ("PERIODICITY 5\n0 1\nLOOPAFTER 2", "line 3: line 1 already says"),
        ("STOCHASTIC LOOP\nDET 0 NORM 1 0.1", "line 1: STOCHASTIC profiles are not modelled"),
        ("0 1\n1 UNIF 0 1", "line 2: STOCHASTIC"),
        ("# nothing\n", "no points"),
        ("0 1\n" + "1 " * 6000, "line 2: the line has over 10,000 characters"),
        ("some words\n" * 60, "line 51: the first 50 lines are not rows"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_profiles(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_profile(saved(text))


def test_lines_are_counted_through_a_long_file(saved):
    with pytest.raises(InputError, match="line 2001: the value 'x'"):
        read_profile(saved(("1 1" + " " * 1000 + "\n") * 2000 + "1 x"))


@pytest.mark.parametrize(
    ("points", "period", "message"),
    [
        ([], 1, "no points"),
        ([(1, 1), (0, 1)], 1, "point 2 goes back"),
        ([(0, -1)], 1, "-1 is negative"),
        ([(math.nan, 1)], 1, "nan is negative or not finite"),
        ([(1, 1), (5, 0)], 3, "period of 3 s is shorter than the 4 s"),
        ([(0, 1e200)], 1, "too large"),
    ],
)
def test_bad_typed_profiles(points, period, message):
    with pytest.raises(InputError, match=message):
        read_speed_profile({"points": points, "period": period}, None)


def test_typed_profile_may_hold_whole_numbers():
    assert read_speed_profile({"points": [(0, 1), (5, 0)], "period": 10}, None).integral(22.0) == 12


NUMBERS = st.one_of(st.floats(0, 1e15).map(str), st.integers(0, 10**25).map(str), st.text("0019. \t", max_size=4))


@settings(max_examples=200)
@given(st.lists(st.tuples(NUMBERS, NUMBERS).map(" ".join), min_size=1, max_size=3).map("\n".join))
def test_a_comment_that_disables_the_fast_path_changes_nothing(text):
    def outcome(text):
        try:
            return parse_profile(text, Path("p"))
        except InputError as error:
            return str(error)

    assert outcome(text) == outcome(text + "\n# a remark")


@given(
    st.lists(st.tuples(st.floats(0, 1e9), st.floats(0, 1e3)), min_size=1).map(sorted),
    st.sampled_from([" ", "\t", ",", ", ", ";", "|"]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", '"']),
)
def test_written_points_are_read_back(tmp_path_factory, points, separator, ending, quote):
    path = tmp_path_factory.getbasetemp() / "points.txt"
    path.write_bytes(ending.join(f"{quote}{t}{quote}{separator}{quote}{v}{quote}" for t, v in points).encode())
    assert list(read_profile(path).profile().steps()) == points


def test_real_speed_profile():
    steps = read_profile(outside.data_file("simgrid/profiles/jupiter_speed.profile")).profile().steps()
    assert list(itertools.islice(steps, 6)) == [(0, 0.5), (2, 1), (4, 0.7), (6, 0.1), (8, 4), (18, 0.5)]


@pytest.mark.parametrize("time", ["1,200.5", "1.200,5", "1 200,5", "1\xa0200.5"])
def test_unambiguous_thousands_separators_are_read(saved, time):
    assert list(read_profile(saved(f"```\n0;1\n{time};2\n```")).times) == [0, 1200.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [("time,value\n(ms),\n0,1\n", "line 2: a row of units"), ("0 1\nTotal 1\n", "line 2: .* a sum")],
)
def test_rows_of_units_and_of_sums_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_profile(saved(text))


@pytest.mark.parametrize("header", ["load,time", "value,when", "# load,time"])
def test_a_header_that_hints_at_swapped_columns_is_refused(saved, header):
    with pytest.raises(InputError, match=r"line 1: the header .* does not have the time first"):
        read_profile(saved(f"{header}\n0.5,0\n1,10\n"))


@pytest.mark.parametrize("text", ["time,load\n0,0.5\n10,1\n", "# CPU time\n0 0.5\n10 1\n"])
def test_a_header_or_comment_that_names_one_column_keeps_the_usual_order(saved, text):
    assert read_profile(saved(text))[:2] == ([0, 10], [0.5, 1])
