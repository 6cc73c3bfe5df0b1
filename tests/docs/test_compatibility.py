"""The promises of docs/compatibility.md. `format-1/` is a run folder of that format: never write it anew."""

import ast
import json
import re
import shutil
from pathlib import Path

import pytest
from generate import metrics, promises

import gridloom
from gridloom.deploy.metrics.history import History
from gridloom.runs.compare import compare, figures_of
from gridloom.runs.dashboard import export

STORED = Path(__file__).with_name("format-1")


@pytest.fixture
def stored():
    return Path(shutil.copytree(STORED, "stored"))


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    return gridloom.run(STORED, out=tmp_path_factory.mktemp("rerun"), progress=False)


def test_all_that_was_promised_still_holds_and_all_that_is_public_is_promised():
    promised, offered = promises.promised(), promises.offered()
    assert not promised - offered, "Users' programs rely on these. Keep them working: see docs/compatibility.md."
    assert not offered - promised, "These are new. If they are meant to stay for ever, run: python -m docs.generate"


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        ("def f(a, b=1, d=0, *, c=2, e=3): ...", True),
        ("def f(x, b=1, *, c=2): ...", False),
        ("def f(a, d=0, b=1, *, c=2): ...", False),
        ("def f(a, b=1, *, c=2, e): ...", False),
        ("def f(a, b=1, *, c=3): ...", False),
        ("async def f(a, b=1, *, c=2): ...", False),
    ],
)
def test_a_signature_may_only_grow(later, kept):
    old, new = (set(promises.signature("f", ast.parse(text).body[0])) for text in ("def f(a, b=1, *, c=2): ...", later))
    assert (old <= new) == kept


def test_the_stored_run_is_reported_with_the_plots_of_every_system(stored):
    page = gridloom.report(stored).read_text(encoding="utf-8")
    sections = set(re.findall(r"<h2>(.*?)</h2>", page))
    assert sections >= {"Figures", "Workload", "BOINC", "RAAP", "Discovery", "Group scheduling", "Your agents"}
    plots = json.loads(re.search(r'<script id="figures".*?>(.*?)</script>', page)[1])
    ticks = next(plot["data"][0]["y"] for plot in plots if plot["layout"]["title"]["text"] == "tick")
    assert ticks == [0.5, 2]


def test_the_stored_run_is_charted(stored):
    history = History(stored)
    *_, last = history.values()
    assert history.has_ended()
    assert last["gridloom_agents_record_sum", (("name", "tick"),)] == 0 + 1 + 2
    export(stored, Path("run.txt"))
    assert re.search(r'raap_tasks_settled_total\{client="small",.*\} 2.0 ', Path("run.txt").read_text())


def test_the_stored_run_runs_again_and_compares(stored, rerun):
    """The systems' figures are not held to the old ones, since a model may be corrected."""
    found = compare(stored, rerun.folder, "0", None, ["records"])
    assert (len(found.figures), found.problems) == (5, [])
    assert [host["speed"] for host in rerun.tables["hosts"]] == [1e9, 1e9, 2e9, 4e9]
    old = json.loads((stored / "summary.json").read_text())
    assert figures_of(old).keys() <= figures_of(rerun.summary).keys()


def test_a_new_run_has_every_file_key_and_column_of_the_stored_one(rerun):
    old = json.loads((STORED / "summary.json").read_text())
    assert old.keys() <= rerun.summary.keys()
    for file in (file for file in STORED.rglob("*") if file.is_file()):
        new = rerun.folder / file.relative_to(STORED)
        assert new.is_file()
        if file.suffix == ".csv":
            before, after = (path.read_text(encoding="utf-8-sig").splitlines()[0].split(",") for path in (file, new))
            assert set(before) <= set(after)


def test_the_manual_defines_every_figure_of_the_systems(rerun):
    undefined = []
    for place in metrics.PRINTED:
        figures = rerun.summary
        for step in place.split("."):
            figures = next(iter(figures.values())) if step == "NAME" else figures[step]
        undefined += [f"{place}.{key}" for key in figures if not metrics.is_defined(place, key)]
    assert [name for name in undefined if f"{name}.NAME" not in metrics.PRINTED] == []
