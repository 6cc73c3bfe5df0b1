"""Every fenced block of the manual, page by page and in order, as a reader would follow it. `manual_marks` says how."""

import csv
import json
import os
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import manual_marks as marks
import pytest
from manual import PAGES, ROOT, block, blocks
from shell import gridloom_command

import gridloom
from gridloom.cli.app import app
from gridloom.cli.inspection import inspect_file
from gridloom.runs.live.fleet_file import read_fleet
from gridloom.scenario.document import example_names

TUTORIAL = "tutorial.md"


def marked(table, text):
    return [value for piece, value in table.items() if piece in text]


def call(*words):
    assert not app.main(list(words), standalone_mode=False)


def check(words):
    """All that can be tried of a command without running it."""
    given = app.all_commands()[words[0]].make_context(words[0], words[1:]).params
    scenario = given.get("scenario", "")
    if scenario in example_names() or os.path.isfile(scenario):
        varied = (text.partition("=") for text in given.get("vary") or ())
        for point in [[], *([f"{key}={value}"] for key, _, values in varied for value in values.split(","))]:
            inspect_file(scenario, [*given["changes"], *point], None, "1MB")
    if given.get("fleet"):
        read_fleet(Path(given["fleet"]))


def follow_command(line, shorten):
    program, *words = shlex.split(line)
    for folder in set(words) & set(marks.RUN_FOLDERS):
        shutil.copytree(ROOT / "tests/docs/format-1", folder, dirs_exist_ok=True)
    if any(re.search(pattern, line) for pattern in marks.NOT_RUN):
        if program == "gridloom":
            check(words)
    elif program in ("mkdir", "cd"):
        {"mkdir": os.mkdir, "cd": os.chdir}[program](*words)
    else:
        assert program == "gridloom", f"Nothing runs `{line}`. Give it a mark in tests/support/manual_marks.py."
        short = shorten and words[0] == "run" and marks.SHORTENED.get(words[1])
        words += ["--set", short] if short else []
        if "--detach" in words:  # It forks.
            assert (done := gridloom_command(*words)).returncode == 0, done.stderr
        else:
            call(*words)


def follow_toml(example, used):
    table = tomllib.loads(example.text)
    if "machines" in table:
        Path("machines.toml").write_text(example.text, encoding="utf-8")
        assert read_fleet(Path("machines.toml")).machines
    elif parts := marked(marks.PARTS, example.text):
        scenario, *changes = parts[0]
        own = {f"{section}.{key}": value for section, keys in table.items() for key, value in keys.items()}
        run(scenario, own | dict(change.split("=", 1) for change in changes))
    elif not used:
        run(table, {"duration": "10min"} if "duration" in table else {})


def run(scenario, changes):
    summary = gridloom.run(scenario, set=changes, progress=False).summary
    assert summary["complete"]
    assert summary["messages"] > 0 or summary["records"]


def follow(page, capsys):
    """Returns what the page's commands and programs print."""
    Path("Abilene.gml").write_text(marks.ABILENE)
    commands = "".join(text for language, text in blocks(page) if language == "sh")
    printed = ""
    for example in blocks(page):
        language, text = example
        if example.file:
            Path(example.file).write_text(text, encoding="utf-8")
        if language == "mermaid" or marked(marks.ELSEWHERE, text) or text.startswith(marks.NO_CODE):
            continue
        if language == "sh":
            for line in re.sub(r"\s+#.*", "", text).replace(" && ", "\n").splitlines():
                follow_command(line.removeprefix(".venv/bin/"), shorten=page != TUTORIAL)
        elif language == "toml":
            follow_toml(example, used=bool(example.file) and example.file in commands)
        elif language == "python" and example.file:
            uses = marked(marks.CLASSES, text)
            assert uses or any(f"{example.file}:" in other for _, other in blocks(page) if other != text)
            for scenario, *changes in uses:
                run(scenario, changes)
        elif language == "python":
            exec(text, {})
        elif names := marked(marks.INPUTS, text):
            Path(names[0]).write_text(text, encoding="utf-8")
            assert inspect_file(names[0], (), None, "1MB")[1] == []
        else:
            assert language == "text", f"Nothing tries this block. Mark it in tests/support/manual_marks.py:\n{text}"
            for line in text.splitlines() if page == TUTORIAL else ():
                assert " ".join(line.split()) in " ".join(printed.split())
        printed += capsys.readouterr().out
    return printed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page) and page not in (TUTORIAL, *marks.ELSEWHERE)])
def test_a_page(page, capsys):
    follow(page, capsys)


def test_the_tutorial_shows_what_it_says(capsys, monkeypatch):
    Path("clone").mkdir()
    monkeypatch.chdir("clone")
    follow(TUTORIAL, capsys)
    for name, level in (("random", 0.39), ("swap", 0.45)):
        rows = csv.DictReader(Path(name, "series.csv").read_text().splitlines())
        girs = [float(row["value"]) for row in rows if row["name"] == "gir" and float(row["time_s"]) > 1000]
        assert sum(girs) / len(girs) == pytest.approx(level, abs=0.01)
    live = json.loads(Path("live", "summary.json").read_text())
    assert (live["mode"], live["records"]["task_s"]["count"]) == ("fleet", 40)
    page = Path("random/comparison.html").read_text(encoding="utf-8")
    _, both, *_ = json.loads(re.search(r'<script id="figures".*?>(.*?)</script>', page)[1])
    assert [line["name"] for line in both["data"]] == ["random", "swap"]


def test_the_agents_of_their_page_measure_the_latency():
    Path("echo.py").write_text(block("agents.md", "python"))
    trips = gridloom.run(tomllib.loads(block("agents.md", "toml"))).summary["records"]["round_trip_s"]
    assert (trips["count"], trips["mean"]) == (50, pytest.approx(0.04))


def test_the_policies_of_their_pages_have_an_effect():
    Path("mine.py").write_text(next(text for _, text in blocks("boinc-policies.md") if "class FastOnly" in text))
    grid = tomllib.loads(block("scenarios.md", "toml")) | {"duration": "1d"}
    fast = {"boinc.projects.search.send": {"class": "mine.py:FastOnly", "params": {"speed": 2e9}}}
    few, all_ = (gridloom.run(grid, set=s).summary["boinc"]["projects"]["search"]["units_done"] for s in (fast, {}))
    assert 0 < few < all_
    Path("mine.py").write_text(block("discovery-own-policy.md", "python"))
    short = ["duration=400", "hosts.peers.count=20"]
    own, random = (
        gridloom.run("discovery", set=[*short, f"discovery.policy={name}"]).summary["discovery"]["gir_mean"]
        for name in ("mine.py:Swapper", "random")
    )
    assert own > random


def test_the_synopsis_has_only_real_flags():
    for name, usage in re.findall(r"(?ms)^gridloom (\w+)(.*?)(?=^gridloom|\Z)", block("running.md", "")):
        flags = {flag for option in app.all_commands()[name].params for flag in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", usage)) <= flags


@pytest.mark.parametrize(("piece", "test"), marks.ELSEWHERE.items())
def test_what_is_left_to_another_test_is_read_there(piece, test):
    page = next(page for page in PAGES if page == piece or any(piece in text for _, text in blocks(page)))
    assert page in (ROOT / "tests" / test).read_text(encoding="utf-8")
