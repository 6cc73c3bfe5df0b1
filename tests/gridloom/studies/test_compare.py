import json
import re
from pathlib import Path

import pytest
from shell import gridloom_command

import gridloom
from gridloom.studies.comparison import compare as comparison

pytestmark = pytest.mark.quick


def compare(a, b, *options):
    return comparison.compare(comparison.RunPair(a, b), *options)


def summary(name, complete=True, **figures):
    Path(name).write_text(json.dumps({"format": 1, "complete": complete, "timing": {"wall_s": len(name)}, **figures}))
    return Path(name)


def test_equal_runs_agree_exactly_and_a_what_if_does_not():
    for out, chunks in (("a", 100), ("b", 100), ("c", 110)):
        gridloom.run("own-agents", out=out, set={"agents.master.params.chunks": chunks})
    assert gridloom_command("compare", "a", "b/summary.json", "--tolerance", "0").returncode == 0
    shown = gridloom_command("compare", "a", "c")
    assert (shown.returncode, bool(re.search(r"chunk_s: count +100 +110 +\+10 %", shown.stdout))) == (0, True)
    failed = gridloom_command("compare", "a", "c", "--tolerance", "5%")
    assert (failed.returncode, bool(re.search(r"count .* beyond", failed.stdout))) == (1, True)
    assert gridloom_command("compare", "a", "c", "--tolerance", "0.1", "--only", "count").returncode == 0
    assert "chunk_s: mean" in gridloom_command("compare", "a", "c", "--only", "chunk_s").stdout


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


def rows(found):
    return {row.figure: (row.a, row.b, row.change, row.beyond) for row in found.figures}


def test_an_incomplete_run_gives_no_change_and_no_zero_and_is_within_no_tolerance():
    whole = summary("a", x=100, records={"late": {"count": 1}})
    found = compare(whole, summary("b", False, x=99, end_s=60, records={}), "5%", None, ["x", "count"])
    assert rows(found) == {"x": (100, 99, None, False), "records.late.count": (1, None, None, True)}
    assert found.problems[1] == "b is incomplete: it stopped at 60 s, so no change is given."


def cut_short(name, bound_s):
    figures = {"response_s": None, "response_at_least_s": bound_s, "takeover_s": None}
    return summary(name, w=figures, null_reasons={"w.response_s": "1 job is unfinished."})


def test_a_null_against_a_value_is_beyond_any_tolerance_and_its_reason_is_given():
    known = summary("a", w={"response_s": 50, "response_at_least_s": 50, "takeover_s": None})
    found = compare(known, cut_short("b", 50), "100%", None, ())
    assert rows(found) == {"w.response_s": (50, None, None, True), "w.response_at_least_s": (50, 50, None, False)}
    assert found.warnings == ["b: No value for w.response_s: 1 job is unfinished."]


def test_two_bounds_give_no_change_and_equal_short_runs_still_agree():
    found = compare(cut_short("a", 40), cut_short("b", 20), "5%", None, ())
    assert rows(found) == {"w.response_s": (None, None, None, False), "w.response_at_least_s": (40, 20, None, True)}
    assert len(found.warnings) == 2
    assert compare(Path("a"), cut_short("c", 40), "0", None, ()).problems == []
    assert re.search(r"response, at least +40 s +20 s +-\s", gridloom_command("compare", "a", "b").stdout)


def test_what_was_never_recorded_has_a_count_of_0_but_labels_that_a_summary_omits_are_unknown():
    pooled, apart = {"x": {"count": 3, "mean": 2}}, {"x": {"op=read": {"count": 3}}}
    first = summary("a", records=pooled, records_by_label=apart)
    assert rows(compare(first, summary("b", records={}, records_by_label={}), None, None, ())) == {
        "records.x.count": (3, 0, -1, False),
        "records.x.mean": (2, None, None, False),
        "records_by_label.x.op=read.count": (3, 0, -1, False),
    }
    many = {"records_by_label": {"x": None}, "null_reasons": {"records_by_label.x": "Too many."}}
    for other in (summary("c", records=pooled), summary("d", records=pooled, **many)):
        assert compare(first, other, None, None, ["op=read"]).figures[0].b is None


def test_a_figure_that_a_later_release_adds_and_the_speedup_achieved_break_no_tolerance():
    old = summary("a", version="1", x=1, speedup_achieved=312)
    found = compare(old, summary("b", version="2", x=1, y=2, speedup_achieved=80), "0", None, ())
    assert (list(rows(found)), found.problems, found.about["speedup_achieved"]) == (["x", "y"], [], (312, 80))
    assert compare(old, summary("c", version="1", x=1, y=2), "0", None, ()).problems


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (None, [], "there is no such run"),
        ("{", [], "this is not JSON"),
        ("[1]", [], "not the summary of a run"),
        ('{"format": 1, "complete": false}', [], "still going"),
        ('{"format": 2, "complete": true}', [], "reads format 1, not 2. Upgrade"),
        ("same", ["--tolerance", "5"], "--tolerance: '5' is above 1"),
        ("same", ["--seeds", "3", "--margin", "1"], "--margin: it has no effect beside --seeds"),
        ("same", ["--only", "unit"], "'unit' matches no figure. Did you mean 'units'?"),
    ],
)
def test_bad_input(text, words, message):
    first = summary("a", units=1)
    if text is not None:
        Path("b").write_text(first.read_text() if text == "same" else text)
    done = gridloom_command("compare", "a", "b", *words)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def workload(name, response_s, bound_s=None, **more):
    figures = {
        "response_mean_s": response_s,
        "response_mean_at_least_s": bound_s or response_s,
        "waste": 0.25,
    }
    reasons = {} if response_s else {"workload.response_mean_s": "A job is unfinished."}
    return summary(name, workload=figures | more.pop("figures", {}), null_reasons=reasons, **more)


def test_it_names_the_better_run_in_plain_words_and_says_that_one_seed_cannot_tell():
    workload("slow", 9000, seed=1), workload("quick", 8100, seed=1, figures={"waste": 0.5})
    shown = gridloom_command("compare", "slow", "quick").stdout
    assert re.search(r"job response, mean +2.5 h +2.25 h +-10 % +quick", shown)
    assert re.search(r"computing wasted +25.0 % +50.0 % +\+100 % +slow", shown)
    assert "which run is better. On this seed, 'quick' is ahead: the job response, mean is 2.25 h, against 2.5" in shown
    assert "gridloom compare slow quick --seeds 10" in shown
    asked = gridloom_command("compare", "slow", "quick", "--maximize", "waste")
    assert "'quick' is ahead: the computing wasted" in asked.stdout
    assert "gridloom compare slow quick --maximize waste --seeds 10" in asked.stdout
    assert "a lower computing wasted is usually better, but you asked to maximize it" in asked.stderr


@pytest.mark.parametrize(("bound_s", "better"), [(101, "a"), (99, None)])
def test_a_run_with_unfinished_work_loses_only_if_its_bound_does(bound_s, better):
    assert compare(workload("a", 100), workload("b", None, bound_s=bound_s)).objective.better == better


def test_a_longer_run_is_not_better_for_its_larger_totals():
    def run(name, days, units):
        lengths = {"duration_s": days * 86400, "end_s": days * 86400}
        return summary(name, **lengths, boinc={"projects": {"p": {"units_done": units, "units_per_day": units / days}}})

    found = compare(run("a", 2, 100), run("b", 20, 900))
    assert [(row.label, row.better) for row in found.figures if row.figure.startswith("boinc")] == [
        ("units done of project p", None),
        ("units a day of project p", "a"),
    ]
    assert found.warnings == ["the runs last 2 d and 20 d, so their totals do not show which is better."]


def test_a_slow_batch_gets_no_credit_for_what_another_project_did_meanwhile():
    def run(name, end_s, units):
        return summary(name, duration_s=900, end_s=end_s, boinc={"projects": {"steady": {"units_done": units}}})

    assert [compare(run("a", 100, units), run("b", 200, 20)).figures[-1].better for units in (10, 30)] == [None, "a"]


def test_a_quicker_run_with_wrong_answers_or_of_another_release_gets_a_warning():
    quick = workload("a", 100, version="0.1.0", figures={"tasks_wrong": 7})
    assert compare(quick, workload("b", 200, version="0.2.0", figures={"tasks_wrong": 0})).warnings == [
        "gridloom 0.1.0 and 0.2.0 made these runs, so the release may cause a difference.",
        "'a' comes first, but accepts more wrong answers than 'b': 7 in a run, against 0.",
    ]


def test_with_seeds_both_scenarios_run_again_in_pairs():
    for out, chunks in (("few", 20), ("many", 30), ("again", 20)):
        gridloom.run("own-agents", out=out, seed=7 + (out != "few"), set={"agents.master.params.chunks": chunks})
    words = "--seeds", "3", "--maximize", "chunk_s.count", "--jobs", "1", "--out", "paired", "--json"
    found = json.loads(gridloom_command("compare", "few", "many/summary.json", *words).stdout)
    assert (found["seeds"], list(found["variants"])) == ([7, 8, 9], ["few", "many"])
    assert (found["best"]["point"], found["best"]["tied"]) == (1, [])
    refused = gridloom_command("compare", "few", "again", "--seeds", "3")
    assert (refused.returncode, "the same scenario" in refused.stderr) == (2, True)


def test_speedups_are_rounded_and_a_workloads_bytes_have_units():
    workload("a", 9000, figures={"bytes": 836_938_559, "bytes_moved": 14_000_000})
    workload("b", 9000, seed=801710, speedup=50.0, speedup_achieved=47.4621464786227)
    shown = gridloom_command("compare", "a", "b").stdout
    for row in ("seed +- +801710", "speedup +- +50", "achieved +- +47.46", "bytes +836.9 MB", "moved +14 MB"):
        assert re.search(row + r"\s", shown), row
