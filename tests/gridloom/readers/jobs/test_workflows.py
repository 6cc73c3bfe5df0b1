"""DAX and WfFormat."""

import gzip
import json
import re

import pytest
from outside import data_file

from gridloom import InputError
from gridloom.model.workload import Task
from gridloom.readers.describe import describe_file
from gridloom.readers.jobs.job_file import read_jobs

pytestmark = pytest.mark.quick

GRAPH = {"split": [], "left": ["split"], "right": ["split"]}
TASKS = [Task(2e9, 100, 30, name="split"), Task(40e9, 10, 5, 4, 2**30, "left"), Task(0.5e9, 120, name="right")]
DAX2 = """<?xml version="1.0"?>
<adag xmlns="http://pegasus.isi.edu/schema/DAX" version="2.1" name="w">
<job id="split" runtime="2"><uses file="in" link="input" size="100"/>
<uses file="a" link="output" size="10"/><uses file="b" link="output" size="20"/></job>
<job id="left" runtime="10" cores="4"><profile namespace="pegasus" key="memory">1024</profile>
<uses file="a" link="input" size="10"/><uses file="c" link="output" size="5"/></job>
<job id="right" runtime="0.5"><uses file="b" link="input" size="20"/><uses file="in" link="input" size="100"/></job>
<child ref="left"><parent ref="split"/></child>
<child ref="right"><parent ref="split"/><parent ref="split"/></child>
</adag>"""
DAX3 = """<d:adag xmlns:d="http://pegasus.isi.edu/schema/DAX" version="3.6">
<d:file name="in"><d:metadata key="size">100</d:metadata></d:file>
<d:executable name="wide"><d:profile namespace="pegasus" key="cores">4</d:profile></d:executable>
<d:job id="split"><d:profile namespace="pegasus" key="runtime">2</d:profile><d:uses name="in" link="input"/>
<d:uses name="a" link="output" size="30"/></d:job>
<d:job id="left" name="wide"><d:metadata key="time">10</d:metadata><d:argument>-i <d:file name="a"/></d:argument>
<d:profile namespace="condor" key="request_memory">1 GB</d:profile>
<d:uses name="a" link="input" size="5"/><d:uses name="c" link="inout" size="5"/></d:job>
<d:job ID="right" Runtime="0,5"><d:uses name="a" link="Input" size="20"/><d:uses name="in" link="input"/></d:job>
<d:child ref="left"><d:parent ref="split"/></d:child><d:child ref="right"><d:parent ref="split"/></d:child>
</d:adag>"""
SIZES = {"in": 100, "a": 10, "b": 20, "c": 5}
FILES = {"split": (["in"], ["a", "b"]), "left": (["a"], ["c"]), "right": (["b", "in"], [])}
RUNS = {"split": 2, "left": 10, "right": 0.5}


def wfformat_15(graph=GRAPH, **left):
    tasks = [
        {"name": "step", "id": name, "parents": parents, "inputFiles": FILES[name][0], "outputFiles": FILES[name][1]}
        for name, parents in graph.items()
    ]
    runs = [{"id": name, "runtimeInSeconds": run_s} for name, run_s in reversed(RUNS.items())]
    runs[1] |= {"coreCount": 3.5, "memoryInBytes": 2**30} | left
    files = [{"id": name, "sizeInBytes": size} for name, size in SIZES.items()]
    workflow = {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": runs}}
    return json.dumps({"schemaVersion": "1.5", "workflow": workflow}, indent=1)


def wfformat_14():
    """It gives the edges as children."""
    tasks = []
    for number, (name, run_s) in enumerate(RUNS.items()):
        uses = [(link, file) for link, own in zip(("input", "output"), FILES[name], strict=True) for file in own]
        files = [{"link": link, "name": file, "sizeInBytes": SIZES[file]} for link, file in uses]
        tasks.append({"name": name, "id": f"ID{number}", "type": "compute", "runtimeInSeconds": run_s, "files": files})
    tasks[0]["children"] = ["left", "ID2"]
    tasks[1] |= {"cores": 4, "memoryInBytes": 2**30}
    return json.dumps({"workflow": {"tasks": tasks}, "schemaVersion": "1.4"})


def test_a_dax_job_takes_the_profiles_of_its_own_version_and_edges_may_come_first(saved):
    program = '<executable name="a" version="{0}"><profile namespace="pegasus" key="runtime">{0}</profile></executable>'
    jobs = '<job id="x" name="a" version="2"/><job id="y" name="a" version="3"/>'
    text = f'<adag>{program.format(2)}{program.format(3)}<child ref="y"><parent ref="x"/></child>{jobs}</adag>'
    assert read_jobs(saved(text)).facts["critical_path_s"] == 5


def graph_of(log):
    (job,) = log.records
    return [job.task(k) for k in range(job.count)], [list(own) for own in job.parents]


@pytest.mark.parametrize(
    "content",
    [
        DAX2,
        DAX3,
        gzip.compress(DAX2.encode()),
        f"\n<!-- {'A licence. ' * 999} -->" + DAX3,
        wfformat_14(),
        wfformat_15(),
        gzip.compress(("\ufeff" + wfformat_15().replace("\n", "\r\n")).encode()),
        wfformat_15(runtimeInSeconds="10").replace("inputFiles", "input_files").replace("workflow", "Workflow"),
    ],
    ids=range(8),
)
def test_each_format_gives_the_same_workflow(saved, content):
    log = read_jobs(saved(content))
    assert (graph_of(log), log.warnings) == ((TASKS, [[], [0], [0]]), [])
    kind, facts, _ = describe_file(saved(content))
    assert (kind.split()[1], facts["work_s"], facts["critical_path_s"]) == ("workflow", 42.5, 12)
    assert graph_of(read_jobs(saved(content), 3e9))[0][1].flop == 120e9


@pytest.mark.parametrize(
    ("name", "tasks", "edges", "work_s", "critical_path_s"),
    [
        ("montage_100.dax.xml", 100, 233, 1079.34, 70.72),
        ("epigenomics_100.dax.xml", 100, 122, 403_400.2, 29_873.25),
        ("1000genome.wfformat.json", 52, 76, 2771.295, 204.686),
    ],
)
def test_the_real_workflows(name, tasks, edges, work_s, critical_path_s):
    facts = describe_file(data_file(f"workflows/{name}"))[1]
    found = [facts[key] for key in ("tasks", "edges", "work_s", "critical_path_s")]
    assert found == pytest.approx([tasks, edges, work_s, critical_path_s], rel=1e-9)


BAD = [
    (DAX2.replace('"left"><parent ref="split"', '"left"><parent ref="spilt"'), "line 8: the parent 'spilt' .*'split'"),
    (DAX2.replace('child ref="left"', 'child ref="x"'), "line 8: the child 'x' is no job's id"),
    (DAX2.replace("</adag>", '<child ref="split"><parent ref="left"/></child></adag>'), "line 3: .*cycle: .*'left'"),
    (DAX2.replace("</adag>", '<job id="left" runtime="1"/></adag>'), "line 10: .*defined twice, first at line 5"),
    (DAX2.replace(' runtime="10"', ""), "line 5: task 'left' has no run time"),
    (DAX2.replace('"0.5"', '"1,500"'), "line 7: runtime: .*could mark thousands"),
    (DAX2.replace('link="output" size="5"', 'link="out"'), "line 6: the link 'out' is not known"),
    (DAX2.replace("</adag>", '<dax id="sub" file="sub.dax"/></adag>'), "line 10: <dax> runs a workflow from another"),
    (DAX2[:-20], "the XML is malformed"),
    ("<adag/>", "has no tasks"),
    (wfformat_15(GRAPH | {"right": ["x"]}), r"workflow.specification.tasks\[2\]: task 'right' depends on 'x'"),
    (wfformat_15(GRAPH | {"split": ["right"]}), r"tasks\[0\]: the dependencies form a cycle"),
    (wfformat_15(id="x"), r"execution.tasks\[1\]: the specification has no task 'x'"),
    (wfformat_15(runtimeInSeconds="long"), r"execution.tasks\[1\].runtimeInSeconds: expected 'float"),
    (wfformat_15(runtimeInSeconds="nan"), "cannot have a run time of nan"),
    (wfformat_15(runtimeInSeconds=float("nan")), r"line \d\d: the JSON is malformed.*Write a number"),
    (wfformat_15().replace('"execution"', '"x"'), "task 'split' has no run time"),
    (wfformat_15().replace('"1.5"', '"1.3"'), "WfFormat 1.3 is not read"),
    (wfformat_15().replace('"in"\n', '"in",\n', 1), r"line 1[12]: the JSON is malformed.*Remove the comma"),
    (wfformat_15()[:300], "cut short"),
    (wfformat_14().replace('"ID2"]', '"x"]'), r"workflow.tasks\[0\]: task 'split' has the child 'x'"),
]


@pytest.mark.parametrize(("text", "complaint"), BAD, ids=range(len(BAD)))
def test_a_bad_workflow_is_refused_with_its_place(saved, text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_jobs(saved(text))


NAMED = [
    (DAX2.replace('"0.5"', '"-0.5"'), "line 7: a negative run time is taken as 0: right"),
    (DAX2.replace(' size="5"', ""), "a file without a size is taken as empty: c"),
    (DAX2.replace('key="memory"', 'key="gpus"'), "line 5: the profile pegasus.gpus is not modelled: left"),
    (DAX2.replace('<uses file="c"', '<use file="c"'), "line 6: DAX has no such element here: <use>"),
    (wfformat_15(priority=5), "priorities are not read: 0 to 5"),
    (wfformat_15(avgCPU=20), "avgCPU is not read.*: left"),
    (wfformat_15(machines=["a", "b"]), "ran on several machines: left"),
]


@pytest.mark.parametrize(("text", "warning"), NAMED, ids=range(len(NAMED)))
def test_what_is_not_modelled_is_named(saved, text, warning):
    (found,) = read_jobs(saved(text)).warnings
    assert re.search(warning, found)


def test_a_task_waits_for_the_writer_of_its_input_unless_that_forms_a_cycle(saved):
    log = read_jobs(saved(wfformat_15(GRAPH | {"right": []})))
    assert graph_of(log)[1] == [[], [0], [0]]
    assert "right from split. It waits" in log.warnings[0]
    log = read_jobs(saved(DAX2.replace('file="c"', 'file="in"')))
    assert graph_of(log)[1] == [[], [0], [0, 1]]
    assert "split from left. It does not wait" in log.warnings[0]


def test_a_workflow_above_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr("gridloom.readers.jobs.workflow.MAX_BAG_TASKS", 2)
    for text in (DAX2, wfformat_15()):
        with pytest.raises(InputError, match="over 2 tasks"):
            read_jobs(saved(text))
