import pickle
import re
import shutil
from pathlib import Path

import pytest

import gridloom
from gridloom.runs.figures import RunFigures
from gridloom.scenario.tables import EVENT_TABLES, built_in_tables

ROOT = Path(__file__).parents[4]
SMALL = {"hosts.volunteers.count": 5, "duration": "1d"}
OWN = """
from gridloom import Agent, System
from gridloom.systems import Plot, bars

class Ticker(Agent):
    async def run(self):
        for k in range(3):
            self.row("ticks", k=k)
            self.record("tick", k)
            await self.sleep(1)
        self.row("Ends", k=3)

class Ticking(System):
    endless = False

    def placements(self):
        return [self.place("ticker", Ticker, "a")]

    def plots(self, run):
        yield Plot("Ticks", "", "", [bars(["all"], [len(list(run.rows("ticks")))])])

class Careful(Ticking):
    section = "careful"

    def plots(self, run):
        yield Plot("Ends", "", "", [bars(["all"], [len(list(run.rows("Ends")))])])
        if run.can_plot("Ticks", "ticks"):
            yield from super().plots(run)
"""


@pytest.fixture
def own():
    Path("own.py").write_text(OWN)
    Path("own.toml").write_text('hosts.a.count = 2\nagents.ticker = { class = "own.py:Ticker", on = "a" }\n')
    return "own.toml"


def run(scenario, tables, changes=None, **options):
    return gridloom.run(scenario, set={**(changes or {}), "tables": tables}, **{"progress": False} | options)


def files(folder):
    return {path.stem: path.read_bytes() for path in Path(folder).glob("*.csv")}


@pytest.mark.parametrize(
    ("scheduler", "missing"),
    [
        ("boinc", {"Tasks", "Gantt chart", "Throughput", "The tasks of a host"}),
        ("raap", {"Tasks", "Gantt chart", "The hypercube at the end"}),
        ("grouping", {"Tasks", "Gantt chart"}),
    ],
)
def test_without_tables_only_their_files_and_plots_are_missing_and_the_report_says_so(scheduler, missing):
    changes = {"workload.scheduler": scheduler}
    whole, bare = gridloom.run("workflow", set=changes, progress=False), run("workflow", "none", changes)
    events = {f"{section}_{name}" for section, names in EVENT_TABLES.items() for name in names}
    assert files(bare.folder) == {name: text for name, text in files(whole.folder).items() if name not in events}
    unwritten = bare.summary.pop("unwritten_tables")
    assert unwritten == {name: own["rows"] for name, own in whole.summary["tables"].items() if name in events}
    same = {"timing": None, "tables": None}
    assert bare.summary | same == whole.summary | same
    page = gridloom.report(bare.folder).read_text()
    assert set(re.findall(r"the plot &#39;(.*?)&#39; is missing", page)) == missing
    assert len(whole.contents()["plots"]) - len(bare.contents()["plots"]) == len(missing)


def test_every_table_that_a_built_in_system_writes_can_be_named():
    sources = [
        path.read_text() for folder in ("agents", "coordinator", "protocol") for path in (ROOT / folder).rglob("*.py")
    ]
    pattern = r'(?:\.row\(|Rows\(|_table\(|record_prices\(|_TABLE = )\s*"([a-z]+_[a-z_]+)"'
    assert {name for text in sources for name in re.findall(pattern, text)} == set(built_in_tables(EVENT_TABLES))


def test_an_unwritten_table_and_its_plot_are_refused_with_a_command_that_gives_them():
    result = pickle.loads(pickle.dumps(run("boinc", ["boinc_t*", "boinc_hosts"], SMALL, out="first")))
    assert "boinc_units" not in result.tables
    assert result.tables["boinc_tasks"]
    advice = r"boinc_units was not written.*gridloom run \S*first --set tables=all"
    with pytest.raises(gridloom.InputError, match=advice):
        result.tables.get("boinc_units", [])
    with pytest.raises(gridloom.InputError, match=advice), pytest.warns(UserWarning, match=advice):
        gridloom.report("first", out="plot.png", plot="throughput")
    again = gridloom.run("first", set=["tables=all"], progress=False)
    assert len(again.tables["boinc_units"]) == result.summary["unwritten_tables"]["boinc_units"]
    assert re.search(advice, gridloom.report(again, result).read_text())


@pytest.mark.parametrize(
    ("value", "written"),
    [
        *(
            (value, {"ticks", "Ends"})
            for value in ("ALL", True, "True", "*", "ticks, ends", "[ticks,ends]", '"ticks","ends"', ["t*", "Ends.csv"])
        ),
        *((value, set()) for value in (" None ", False, "off", [], "hosts")),
        ("Ticks", {"ticks"}),
    ],
)
def test_the_key_as_people_write_it(own, value, written):
    result = run(own, value)
    assert set(files(result.folder)) - {"hosts", "messages", "records", "series"} == written
    assert result.summary["warnings"] == []


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("boinc_unit", "tables: no system of this scenario has a table 'boinc_unit'. Did you mean 'boinc_units'"),
        ("raap_*", "no system of this scenario has a table 'raap_\\*'"),
        ("non", "Did you mean 'none'"),
        (["none", "boinc_units"], "both none and other tables"),
        ({"boinc_units": True}, "is not a table's name"),
    ],
)
def test_a_bad_choice_is_refused_before_the_run(value, message):
    with pytest.raises(gridloom.InputError, match=message):
        run("boinc", value, out="out")
    assert not Path("out").exists()


def test_a_workload_takes_the_tables_of_every_scheduler():
    assert "workload_runs" not in run("workflow", ["raap_ledger", "boinc_units", "grouping_*"]).tables


def test_a_misspelt_table_of_own_agents_is_warned_of_at_the_first_rows_and_in_the_summary(own, capsys):
    result = run(own, "tick", progress=True)
    assert "warning: the key tables leaves out 'ticks', and has 'tick'" in capsys.readouterr().err
    assert result.summary["warnings"] == [
        "the key tables has 'tick', but no agent wrote such a table. Did you mean 'ticks'?"
    ]


@pytest.mark.parametrize(("system", "plots", "missing"), [("Ticking", [], "Ticking"), ("Careful", ["ends"], "Ticks")])
def test_an_own_system_draws_no_plot_from_an_unwritten_table(own, system, plots, missing):
    scenario = {"systems": [f"own.py:{system}"], "hosts": {"a": {}}, system.lower(): {}}
    result = run(scenario, "ends")
    assert result.contents()["plots"] == plots
    assert f"{missing}&#39; is missing: the table ticks was not written" in gridloom.report(result).read_text()


def test_a_live_run_obeys_the_key(own):
    result = run(own, "ends", live=True, nodes=2, speedup=100)
    assert (len(result.tables["Ends"]), result.summary["unwritten_tables"]) == (2, {"ticks": 6})
    assert "ticks" not in files(result.folder)


def test_a_sweep_writes_no_table_of_its_runs_and_has_their_figures():
    result = gridloom.sweep("boinc", {}, set=SMALL, seeds=1, jobs=1, progress=False)
    (saved,) = (result.folder / "results").iterdir()
    assert '"tables": {}' in saved.read_text()
    assert not (result.folder / "runs").exists()
    (row,), alone = result.tables["runs"], RunFigures(gridloom.run("boinc", set=SMALL, progress=False).summary)
    assert list(row)[4:] == alone.names()
    assert [row[name] for name in alone.names()] == list(map(alone.value, alone.names()))


def test_a_sweep_with_the_key_keeps_its_runs_folders_and_makes_a_missing_one_again(own):
    def sweep():
        return gridloom.sweep(own, {"hosts.a.count": [1, 2]}, set={"tables": "ticks"}, seeds=1, jobs=1, out="out")

    folders = [Path("out", row["run_folder"]) for row in sweep().tables["runs"]]
    kept = list(map(files, folders))
    assert [(own["ticks"].count(b"\n") - 1, "Ends" in own) for own in kept] == [(3, False), (6, False)]
    shutil.rmtree(folders[1])
    assert sweep().summary["runs_reused"] == 1
    assert list(map(files, folders)) == kept
