"""Recognises a file's format by its content, so that a file in the wrong place is told what it is.

Tables are not among these kinds: they differ only in their columns, which their readers explain.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from gridloom.model.errors import InputError
from gridloom.readers.text import read_blocks, suffix

P = ParamSpec("P")
T = TypeVar("T")


class Kind(NamedTuple):
    name: str
    remedy: str
    use: str = ""
    """What gridloom reads it as. Empty if it does not read it."""


JOBS, NETWORK, HOSTS = "a workload", "a network", "a list of hosts"
CLIENT_STATE, SETTINGS = "a BOINC client's state", "a TOML file"

_AS_JOBS = "Name it as file in [workload]."
_AS_NETWORK = "Name it as file in [network]."
_AS_CSV = 'Save the table as "CSV UTF-8".'
_UNPACK = "Unpack it, and name the file in it. Only gzip is read as it is."
_NO_RUN_TIMES = "It gives no run times. Give a run of it in WfFormat or DAX, or a table of jobs with depends_on."
_FORMATS = "The manual's page on input files lists the formats that are read."
SACCT_COMMAND = "sacct -P --format=JobID,Submit,Elapsed,NCPUS,NNodes,ReqMem,State"

WFFORMAT = Kind("a workflow in WfFormat", _AS_JOBS, JOBS)
DAX = Kind("a Pegasus DAX workflow", _AS_JOBS, JOBS)
BATSIM = Kind("a Batsim workload", _AS_JOBS, JOBS)
SACCT = Kind("a listing of Slurm's sacct", _AS_JOBS, JOBS)
JOB_LOG = Kind("a job log", _AS_JOBS, JOBS)
PLATFORM = Kind("a SimGrid platform", _AS_NETWORK, NETWORK)
TOPOLOGY = Kind("a topology", _AS_NETWORK, NETWORK)
SCENARIO = Kind("a scenario", "Start it with: gridloom run FILE", SETTINGS)
FLEET = Kind("a fleet file", "Give it to a run with --fleet.", SETTINGS)

_SPREADSHEET = Kind("a spreadsheet", _AS_CSV)
_DOCUMENT = Kind("a document", "Save it as plain text.")
_CWL = Kind("a workflow in the Common Workflow Language (CWL)", _NO_RUN_TIMES)
_SIGNATURES = (
    (rb"PK\x03\x04.*(xl/(workbook|worksheets|_rels)|opendocument\.spreadsheet|Index/Tables)", _SPREADSHEET),
    (rb"PK\x03\x04.*(word/(document|_rels)|opendocument\.text)|\{\\rtf|%PDF-", _DOCUMENT),
    (rb"\xd0\xcf\x11\xe0", Kind("an Excel or Word file", _AS_CSV)),
    (rb"PK\x03\x04", Kind("a ZIP archive", _UNPACK)),
    (rb"BZh\d1AY", Kind("a bzip2 archive", _UNPACK)),
    (rb"\xfd7zXZ", Kind("an xz archive", _UNPACK)),
    (rb"\x28\xb5\x2f\xfd", Kind("a Zstandard archive", _UNPACK)),
    (rb"7z\xbc\xaf", Kind("a 7-Zip archive", _UNPACK)),
    (rb"\x1f\x8b", Kind("a gzip archive in another", "Unpack it once.")),
    (rb".{257}ustar[\0 ]", Kind("a tar archive", _UNPACK)),
    (rb"SQLite format 3\0", Kind("an SQLite database", _AS_CSV)),
    (rb"PAR1\x15", Kind("a Parquet table", _AS_CSV)),
    (
        rb"\x89HDF|\x93NUMPY|\x80[\x02-\x05][\x95c(\]}]|MATLAB 5",
        Kind("HDF5, NumPy, pickle or MATLAB data", _AS_CSV),
    ),
    (rb"\x89PNG|\xff\xd8\xff", Kind("a picture", _FORMATS)),
)
_XML_ROOTS = {
    "adag": DAX,
    "platform": PLATFORM,
    "graphml": TOPOLOGY,
    **dict.fromkeys(("hosts", "host"), Kind("a BOINC host export", "Name it as file in [hosts.NAME].", HOSTS)),
    **dict.fromkeys(
        ("hosts_deleted", "users", "teams"),
        Kind("a BOINC project's export", "Its hosts are in stats/host.gz, which goes in [hosts.NAME].", HOSTS),
    ),
    **dict.fromkeys(
        ("client_state", "boinc_gui_rpc_reply"),
        Kind(
            CLIENT_STATE,
            "It holds your account keys, so no run may copy it. Make a scenario with: gridloom init --from FILE",
            CLIENT_STATE,
        ),
    ),
    "html": Kind("a web page", "If it shows the file that you want, download the raw file."),
    "workbook": _SPREADSHEET,
}
_XML_ROOT = r"(?s)(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE(?:[^>\[]|\[.*?\])*+>)*+<(?:[\w.-]+:)?([\w.-]+)(?:[\s/>]|$)"
_JSON = r'\s*(\{\s*["}]|\[\s*(\{|\[\s*[-\d{\[]|-?\d[\d.eE+-]*\s*[,\]]|"[^"\n]*"\s*,))'
_JSON_KEYS = (
    (r"(?i)[\"']cwlVersion[\"']\s*:", _CWL),
    (r"(?is)\A(?>.*?[\"']workflow[\"']\s*:\s*\{).*?[\"'](specification|tasks|jobs|makespan\w*)[\"']\s*:", WFFORMAT),
    (r"(?i)[\"'](subtime|nb_res)[\"']\s*:|\"profiles\"\s*:\s*\{\s*\"[^\"]*\"\s*:\s*\{[^{}]*\"(delay|cpu)\"", BATSIM),
    (r'(?i)"slurm"\s*:\s*\{', Kind("Slurm's output in JSON", f"List the jobs with: {SACCT_COMMAND}")),
)
SACCT_HEADER = (
    r"(?im)^(?!.*(\b(work|tasks?|processors|run[ _]?time|sacct)\b|[=:]|--|\\$))"
    r"(?=.*\b(job[ _]?id(raw)?|alloc[ _]?cpus|ncpus)\b)"
    r"(?=.*\b(elapsed(raw)?|cputimeraw|exitcode|alloctres)\b|(?=.*\bjob[ _]?id).*\b(alloccpus|ncpus)\b).*"
)
_TEXTS = (
    # First, because its comments may say anything.
    (r"\A(\s*+[;#].*+)*+\s*+(-?[\d.]++[ \t]++){11}(\S++[ \t]++){6}\S", JOB_LOG),
    (r"\Aversion https://git-lfs", Kind("a Git LFS pointer", "Fetch the file itself with: git lfs pull")),
    (r"^\[hosts[.\]]", SCENARIO),
    (r"^\[machines[.\]]", FLEET),
    (r"^cwlVersion *:", _CWL),
    (r"^pegasus *: *['\"]?\d", Kind("a Pegasus 5 workflow in YAML", "Give it as DAX, or a run of it in WfFormat.")),
    (r"^general:\s+stop_time:", Kind("a Shadow configuration", "Its graph, in GML, can be the file in [network].")),
    (r"^[ \t]*(strict +)?(digraph|graph)( +\w+| +\".*\")?\s*\{", Kind("a graph in Graphviz's DOT", _FORMATS)),
    (r"^(workflow|task|process)( +\w+)? *\{", Kind("a workflow in WDL or Nextflow", _NO_RUN_TIMES)),
    (r"^rule \w+:$", Kind("a Snakemake workflow", _NO_RUN_TIMES)),
    (
        r"^JOB +\S+ +\S+\.(sub|submit|condor)\b|^PARENT .* CHILD ",
        Kind("an HTCondor DAGMan workflow", _NO_RUN_TIMES),
    ),
    (r"^#(SBATCH|PBS) +-", Kind("a batch script", "Give a log of the jobs that ran, or a table of jobs.")),
    (r"^\d\d/\d\d/\d{4} [\d:]{8};[A-Z];", Kind("a PBS accounting log", "Convert it to SWF or to a table of jobs.")),
    (
        r"^(from [\w.]+ import |import [\w.]+$)",
        Kind("a Python program", 'A scenario names a class in it, as in class = "mine.py:Name".', "code"),
    ),
    (r"\A#!", Kind("a script", _FORMATS)),
    (r'(?i)^[ \t"]*(Topology: *\( *\d+ Nodes|Nodes: *\( *\d+ *\))', TOPOLOGY),
    (r"<adag[\s>]", DAX),
    (r"<platform[\s>]", PLATFORM),
    (r"(?i:<graphml\b|\bgraph\s*\[)", TOPOLOGY),
    (SACCT_HEADER, SACCT),
    (
        r"\A\s*\d[_\d]*+[| ].*[| ](COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING|PENDING)\b",
        Kind("a listing of Slurm's sacct without its header", f"List the jobs with: {SACCT_COMMAND}"),
    ),
)
_YAML = Kind("YAML", _FORMATS)
_BLOCKS = 16
"""Of 64 kB each. Licences and descriptions may stand above what tells the format."""


def recognise(path: Path) -> Kind | None:
    """None for a table, and for any other text that has no mark of its format."""
    head = b"".join(islice(read_blocks(path, sys.maxsize), _BLOCKS))
    for signature, kind in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return kind
    text = re.sub("\r\n?", "\n", head.decode("utf-8-sig", "replace"))
    if root := re.match(_XML_ROOT, text):
        return _XML_ROOTS.get(root[1].lower(), Kind(f"XML with the root <{root[1]:.40}>", _FORMATS))
    if "{" in text:
        for pattern, kind in _JSON_KEYS:
            if re.search(pattern, text):
                return kind
    if re.match(_JSON, text):
        return Kind("JSON other than WfFormat or a Batsim workload", _FORMATS)
    top = text[:50_000]
    for pattern, kind in _TEXTS:
        if re.search(pattern, top, re.MULTILINE):
            return kind
    return _YAML if suffix(path) in (".yaml", ".yml") or re.match(r"(%YAML.*\n)?---\n[\w-]+:", top) else None


def misplaced(path: Path, kind: Kind, wanted: str) -> InputError:
    instead = f", not {wanted}" if kind.use else ", which gridloom does not read"
    return InputError(f"this file is {kind.name}{instead}", kind.remedy, path)


def reads(wanted: str) -> Callable[[Callable[Concatenate[Path, P], T]], Callable[Concatenate[Path, P], T]]:
    """Decorates a reader. If it fails on a file of another format, its error is replaced by one that names that."""

    def decorate(reader: Callable[Concatenate[Path, P], T]) -> Callable[Concatenate[Path, P], T]:
        @wraps(reader)
        def read(path: Path, /, *args: P.args, **options: P.kwargs) -> T:
            try:
                return reader(path, *args, **options)
            except InputError:
                kind = None
                with suppress(InputError):
                    kind = recognise(path)
                if kind and kind.use != wanted:
                    raise misplaced(path, kind, wanted) from None
                raise

        return read

    return decorate
