"""A file of another format is told what it is, wherever it is named."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

from gridloom.cli.inspection import inspect_file
from gridloom.model.errors import InputError
from gridloom.readers.describe import describe_file
from gridloom.readers.hosts.availability import read_trace
from gridloom.readers.hosts.host_table import read_hosts
from gridloom.readers.hosts.speeds import read_speeds
from gridloom.readers.jobs.applications import read_applications
from gridloom.readers.jobs.job_file import read_jobs
from gridloom.readers.simgrid.profiles import read_profile
from gridloom.runs.live.fleet_file import read_fleet
from gridloom.scenario.document import open_document
from gridloom.scenario.network import read_network_file

pytestmark = pytest.mark.quick

READERS = [read_jobs, read_network_file, read_hosts, read_trace, read_speeds, read_profile, read_applications]
READERS += [open_document, read_fleet]


def zipped(*names):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "1")
    return data.getvalue()


def tarred():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("jobs.swf"))
    return data.getvalue()


FOREIGN = [
    (zipped("[Content_Types].xml", "xl/workbook.xml"), "a spreadsheet"),
    (zipped("jobs.swf"), "a ZIP archive"),
    (tarred(), "a tar archive"),
    (bz2.compress(b"1 2"), "a bzip2 archive"),
    (lzma.compress(b"1 2"), "an xz archive"),
    ('{"speeds": [1.5, 2.5]}', "JSON other than"),
    (gzip.compress(b"[\n 1.5,\n 2.5\n]"), "JSON other than"),
    ('<?xml version="1.0"?>\n<!-- ' + "licence " * 999 + "-->\n<sitecatalog/>", "XML with the root <sitecatalog>"),
    ("<!DOCTYPE html>\n<html><body>404</body></html>", "a web page"),
    ("#!/usr/bin/env cwl-runner\r\ncwlVersion: v1.2\r\nclass: Workflow\r\n", r"a workflow .*\(CWL\)"),
    ('{"class": "Workflow", "cwlVersion": "v1.2"}', r"a workflow .*\(CWL\)"),
    ("pegasus: '5.0'\nname: diamond\njobs:\n- type: job\n", "a Pegasus 5 workflow"),
    ("digraph G {\n graph [rankdir=LR]\n a -> b\n}", "a graph in Graphviz's DOT"),
    ("version 1.0\nworkflow hello {\n call a\n}", "a workflow in WDL"),
    ("JOB A a.sub\nJOB B b.sub\nPARENT A CHILD B\n", "an HTCondor DAGMan workflow"),
    ("#!/bin/bash\n#SBATCH --time=10\nsrun a\n", "a batch script"),
    ("version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 5\n", "a Git LFS pointer"),
    ("7|2024-03-01T10:00:00|00:10:00|4|COMPLETED\n", "a listing of Slurm's sacct without its header"),
]
OURS = [
    ('<adag><job id="a" runtime="1"/></adag>', "a Pegasus DAX workflow", read_jobs),
    ('{"nb_res": 4, "jobs": [], "profiles": {}}', "a Batsim workload", read_jobs),
    ("; a log\n1 0 0 60 4" + " -1" * 13, "a job log", read_jobs),
    ("JobID|Elapsed|NCPUS\n1|00:10:00|4\n", "a listing of Slurm's sacct", read_jobs),
    ('<platform version="4.1"/>', "a SimGrid platform", read_network_file),
    ("graph [\n node [ id 0 ]\n]", "a topology", read_network_file),
    ("<hosts></hosts>", "a BOINC host export", read_hosts),
]


@pytest.mark.parametrize(("content", "kind"), FOREIGN, ids=range(len(FOREIGN)))
def test_a_format_that_is_not_read_is_named(saved, content, kind):
    for read in [describe_file, *READERS]:
        with pytest.raises(InputError, match=f"input.txt: this file is {kind}.*which gridloom does not read"):
            read(saved(content))


@pytest.mark.parametrize(("content", "kind", "own"), OURS, ids=range(len(OURS)))
def test_a_file_in_the_wrong_place_is_told_the_right_one(saved, content, kind, own):
    for read in set(READERS) - {own}:
        with pytest.raises(InputError, match=f"this file is {kind}, not .*Name it as file in"):
            read(saved(content))


@pytest.mark.parametrize("text", ['duration: "1h"', "#!/bin/gridloom\n[hosts.a]\ncount: 4", "[[faults]]\nat: 4"])
def test_a_typo_in_a_scenario_is_not_taken_for_another_format(saved, text):
    with pytest.raises(InputError, match="Put = between"):
        open_document(saved(text))


def test_inspect_knows_a_scenario_and_a_fleet_file_by_content(saved):
    scenario = saved('[hosts.a]\ncount = 3\n[agents.a]\nclass = "gridloom:Agent"\non = "a"')
    assert inspect_file(str(scenario), [], None, "1MB")[0]["hosts"] == 3
    with pytest.raises(InputError, match=r"this file is a fleet file.*--fleet"):
        inspect_file(str(saved('[machines.a]\naddress = "a"', "fleet.toml")), [], None, "1MB")
