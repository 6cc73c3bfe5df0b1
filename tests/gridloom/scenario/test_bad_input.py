import copy
from pathlib import Path

import pytest
import tomli_w
from grids import small_grid
from hypothesis import given, settings
from hypothesis import strategies as st
from shell import gridloom_command

import gridloom
from gridloom.cli.inspection import inspect_file
from gridloom.readers.toml import parse_toml

GOOD = small_grid({"p": {"task": "1h", "batch": 2, "every": "1d", "send": "edf"}}, "2h", {"count": 2})
GOOD["hosts"]["volunteers"] |= {
    "speed": {"lognormal": {"median": "1Gf", "sigma": 0.1}, "min": "1Mf"},
    "cores": [1, 1],
    "availability": {"intervals": [[0, "1h"]], "period": "2h"},
    "speed_profile": {"points": [[0, 1]], "period": 5},
    "memory": "8GB",
    "joins": 5,
    "stays": "1d",
    "boinc": {"buffer": "1h", "attach": ["p"], "shares": {"p": 2}, "max_running": {"p": 1}, "platform": ["x"]},
}
GOOD["hosts"]["server"] = {"file": "hosts.csv", "start": "2024-03-01", "on_fraction": 0.5, "cycle": "1d", "leaves": 99}
GOOD["boinc"] |= {"warmup": "1h", "shares": {"p": 3}, "error_rate": 0.1, "collude": True, "memory_fraction": 0.5}
GOOD["boinc"]["projects"]["p"] |= {"quorum": 2, "adaptive_replication": True, "threads": 2, "memory": "1GB"}
GOOD["boinc"]["projects"]["p"] |= {"checkpoint": "1h", "share": 2, "server": "server"}
GOOD |= {
    "agents": {"a": {"class": "mine.py:Fine", "on": "server"}},
    "faults": [{"crash": "server-0", "at": 5, "for": 1}],
}


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    Path("s.toml").write_text(tomli_w.dumps(GOOD))
    Path("mine.py").write_text(
        "import gridloom\nclass Fine(gridloom.Agent): pass\nclass Plain: pass\n"
        "class Needy(gridloom.Agent):\n    def __init__(self, x): pass\n"
    )
    Path("hosts.csv").write_text("cores,joins\n2,2024-01-01\n")
    Path("broken.py").write_text("x = 1\nimport not_there\n")
    Path("syntax.py").write_text("\n\nclass X(:\n")


@pytest.mark.parametrize(
    ("change", "place", "remedy"),
    [
        ("hosts.volunteers.cuont=3", "hosts.volunteers.cuont: unknown key", "Did you mean 'count'?"),
        ("bionc.x=1", "bionc: unknown key", "Did you mean 'boinc'?"),
        ("machines.a.local=true", "this is a fleet file", "--fleet"),
        ("duration=5MB", "duration: 'MB' in '5MB' is not a unit of a time", '"30s"'),
        ("duration=", "duration: [boinc] never ends", "Add duration"),
        ("duration=200y", "duration: the run is too long", "limit is 36,500 d"),
        ("format=2", "format: this version of gridloom reads format 1", "Upgrade"),
        ("hosts.volunteers.count=-3", "hosts.volunteers.count: -3 is not allowed", "from 1 to"),
        ("hosts.volunteers.speed=1e-300Gf", "speed: '1e-300Gf' is out of range", "from 1e-06 to 1e+20 flop/s"),
        ("hosts.volunteers.bandwidth=1e-300", "bandwidth: 1e-300 is out of range", "at least 1e-06 bytes/s"),
        ("boinc.projects.p.task=1e300flop", "task: '1e300flop' is out of range", "to 1e+40 flop"),
        ("hosts.volunteers.availability={on=0, off=0}", "on and off are both 0", "longer"),
        ("hosts.volunteers.speed=0", "hosts.volunteers.speed", "above 0"),
        ('hosts.volunteers.speed={file="no.txt",unit="Gf"}', "hosts.volunteers.speed.file", "Check the path"),
        ("hosts.volunteers.speed.lognormal.sigma=", "speed.lognormal.sigma: this key is required", "Add it"),
        ("hosts.volunteers.cores=[1,1.5]", "hosts.volunteers.cores[1]", "whole number"),
        (
            'hosts.volunteers.stays={uniform=["1d","never"]}',
            "stays.uniform: 'never' cannot be part of a distribution",
            "finite",
        ),
        ('hosts.server.bandwidth={exponential="unlimited"}', "bandwidth.exponential: 'unlimited' cannot", "finite"),
        ("hosts.volunteers.match=*", "hosts.volunteers.match", "[network] file"),
        ("hosts.volunteers.availability.on=1h", "hosts.volunteers.availability", "Give on and off"),
        ("hosts.volunteers.boinc.slise=1h", "hosts.volunteers.boinc.slise", "Did you mean 'slice'?"),
        ("network.file=none.xml", "network.file", "Check the path"),
        ("boinc.clients=voluntears", "boinc.clients", "Did you mean 'volunteers'?"),
        ("boinc.projects.p.task=30", "boinc.projects.p.task: the work 30 has no unit", "Tflop"),
        ("boinc.projects.p.send=edff", "boinc.projects.p.send", "Did you mean 'edf'?"),
        ("boinc.projects.p.batch=", "boinc.projects.p.every", "Add batch"),
        ("boinc.projects.q.slack=2", "boinc.projects.q.task: this key is required", "Add it"),
        ("boinc.projects.p.quorum=1", "boinc.projects.p.adaptive_replication", "quorum to 2"),
        ("boinc.projects.p.memory=512", "boinc.projects.p.memory: that is 512 bytes", "Give the unit"),
        ("boinc.projects.p.server=lab", "boinc.projects.p.server: there is no host group", "server"),
        ("boinc.warmup=2h", "boinc.warmup: the warm-up takes the whole run", "Shorten"),
        ("boinc.error_rate=10", "boinc.error_rate: 10 is above 1", '"10%"'),
        ("boinc.shares.pp=1", "boinc.shares.pp: there is no project 'pp'", "Did you mean 'p'?"),
        ("hosts.volunteers.boinc.attach=q", "hosts.volunteers.boinc.attach: there is no project", "Choose from p"),
        ("hosts.volunteers.memory=8", "hosts.volunteers.memory: that is 8 bytes", '"8GB"'),
        ("hosts.volunteers.on_fraction=0.5", "hosts.volunteers.on_fraction", "Keep one"),
        ("hosts.volunteers.leaves=2", "hosts.volunteers.leaves: every host leaves before it joins", "Count both"),
        ("hosts.server.file=mine.py", "hosts.server.file", "names a class in it"),
        ("faults.0.crash=volunteers", "faults[0].crash: 'volunteers' matches no host", "'volunteers-*'"),
        ("faults.0.loss=0.1", "faults[0]: a fault has one verb", "Give one of"),
        ("agents.a.class=none.py:X", "agents.a.class: there is no file", "relative to the scenario"),
        ("agents.a.class=mine.py:Fien", "agents.a.class: mine.py has no class", "Did you mean 'Fine'?"),
        ("agents.a.class=mine.py:Plain", "agents.a.class", "class X(Agent)"),
        ("agents.a.class=mine.py:Needy", "agents.a.class", "self.params"),
        ("agents.a.class=broken.py:X", "broken.py, line 2: ModuleNotFoundError", "Fix that line"),
        ("agents.a.class=syntax.py:X", "syntax.py, line 3: SyntaxError", "Fix that line"),
    ],
)
def test_an_error_names_file_key_and_remedy_before_anything_starts(change, place, remedy):
    with pytest.raises(gridloom.InputError) as caught:
        gridloom.run("s.toml", set=[change])
    assert str(caught.value).startswith("s.toml: ")
    assert place in str(caught.value)
    assert remedy in caught.value.remedy
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["none.toml"], "none.toml: there is no such file or example"),
        (["mine.py"], "this file is a Python program"),
        (["s.toml", "--set", "hosts.server.sped=1"], "s.toml: hosts.server.sped: unknown key. Did you mean 'speed'?"),
        (["s.toml", "--set", "seed"], "--set seed: there is no value"),
        (["s.toml", "--trace", "nobody*"], "--trace: 'nobody*' matches no host"),
        (["s.toml", "--speedup", "10"], "Add --live"),
        (["s.toml", "--live", "--nodes", "0"], "--nodes: 0 is not allowed"),
        (["s.toml", "--out", "."], "overwrites nothing"),
    ],
)
def test_the_command_exits_2_without_a_traceback(arguments, words):
    done = gridloom_command("run", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("seed =\xa01", "no-break space"),
        ("seed = \u201c1\u201d", "quotation mark"),
        ("My first grid", "Begin a title with #"),
        ("; a remark", "Begin a comment with #"),
        ("seed: 1", "Put = between"),
        ("slack = 1,5", "decimal point"),
        ("slack = .5", "Put a 0 before"),
        ("collude = True", "lower case"),
        ("duration = 7d", "with a unit in quotes"),
        ("task = { uniform = [1e3, 2 h] }", "with a unit in quotes"),
        ("policy = debt  # or rec", "Put text in quotes"),
        ('policy = "debt";', "Remove the mark"),
        ('file = "C:\\Users\\hosts.csv"', "backslash"),
        ("format = 1", "keep one"),
    ],
)
def test_typos_in_a_scenario_or_a_fleet_file_are_named(line, cause):
    Path("typed.toml").write_text(f"format = 1\n{line}\n", encoding="utf-8")
    for scenario, fleet in (("typed.toml", None), ("s.toml", "typed.toml")):
        with pytest.raises(gridloom.InputError, match=f"^typed.toml: .*at line 2.*{cause}"):
            gridloom.run(scenario, fleet=fleet)


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[{}]]", "x = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a.", '"a" . ', "'#'."])
def test_a_very_deep_dotted_key_is_refused_before_it_is_parsed(monkeypatch, form, part):
    monkeypatch.setattr("tomllib.loads", None)
    Path("deep.toml").write_text("seed = 1\n" + form.format(part * 100_000 + "a"))
    with pytest.raises(gridloom.InputError, match=r"^deep.toml: line 2: a dotted key is nested more than 32 deep"):
        gridloom.run("deep.toml")


@pytest.mark.parametrize("form", ["{}=1", "x={{ {} = 1 }}"])
def test_a_very_deep_dotted_key_is_refused_in_a_change(form):
    with pytest.raises(gridloom.InputError, match=r"^--set .*: a dotted key is nested more than 32 deep"):
        gridloom.run("s.toml", set=[form.format("a." * 100_000 + "a")])


def test_dots_in_strings_comments_and_numbers_make_no_deep_key():
    dots = "a." * 50
    text = f"""# {dots}\na = "\\"{dots}"\nb = '''\n{dots}a'''\nc = ""\"\n{dots}a""\"\nd = {[0.5] * 50}"""
    assert parse_toml(text, "f") == {"a": f'"{dots}', "b": f"{dots}a", "c": f"{dots}a", "d": [0.5] * 50}


@pytest.mark.parametrize("word", ["x", "x "])
@pytest.mark.parametrize(
    "form",
    [
        "'{0}' = 1",
        "['{0}']\n['{0}']",
        "[hosts.'{0}']\n[agents]",
        "[hosts.h]\nfile = '{0}'\n[agents]",
        "[hosts.h]\n[agents.a]\nclass = 'gridloom:Agent'\non = '{0}'",
    ],
)
def test_a_huge_key_or_value_is_not_echoed_whole(form, word):
    Path("huge.toml").write_text(form.format(word * 50_000))
    with pytest.raises(gridloom.InputError, match=r"^huge.toml: .*\.\.\.") as caught:
        gridloom.run("huge.toml")
    assert len(str(caught.value)) < 4000


def test_a_newer_format_is_named_before_the_keys_that_it_brings():
    Path("new.toml").write_text("later = 1\nformat = 2\n[machines.a]\n")
    Path("newer.toml").write_text("later = 1\nformat = 2\n")
    for scenario, fleet in (("newer.toml", None), ("s.toml", "new.toml")):
        with pytest.raises(gridloom.InputError, match=r"reads format 1, not 2\. Upgrade"):
            gridloom.run(scenario, fleet=fleet)


def test_a_platform_that_names_itself_as_a_profile_is_refused():
    host = '<host id="h" speed="1Gf" speed_file="p.xml"/>'
    Path("p.xml").write_text(f'<platform version="4.1">\n<zone id="z" routing="Full">{host}</zone></platform>')
    with pytest.raises(gridloom.InputError, match=r"^p\.xml: line 2"):
        inspect_file("p.xml", [], None, "1MB")


def test_a_time_of_day_that_no_clock_shows_is_refused():
    for clock in ("25:00", "9:75", "14:30 AM"):
        Path("hosts.csv").write_text(f"cores,joins\n2,13.01.2024 {clock}\n")
        with pytest.raises(gridloom.InputError, match=r"line 2: .* is not a date"):
            gridloom.run("s.toml")


def test_paths_from_windows_are_followed_unless_a_backslash_became_an_escape():
    Path("data").mkdir()
    Path("hosts.csv").rename("data/new.csv")
    Path("mine.py").rename("data/mine.py")
    changes = [r"hosts.server.file='data\new.csv'", r"agents.a.class='data\mine.py:Fine'"]
    assert gridloom.run(gridloom.run("s.toml", set=changes).folder).summary["complete"]
    with pytest.raises(gridloom.InputError, match="A backslash in double quotes is an escape"):
        gridloom.run("s.toml", set=[r'hosts.server.file="data\new.csv"'])


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


ODD = [
    -1,
    0,
    2.5,
    True,
    "",
    "x",
    "*",
    "1e999",
    "\0",
    10**30,
    float("nan"),
    float("inf"),
    [],
    [[]],
    ["x", 1],
    {},
    {"x": 1},
]


@settings(max_examples=500)
@given(path=st.sampled_from(list(places(GOOD))[1:]), value=st.sampled_from(ODD))
def test_any_odd_value_anywhere_is_read_or_refused_as_bad_input(path, value):
    inner = table = copy.deepcopy(GOOD)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    Path("odd.toml").write_text(tomli_w.dumps(table))
    try:
        outcome = inspect_file("odd.toml", [], None, "1MB")[0]["kind"]
    except gridloom.InputError as error:
        outcome = error.file if error.remedy else "no remedy"
    assert outcome in ("scenario", "odd.toml")


@pytest.mark.parametrize(
    ("example", "changes", "message"),
    [
        ("boinc", "hosts.volunteers.count=1e9", r"1,000,000,001 hosts need about [\d.]+ TB of memory"),
        ("own-agents", "hosts.workers.count=6000000 max_memory=1TB", "need about 4.2 GB .* The limit is 5,000,000"),
        ("own-agents", "hosts.workers.count=999999 max_memory=350MB", r"700 MB .* at most 500,000\."),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_before_a_host_is_made(monkeypatch, example, changes, message):
    monkeypatch.setattr("gridloom.scenario.hosts.groups.HostValues", None)
    with pytest.raises(gridloom.InputError, match=message):
        gridloom.run(example, set=["max_memory=24GB", *changes.split()])


@pytest.mark.parametrize(("example", "group"), [("own-agents", "workers"), ("boinc", "volunteers")])
def test_a_million_agents_or_volunteers_fit_in_24_gigabytes(example, group):
    """At a thousandth of the scale."""
    facts, _ = inspect_file(example, [f"hosts.{group}.count=1000", "max_memory=24MB"], None, "1MB")
    assert facts["memory"].endswith((" kB", " MB"))
