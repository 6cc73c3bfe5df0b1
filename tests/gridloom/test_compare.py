import json
import re
from pathlib import Path

import pytest
from shell import gridloom_command

import gridloom
from gridloom.runs.compare import compare


def summary(name, complete=True, **figures):
    Path(name).write_text(json.dumps({"format": 1, "complete": complete, "timing": {"wall_s": len(name)}, **figures}))
    return Path(name)


def test_equal_runs_agree_exactly_and_a_what_if_does_not():
    for out, chunks in (("a", 100), ("b", 100), ("c", 110)):
        gridloom.run("own-agents", out=out, set={"agents.master.params.chunks": chunks})
    assert gridloom_command("compare", "a", "b/summary.json", "--tolerance", "0").returncode == 0
    shown = gridloom_command("compare", "a", "c")
    assert (shown.returncode, bool(re.search(r"records.chunk_s.count +100 +110 +\+10 %", shown.stdout))) == (0, True)
    failed = gridloom_command("compare", "a", "c", "--tolerance", "5%")
    assert (failed.returncode, bool(re.search(r"count .* beyond", failed.stdout))) == (1, True)
    assert gridloom_command("compare", "a", "c", "--tolerance", "0.1", "--only", "count").returncode == 0
    assert "records.chunk_s.mean" in gridloom_command("compare", "a", "c", "--only", "chunk_s").stdout


@pytest.mark.parametrize(
    ("a", "b", "part", "amount", "beyond"),
    [
        (100, 105, "5%", None, False),
        (100, 94.9, "5%", None, True),
        (-100, -104, "0.05", None, False),
        (0, 0.01, "50%", None, True),
        (0, 0.01, "50%", "0.01", False),
        (0.9, 0.95, None, "0.04", True),
        (1, None, "100%", None, True),
        (1, 2, None, None, False),
    ],
)
def test_what_is_beyond_the_tolerance(a, b, part, amount, beyond):
    found = compare(summary("a", x={"y": a}), summary("bb", x={"y": b}), part, amount, ())
    assert ([(row.figure, row.beyond) for row in found.figures], bool(found.problems)) == ([("x.y", beyond)], beyond)


def test_an_incomplete_run_is_within_no_tolerance():
    assert compare(summary("a", x=1), summary("b", False, x=1), "5%", None, ()).problems == ["b is incomplete."]


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (None, [], "there is no such run"),
        ("{", [], "this is not JSON"),
        ("[1]", [], "not the summary of a run"),
        ('{"format": 1, "complete": false}', [], "still going"),
        ('{"format": 2, "complete": true}', [], "reads format 1, not 2. Upgrade"),
        ("same", ["--tolerance", "5"], "--tolerance: '5' is above 1"),
        ("same", ["--only", "unit"], "'unit' matches no figure. Did you mean 'units'?"),
    ],
)
def test_bad_input(text, words, message):
    first = summary("a", units=1)
    if text is not None:
        Path("b").write_text(first.read_text() if text == "same" else text)
    done = gridloom_command("compare", "a", "b", *words)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
