"""`format-1/` has the summary and the tables of each kind of study in that format: never write it anew."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
from grids import small_grid

import gridloom

pytestmark = pytest.mark.quick

STORED = Path(__file__).with_name("format-1")
DUEL = small_grid({"p": {"copies": 2, "task": "1h"}, "q": {"task": "1h"}}, "5d", buffer=0)
FEW = {"agents.master.params.chunks": 10}
STUDIES = {
    "sweep": partial(gridloom.sweep, "own-agents", {"hosts.workers.count": [2, 4]}, seeds=2, set=FEW),
    "game": partial(gridloom.game, DUEL, players="p", key="share", grid=[1, 2]),
    "reproduction": partial(gridloom.reproduce, ["boinc-1", "raap-R1"]),
}


def keys_of(value, path=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path)}
    inner = value.items() if isinstance(value, dict) else ()
    return {path, *(key for name, item in inner for key in keys_of(item, f"{path}.{name}"))}


@pytest.mark.parametrize(("kind", "plots"), [("sweep", 2), ("game", 4), ("reproduction", 2)])
def test_a_stored_study_is_reported_and_resumed_with_all_its_keys_and_columns(kind, plots):
    page = gridloom.report(shutil.copytree(STORED / kind, "stored")).read_text(encoding="utf-8")
    assert len(re.findall("<figure>", page.partition("<script")[0])) == plots
    before = keys_of(json.loads(Path("stored/summary.json").read_text()))
    assert before <= keys_of(STUDIES[kind](out="stored", jobs=1).summary)


def test_a_sweep_of_an_example_resumes_under_another_install():
    summary = Path(shutil.copytree(STORED / "sweep", "stored"), "summary.json")
    stored = json.loads(summary.read_text())
    summary.write_text(json.dumps(stored | {"source": "../examples/own-agents.toml"}))
    with pytest.raises(gridloom.InputError, match="another scenario of the same name"):
        STUDIES["sweep"](out="stored", jobs=1)
    summary.write_text(json.dumps(stored | {"source": "../old/site-packages/gridloom/examples/own-agents"}))
    assert STUDIES["sweep"](out="stored", jobs=1).summary["complete"]
