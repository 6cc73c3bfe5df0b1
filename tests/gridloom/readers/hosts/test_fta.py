import math
import random

import outside
import pytest

from gridloom.model.errors import InputError
from gridloom.readers.hosts.availability import read_trace

pytestmark = pytest.mark.quick

HEADER = (
    "event_id component_id node_id platform_id node_name event_type event_start_time event_stop_time event_end_reason"
)
ROWS = """\
0 0 9 3 10.100 0 1000 1100 NULL
1 0 9 3 10.100 1 1100 1100 NULL
3 0 9 3 10.100 1 1400 1500.5 12
2 0 9 3 10.100 1 1200 1300 NULL
0 0 2 3 10.1 1 1050 1060 NULL
1 0 2 3 10.1 0 1060 1900 NULL
"""
TABLE = f"{HEADER}\n{ROWS}"


def spans(trace, align):
    return [list(node.spans) for node in trace.availability(align)]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        ROWS,
        "# " + TABLE.replace(" ", "  \t\t ").replace("\n", "\r\n"),
        TABLE.replace("stop", "end").upper(),
        "Lab outages\n\n" + TABLE.replace(" ", ";").replace("1500.5", "1500,5").replace("NULL", ""),
        TABLE.replace(" ", "\t").replace("10.100", "rack 1, top").replace("NULL", ""),
        "\n".join(",".join(f'"{cell}"' for cell in row.split()[::-1]) for row in TABLE.splitlines()),
        "\n".join(" ".join(row.split()[k] for k in (2, 5, 6, 7)) for row in TABLE.splitlines()),
    ],
    ids=range(8),
)
def test_spellings_of_one_trace(saved, text):
    trace = read_trace(saved(text))
    assert spans(trace, "trace") == [[(200, 300), (400, 500.5)], [(50, 60)]]
    assert spans(trace, "each") == [[(0, 100), (200, 300.5)], [(0, 10)]]
    assert (trace.span_s("trace"), trace.span_s("each"), trace.warnings) == (900, 850, [])
    assert trace.facts["available_fraction"] == 210.5 / (500.5 + 850)


def test_a_node_is_off_outside_its_rows(saved):
    node = read_trace(saved(TABLE)).availability("trace")[1]
    assert list(node.outages(0, "h")) == [(0, 50), (60, math.inf)]


def test_equal_node_ids_on_two_platforms_are_two_nodes(saved):
    assert spans(read_trace(saved("0 0 1 1 a 1 0 5 0\n0 0 1 2 a 1 5 9 0")), "trace") == [[(0, 5)], [(5, 9)]]


def test_a_node_that_is_never_on_keeps_its_place_and_does_not_lengthen_the_span(saved):
    trace = read_trace(saved("0 0 4 3 c 0 0 9000 NULL\n" + ROWS))
    assert (spans(trace, "each")[0], trace.span_s("each"), trace.span_s("trace")) == ([], 850, 9000)
    assert "line 1: node 4 has no available period" in trace.warnings[0]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("4 0 9 3 x 0 1250 1260 0", "line 2: node 9 has an outage that overlaps"),
        ("4 0 9 3 x 0 1150 1201 0", "line 2: node 9 has an outage that overlaps"),
        ("4 1 9 3 x 1 2000 2100 0", "line 8: node 9 has rows of several components"),
    ],
)
def test_suspicious_rows_are_warned_of(saved, row, words):
    (warning,) = read_trace(saved(TABLE + row)).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "4 0 9 3 x 2 1 2 0", "line 8: the event type 2 is not known"),
        (TABLE + "4 0 9 3 x 1 5 2 0", "line 8: the event starts at 5 and cannot stop at 2"),
        (TABLE + "4 0 9 3 x 1 5 NULL 0", "line 8: the stop time 'NULL' is not a number"),
        (TABLE + "4 0 NULL 3 x 1 5 6 0", "line 8: the node id is missing"),
        (TABLE + "4 0 9 3 1 1 6 7", "line 8: .* has 8 values"),
        (TABLE.replace("event_start_time", "begin_ms"), "line 1: the header .* does not name"),
        (TABLE + "4 0 9 3 x 1 1099755300000 1099755400000 0", "milliseconds"),
        (HEADER, "no rows"),
        ("0 0 9 3 x 0 1 2 0", "no row gives an available period"),
    ],
    ids=range(9),
)
def test_bad_traces(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_trace(saved(text))


def test_a_node_is_on_in_exactly_the_seconds_of_its_available_rows(saved):
    rng = random.Random(5)
    rows = [(0, 1, 0, 1)] + [
        (rng.randrange(8), rng.randrange(2), t := rng.randrange(90), t + k % 9) for k in range(200)
    ]
    trace = read_trace(saved("".join(f"0 0 {n} 1 x {kind} {a} {b} NULL\n" for n, kind, a, b in rows)))
    for node, found in zip(dict.fromkeys(row[0] for row in rows), spans(trace, "trace"), strict=True):
        expected = {t for n, kind, a, b in rows if n == node and kind for t in range(a, b)}
        assert [t for a, b in found for t in range(int(a), int(b))] == sorted(expected)


def test_real_trace():
    trace = read_trace(outside.data_file("fta/reliablecloudsim_event_trace.tab"))
    assert [trace.facts[key] for key in ("rows", "nodes", "rows_without_length")] == [5000, 567, 92]
    assert spans(trace, "each")[0] == [(0, 1112096400 - 1099906200), (1112096580 - 1099906200, 1125388800 - 1099906200)]
    assert sum(not node for node in spans(trace, "each")) == 305
    twin = read_trace(outside.data_file("fta/reliablecloudsim_edited_event_trace.tab"))
    assert (twin.facts["rows"], spans(twin, "each")[:2]) == (2000, spans(trace, "each")[:2])
