"""The promises of docs/compatibility.md. `format-1/` is a run folder of that format: never write it anew."""

import ast
import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from generate import metrics, promises
from manual import ROOT
from shell import gridloom_command

import gridloom
from gridloom.deploy.metrics.history import History
from gridloom.model.errors import InputError
from gridloom.runs.compare import compare, figures_of
from gridloom.runs.dashboard import export
from gridloom.serve.volunteer.home import Home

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
        ("def f(a, b=1, d=0, *, c=TWO, e=3, **more): ...", True),
        ("def f(x, b=1, *, c=2, **rest): ...", False),
        ("def f(a, d=0, b=1, *, c=2, **rest): ...", False),
        ("def f(a, b=1, *, c=2, e, **rest): ...", False),
        ("def f(a, b=1, *, c=3, **rest): ...", False),
        ("def f(a, b=1, *, c=USUAL, **rest): ...", False),
        ("def f(a, b=1, *, c=2): ...", False),
        ("async def f(a, b=1, *, c=2, **rest): ...", False),
    ],
)
def test_a_signature_may_only_grow(later, kept):
    def lines(text, **constants):
        return set(promises.signature("f", ast.parse(text).body[0], constants))

    assert (lines("def f(a, b=1, *, c=USUAL, **rest): ...", USUAL=2) <= lines(later, TWO=2, USUAL=3)) == kept


def test_a_stored_fixture_cannot_change_unnoticed(stored):
    line = "stored tests/docs/format-1 {}".format
    assert line(promises.fingerprint(stored)) in promises.promised()
    (stored / "hosts.csv").write_text((stored / "hosts.csv").read_text().replace("on_s", "up_s"))
    assert line(promises.fingerprint(stored)) not in promises.promised()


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


def test_a_stored_volunteer_is_the_same_host_and_trusts_the_same_key():
    shutil.copytree(STORED.with_name("format-1-home"), "homes")
    with closing(Home(Path("homes"), "https://grid.example/")) as home:
        assert (home.cpid, home.project_key) == (2 * "0123456789abcdef", "1024\nc0ffee\n.\n")


def test_a_new_home_has_the_stored_one_s_files_and_a_newer_one_is_refused_untouched():
    stored = STORED.with_name("format-1-home") / "e0060cb60331" / "host-0"
    with closing(Home(Path("homes"), "https://grid.example/")) as home:
        assert (home.folder / "format").read_text() == (stored / "format").read_text()
    (home.folder / "format").write_text("2\n")
    (home.folder / "id").unlink()
    with pytest.raises(InputError, match=r"host-0.format: .*reads format 1, not 2\. Upgrade gridloom"):
        Home(Path("homes"), "https://grid.example/")
    assert not (home.folder / "id").exists()


def paths(table, path=()):
    for key, value in table.items():
        yield (*path, key)
        yield from paths(value, (*path, key)) if isinstance(value, dict) else ()


def test_a_new_run_has_every_file_key_and_column_of_the_stored_one(rerun):
    old = json.loads((STORED / "summary.json").read_text())
    assert set(paths(old)) <= set(paths(rerun.summary))
    for file in (file for file in STORED.rglob("*") if file.is_file()):
        new = rerun.folder / file.relative_to(STORED)
        assert new.is_file()
        if file.suffix == ".csv":
            before, after = (path.read_text(encoding="utf-8-sig").splitlines()[0].split(",") for path in (file, new))
            assert set(before) <= set(after)


def test_compare_and_inspect_print_the_keys_that_the_manual_gives(stored):
    def printed(*words):
        return json.loads(gridloom_command(*words, "--json").stdout)

    comparison, route = (
        printed("compare", stored, stored),
        printed("inspect", "boinc", "--route", "server-0", "volunteers-0"),
    )
    keys = [comparison, comparison["figures"][0]], [route, route["links"][0]], [printed("inspect", "boinc")]
    rows = re.findall(r"(?m)^\| `(?:compare|inspect)[^|]*\|(.*)", (ROOT / "docs/compatibility.md").read_text())
    for tables, row in zip(keys, rows, strict=True):
        assert set() < set(re.findall(r"`(\w+)`", row)) <= {key for table in tables for key in table}


def test_the_manual_defines_every_figure_of_the_systems(rerun):
    undefined = []
    for place in metrics.PRINTED:
        figures = rerun.summary
        for step in place.split("."):
            figures = next(iter(figures.values())) if step == "NAME" else figures[step]
        undefined += [f"{place}.{key}" for key in figures if not metrics.is_defined(place, key)]
    assert [name for name in undefined if f"{name}.NAME" not in metrics.PRINTED] == []
