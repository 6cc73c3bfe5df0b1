"""`gridloom init --from`, on a client's state whose scenario can be worked out by hand."""

import gzip
import random
import re
import tomllib
from pathlib import Path

import pytest
from outside import data_file
from shell import gridloom_command

import gridloom
from gridloom.cli.init import from_file
from gridloom.cli.init.from_file import write_scenario_from
from gridloom.readers.describe import describe_file

pytestmark = pytest.mark.quick

NOW, DAY = 1_700_000_000, 86400


def tag(element, /, *children, **values):
    inner = "".join(f" <{key}>{value}</{key}>\n" for key, value in values.items()) + "".join(children)
    return f"<{element}>\n{inner}</{element}>\n"


def secrets(*names):
    return {name: f"SECRET{name}" for name in names}


def project(name, *children, **values):
    private = secrets("master_url", "user_name", "team_name", "email_hash", "cross_project_id", "external_cpid")
    private |= secrets("authenticator", "code_sign_key", "project_dir", "scheduler_url", "host_venue")
    return tag(
        "project", *children, project_name=name, userid=918273, teamid=918274, hostid=918275, **private, **values
    )


def task(app, number, flop, days, **result):
    files = [tag("file_ref", file_name=f"SECRET{name}") for name in (f"in{number}", "shared")]
    unit = tag("workunit", *files, name=f"SECRET{number}", app_name=app, rsc_fpops_est=flop, rsc_memory_bound=5e8)
    output = tag("file_ref", file_name=f"SECRETout{number}")
    times = {"received_time": NOW, "report_deadline": NOW + days * DAY}
    return unit + tag("result", output, name=f"SECRET{number}_0", wu_name=f"SECRET{number}", **times, **result)


def state(*parts, gpus=""):
    private = secrets("domain_name", "ip_addr", "host_cpid", "mac_address", "product_name", "os_version")
    sizes = {"p_ncpus": 8, "p_fpops": 4e9, "m_nbytes": 16e9, "d_total": 500e9, "d_free": 100e9}
    host = tag("host_info", tag("coprocs", gpus), **private, **sizes)
    stats = tag("time_stats", on_frac=0.8, active_frac=0.5) + tag("net_stats", bwup=1e5, bwdown=2e6)
    return tag("client_state", host, stats, *parts, tag("proxy_info", **secrets("http_user_passwd")), host_venue="home")


GPUS = tag("coproc_cuda", tag("coproc_opencl", name="GTX"), count=2, peak_flops=5e12) + tag(
    "coproc_intel_gpu", count=1, peak_flops=4e11
)
PRINTED = "<stderr_out>\n<![CDATA[\nSECRET </result> <project> \x01 \xe9 &\n]]>\n</stderr_out>\n"
FULL = state(
    project("Sky@Home", resource_share=300, disk_usage=2e9),
    tag("app", name="waves", user_friendly_name="Waves &amp; more"),
    tag("app", name="unused"),
    *(tag("file", name=f"SECRET{name}", nbytes=size) for name, size in [("in1", 1e6), ("in2", 3e6), ("shared", 9e9)]),
    tag("file", name="SECRETout1", nbytes=5e4, upload_url="SECRET", xml_signature="SECRET"),
    tag("app_version", app_name="waves", version_num=2, avg_ncpus=1, flops=2e9),
    tag("app_version", app_name="waves", version_num=1, avg_ncpus=1, flops=1e9),
    tag("app_version", tag("coproc", type="NVIDIA", count=0.5), app_name="waves", plan_class="cuda", avg_ncpus=0.2,
        flops=2.5e11),
    tag("app_version", tag("coproc", type="ATI", count=1), app_name="waves", plan_class="ati", flops=1e11),
    task("waves", 1, 1e15, 14, plan_class="cuda", state=5, exit_status=0, final_elapsed_time=6000),
    task("waves", 2, 1e15, 14, plan_class="cuda", state=2).replace("</result>", PRINTED + "</result>"),
    task("waves", 3, 1e15, 2, plan_class="cuda", state=5, exit_status=-1, final_elapsed_time=1),
    project("Fold", resource_share=100, duration_correction_factor=1.5),
    tag("app_version", app_name="fold", plan_class="mt", avg_ncpus=4, flops=32e9),
    task("fold", 4, 4e14, 5, plan_class="mt", state=2),
    project("Asleep", "<suspended_via_gui/>"),
    project("Quiet", resource_share=0, elapsed_time=72_000, njobs_success=10),
    tag("active_task_set", tag("active_task", result_name="SECRET2_0", checkpoint_elapsed_time=5000,
        checkpoint_fraction_done=0.5, working_set_size=3e8, project_master_url="SECRET")),
    gpus=GPUS,
)  # fmt: skip


def write(text, name="client_state.xml"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode("latin-1"))
    [file], _ = write_scenario_from(Path(name), Path("new"))
    text = file.read_text(encoding="utf-8")
    file.unlink()
    return text


def run(text, days):
    return gridloom.run(tomllib.loads(text), set=[f"duration={days}d", "hosts.pc.on_fraction=1"])


def test_the_scenario_has_the_hosts_and_the_projects_values():
    scenario = tomllib.loads(write(FULL))
    assert scenario["hosts"]["pc"] == {
        **{"speed": "4 Gf", "cores": 8, "memory": "16 GB", "disk": "101.9 GB"},  # 100 GB free, 2 used, 0.1 GiB spare.
        "gpus": {"nvidia": {"count": 2, "speed": "5 Tf"}, "intel": {"count": 1, "speed": "400 Gf"}},
        **{"bandwidth": "2 MBps", "upload": "100 kBps", "on_fraction": 0.4, "cycle": "1d"},
    }
    # The estimate is 4,000 s on the GPU. One task took 6,000 s, and one will take 10,000 s.
    waves = {"task": "2 Pflop", "estimate": "1 Pflop", "deadline": "14d", "input": "2 MB", "output": "50 kB"}
    cuda = {"gpu": "nvidia", "gpus": 0.5, "cpus": 0.2, "efficiency": 0.1}
    waves |= {"memory": "300 MB", "versions": {"cpu": {"efficiency": 0.5}, "cuda": cuda}}
    # At twice the peak of its four cores, the estimate is 12,500 s, which the client corrects by 1.5.
    fold = {"task": "300 Tflop", "estimate": "200 Tflop", "deadline": "5d", "memory": "500 MB"}
    fold["versions"] = {"mt": {"threads": 4, "efficiency": 1}}
    assert scenario["boinc"]["projects"] == {
        "sky-home": {"share": 300, "apps": {"waves": waves}},
        "fold": {"share": 100, "apps": {"fold": fold}},
        "quiet": {"share": 0, "task": "28.8 Tflop", "deadline": "7d"},
    }


def test_it_runs_as_written_and_tasks_take_as_long_as_on_the_real_host():
    text = write(FULL)
    assert "left out, as it is suspended.\n# [boinc.projects.asleep]" in text
    assert "unused is left out, as the client holds no task of it" in text
    result = run(text, 1)
    assert not [warning for warning in result.summary["warnings"] if "no effect" in warning]
    # Four tasks run at once, for 8,000 s each.
    assert result.tables["hosts"][1]["busy_gpu_s"] == pytest.approx(2 * DAY, rel=0.02)
    assert result.summary["boinc"]["projects"]["sky-home"]["units_done"] == pytest.approx(40, abs=4)


def test_no_key_or_identifier_is_written_or_printed():
    Path("SECRET").mkdir()
    Path("SECRET/client_state.xml").write_bytes(FULL.encode("latin-1"))
    Path("SECRET/global_prefs.xml").write_text(tag("global_preferences", source_project="SECRET"))
    done = gridloom_command("init", "new", "--from", "SECRET/client_state.xml")
    shown = describe_file(Path("SECRET/client_state.xml"))
    assert (done.returncode, [path.name for path in Path("new").iterdir()]) == (0, ["scenario.toml"])
    assert (shown[0], shown[1]["cores"], shown[1]["projects"][0]["tasks"]) == ("BOINC client state", 8, 3)
    for text in (Path("new/scenario.toml").read_text(), done.stdout + done.stderr, str(shown)):
        assert "Sky@Home" in text or "Wrote" in text
        assert not re.search(r"(?i)secret|91827\d", text)


def test_a_limit_in_the_override_file_also_replaces_the_general_one_for_a_computer_not_in_use():
    Path("global_prefs.xml").write_text(tag("global_preferences", max_ncpus_pct=25, niu_max_ncpus_pct=75))
    assert tomllib.loads(write(FULL))["hosts"]["pc"]["cores"] == 6
    Path("global_prefs_override.xml").write_text(tag("global_preferences", max_ncpus_pct=50))
    assert tomllib.loads(write(FULL))["hosts"]["pc"]["cores"] == 4


def test_an_output_that_the_state_does_not_show_is_marked_as_assumed():
    assert "# Its output is assumed to be empty" in write(state(project("P"), task("a", 1, 1e13, 7, state=2)))


def test_preferences_come_from_the_venue_and_the_override_file():
    home = tag("venue", work_buf_min_days=2, work_buf_additional_days=9, max_ncpus_pct=50, disk_max_used_gb=10)
    venues = home.replace("<venue>", '<venue name="work">').replace("50", "10") + home.replace(">", ' name="home">', 1)
    Path("global_prefs.xml").write_text(tag("global_preferences", venues, cpu_scheduling_period_minutes=5))
    limits = {"cpu_usage_limit": 75, "max_bytes_sec_up": 2e4, "ram_max_used_idle_pct": 60}
    Path("global_prefs_override.xml").write_text(tag("global_preferences", work_buf_additional_days=0.25, **limits))
    scenario = tomllib.loads(write(FULL))
    host, client = scenario["hosts"]["pc"], scenario["boinc"]
    assert [host[key] for key in ("cores", "speed", "disk", "upload")] == [4, "3 Gf", "10.74 GB", "20 kBps"]
    assert [client[key] for key in ("buffer", "extra_buffer", "slice", "memory_fraction")] == [
        "2d",
        "0.25d",
        "60min",
        0.6,
    ]


def test_processors_that_the_volunteer_has_turned_off_get_no_version():
    never = FULL.replace("</client_state>", "<user_gpu_request>3</user_gpu_request></client_state>")
    assert "gpu" not in str(tomllib.loads(write(never)))
    no_cpu = FULL.replace("</project>", "<no_rsc_pref>CPU</no_rsc_pref></project>", 2)
    projects = tomllib.loads(write(no_cpu))["boinc"]["projects"]
    assert (list(projects), list(projects["sky-home"]["apps"]["waves"]["versions"])) == (
        ["sky-home", "quiet"],
        ["cuda"],
    )


@pytest.mark.parametrize("parts", [[], [project("P")], [project("P"), tag("app_version", app_name="a", flops=2e9)]])
def test_a_client_without_tasks_gets_assumed_ones_of_four_hours(parts):
    result = run(write(state(*parts)), 1.1)
    [figures] = result.summary["boinc"]["projects"].values()
    assert (figures["units_done"], result.summary["warnings"]) == (8 * 6, [])


def test_names_stay_text():
    names = [
        'x"]\n[agents.evil]\rclass = "os:system" # \x1b[2J &#10;a=1',
        "A.b",
        "a b",
        "&#x65E5;&#x672C;",
        "",
        "x" * 999,
    ]
    parts = [project(name) + tag("app_version", app_name=name, plan_class=name) for name in names]
    text = write(state(*parts))
    scenario = tomllib.loads(text)
    assert list(scenario) == ["format", "duration", "hosts", "boinc"]
    assert list(scenario["boinc"]["projects"])[1:] == ["a-b", "a-b-2", "project", "project-2", "x" * 40]
    assert text.replace("\n", "").isprintable()
    assert "# \u65e5\u672c" in text


def test_a_state_reads_the_same_however_it_was_saved():
    forms = [
        gzip.compress(FULL.encode("latin-1")),
        b"\xef\xbb\xbf<?xml version='1.0'?>\r\n<!-- mine -->" + FULL.replace("\n", "\r\n").encode(),
        tag("boinc_gui_rpc_reply", FULL),
        FULL.replace("\n", ""),
    ]
    assert {write(form, "state") for form in forms} == {write(FULL)}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FULL[:-200], "no whole <client_state>"),
        (FULL.replace("4000000000.0", "0"), "the host has no p_fpops"),
        (state(*[project("p")] * 201), "over 200 projects"),
        (state(*(f"<t{k}>" for k in range(101))), "never closed"),
        (state(project("p"), *(tag("app_version", plan_class=k) for k in range(101))), "100 plan classes"),
        ("<platform/>", "this file is a SimGrid platform, not a list of hosts"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_used_writes_nothing(text, words):
    with pytest.raises(gridloom.InputError, match=f"^client_state.xml: .*{words}"):
        write(text)
    assert not Path("new").exists()


def test_any_value_gives_a_scenario_or_an_input_error():
    rng, values, written = random.Random(1), list(re.finditer(r">([-\d.e+]+)<", FULL)), 0
    for value in values:
        junk = rng.choice(["0", "-1", "nan", "1e29", "1e-300", "", "x", "0.5"])
        try:
            written += bool(write(FULL[: value.start(1)] + junk + FULL[value.end(1) :]))
        except gridloom.InputError as error:
            assert error.file == "client_state.xml"  # noqa: PT017
    assert written > 0.9 * len(values)


def test_a_real_clients_state():
    text = write(data_file("boinc-state/client_state.xml").read_bytes())
    scenario = tomllib.loads(text)
    host, app = scenario["hosts"]["pc"], scenario["boinc"]["projects"]["world-community-grid"]["apps"]["mcm1"]
    assert (host["cores"], host["speed"], host["on_fraction"], host["upload"]) == (16, "4.245 Gf", 0.3754, "43.13 kBps")
    assert (app["estimate"], app["deadline"]) == ("31.96 Tflop", "6d")
    assert not re.search(r"boincclient|10\.10|0{8}|user_name|/var|http|MCM1_", text)
    # Its two tasks take 18,205 and 18,164 s, so each core ends four in a day.
    assert run(text, 1).summary["boinc"]["projects"]["world-community-grid"]["units_done"] == 16 * 4


def test_an_export_gives_a_scenario_on_its_active_hosts(monkeypatch):
    hosts = [tag("host", ncpus=k + 1, p_fpops=2e9, rpc_time=NOW - 20 * k * DAY, coprocs="[CUDA|x|1]") for k in range(3)]
    Path('a "b".gz').write_bytes(gzip.compress(tag("hosts", *hosts).encode()))
    [file], _ = write_scenario_from(Path('a "b".gz'), Path("deep/er"))
    result = gridloom.run(file, set=["duration=13h"])
    assert [row["cores"] for row in result.tables["hosts"]] == [1, 1, 2]
    assert (result.summary["boinc"]["projects"]["project"]["units_done"], result.summary["warnings"]) == (6, [])
    monkeypatch.setattr(from_file, "MOST_HOSTS", 1)
    assert tomllib.loads(write(tag("hosts", *hosts)))["hosts"]["volunteers"]["count"] == 1


def test_a_table_with_dates_starts_at_its_first():
    Path("hosts.csv").write_text("cores,joins\n2,2024-03-03\n4,2024-03-01\n")
    [file], _ = write_scenario_from(Path("hosts.csv"), Path())
    assert [row["on_s"] / DAY for row in gridloom.run(file).tables["hosts"]] == [7, 5, 7]


def test_a_tables_scenario_runs_long_enough_for_its_main_figures():
    Path("hosts.csv").write_text("cores,on_fraction\n8,95%\n4,30%\n2,60%\n")
    [file], _ = write_scenario_from(Path("hosts.csv"), Path())
    project = gridloom.run(file).summary["boinc"]["projects"]["project"]
    assert None not in (project["units_per_day"], project["cluster_equivalence"], project["waste"])
