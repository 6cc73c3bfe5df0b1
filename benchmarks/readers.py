"""Reads each kind of input file at a usual size and at ten times that, and fails if time or memory grows much faster.

Ten readings of the small file and one of the large are timed in turn, twice, and the lesser CPU times count. Memory is
the peak that tracemalloc sees during another reading.
"""

import argparse
import gzip
import json
import random
import resource
import sys
import tempfile
import time
import tracemalloc
from datetime import datetime, timedelta
from pathlib import Path

from gridloom.readers.boinc.client_state import read_client_state
from gridloom.readers.graphs.graph import read_graph
from gridloom.readers.hosts.availability import read_trace
from gridloom.readers.hosts.host_table import read_host_table, read_hosts
from gridloom.readers.hosts.speeds import read_speeds
from gridloom.readers.jobs.applications import read_applications
from gridloom.readers.jobs.job_file import read_jobs
from gridloom.readers.simgrid.platform import read_platform
from gridloom.readers.simgrid.profiles import read_profile
from gridloom.runs.live.fleet_file import read_fleet
from gridloom.scenario.build import built
from gridloom.scenario.document import open_document

MOST_GROWTH = 15


def platform(size, draw):
    yield '<platform version="4.1"><zone id="z" routing="Floyd">'
    for k in range(size):
        yield f'<host id="h{k}" speed="{draw(1, 999)}Mf"/>'
        yield f'<link id="l{k}" bandwidth="{draw(1, 999)}MBps" latency="1ms"/>'
    for k in range(1, size):
        yield f'<route src="h{draw(0, k - 1)}" dst="h{k}"><link_ctn id="l{k}"/></route>'
    yield "</zone></platform>"


def gml(size, draw):
    yield "graph ["
    yield from (f'node [ id {k} label "{k}" Latitude {draw(0, 80)} Longitude {draw(0, 99)} ]' for k in range(size))
    yield from (f"edge [ source {draw(0, k - 1)} target {k} LinkSpeedRaw 1e9 ]" for k in range(1, size))
    yield "]"


def graphml(size, draw):
    yield '<graphml><key id="latency" for="edge"/><graph>'
    yield from (f'<node id="{k}"/>' for k in range(size))
    for k in range(1, size):
        yield f'<edge source="{draw(0, k - 1)}" target="{k}"><data key="latency">{draw(1, 99)} ms</data></edge>'
    yield "</graph></graphml>"


def brite(size, draw):
    yield f"Topology: ( {size} Nodes, {size - 1} Edges )\nNodes: ( {size} )"
    yield from (f"{k} {draw(0, 999)} {draw(0, 999)} 2 2 -1 RT_NODE" for k in range(size))
    yield f"Edges: ( {size - 1} )"
    yield from (f"{k} {draw(0, k - 1)} {k} 9.0 {draw(1, 99)}.5 10.0 -1 -1 E_RT U" for k in range(1, size))


def profile(size, draw):
    return (f"{60 * k} {draw(1, 99) / 100}" for k in range(size))


def events(size, draw):
    return (f"{k} 0 {k // 50} 1 pc {k % 2} {1000 * k} {1000 * k + draw(1, 999)} NULL" for k in range(size))


def intervals(size, draw):
    yield "host,start,end"
    for k in range(size):
        start = datetime(2024, 1, 1) + timedelta(days=k % 50, seconds=draw(0, 40_000))
        yield f"pc{k // 50},{start},{start + timedelta(seconds=draw(1, 40_000))}"


def hosts(size, draw):
    yield "name,speed,cores,memory (MB),on_fraction"
    yield from (f"pc{k},{draw(10**8, 10**10)},{draw(1, 64)},{draw(512, 99999)},{draw(1, 99)}%" for k in range(size))


def export(size, draw):
    """With all the tags that BOINC writes, and one host in fifty unusable."""
    yield '<?xml version="1.0" encoding="iso-8859-1"?>\n<hosts>'
    unread = "total_credit expavg_credit expavg_time p_iops p_membw m_cache m_swap d_total avg_turnaround timezone"
    rest = "".join(f"  <{tag}>1234567.000000</{tag}>\n" for tag in unread.split())
    rest += "  <p_vendor>GenuineIntel</p_vendor>\n  <p_model>Intel(R) Core(TM) i7 & <co> [Family 6]</p_model>\n"
    rest += f"  <os_name>Linux</os_name>\n  <os_version>6.1</os_version>\n  <host_cpid>{'0' * 32}</host_cpid>\n"
    for k in range(1, size + 1):
        values = {"id": k, "userid": draw(1, size), "create_time": 10**9, "rpc_time": draw(10**9, 17 * 10**8)}
        values |= {"ncpus": draw(1, 64), "p_fpops": draw(10**8, 10**10) * (k % 50 > 0)}
        values |= {tag: f"{draw(10**6, 10**10):f}" for tag in ("m_nbytes", "d_free", "n_bwup", "n_bwdown")}
        if k % 3 == 0:
            values["coprocs"] = f"[CUDA|GeForce GTX {draw(100, 999)}|{draw(1, 2)}|8192MB|45638|102]"
        yield "<host>\n" + "".join(f"  <{tag}>{value}</{tag}>\n" for tag, value in values.items()) + rest + "</host>"
    yield "</hosts>"


def boinc_table(size, draw):
    yield "id,userid,p_fpops,p_ncpus,m_nbytes,on_frac,rpc_time"
    for k in range(size):
        yield f"{k},{k // 2},{draw(10**8, 10**10)},{draw(1, 64)},{draw(10**9, 10**11)},0.{draw(1, 99)},{10**9 + k}"


def client_state(size, draw):
    yield "<client_state><host_info><p_ncpus>8</p_ncpus><p_fpops>3e9</p_fpops></host_info><project></project>"
    for k in range(size):
        yield f"<workunit><name>u{k}</name><rsc_fpops_est>{draw(1, 99)}e12</rsc_fpops_est></workunit>"
        yield f"<result><wu_name>u{k}</wu_name><state>5</state><final_elapsed_time>99</final_elapsed_time></result>"
    yield "</client_state>"


def speeds(size, draw):
    return (f"{draw(100, 9999) / 100}" for _ in range(size))


def log(size, draw):
    return (f"{k} {60 * k} -1 {draw(1, 9999)} {draw(1, 64)}{' -1' * 13}" for k in range(size))


def jobs(size, draw):
    yield "arrival (s),tasks,work (s)"
    yield from (f"{60 * k},{draw(1, 64)},{draw(1, 9999)}" for k in range(size))


def dependent_jobs(size, draw):
    yield "id,work (s),threads,depends_on"
    yield from (f"j{k},{draw(1, 9999)},{draw(1, 8)},{' '.join(parents_of(k, draw, 'j'))}" for k in range(size))


def parents_of(task, draw, prefix="t"):
    return sorted({f"{prefix}{draw(max(0, task - 100), task - 1)}" for _ in range(3)}) if task else []


def dax(size, draw):
    parents = [parents_of(k, draw) for k in range(size)]
    yield '<adag version="2.1">'
    for k in range(size):
        yield f'<job id="t{k}" name="step" runtime="{draw(1, 999)}"><uses file="t{k}.out" link="output" size="99"/>'
        yield "".join(f'<uses file="{parent}.out" link="input" size="99"/>' for parent in parents[k]) + "</job>"
    for k in range(1, size):
        yield f'<child ref="t{k}">' + "".join(f'<parent ref="{parent}"/>' for parent in parents[k]) + "</child>"
    yield "</adag>"


def wfformat(size, draw):
    tasks = [{"name": "step", "id": f"t{k}", "parents": parents_of(k, draw), "children": []} for k in range(size)]
    for task in tasks:
        task |= {"inputFiles": [f"{parent}.out" for parent in task["parents"]], "outputFiles": [f"{task['id']}.out"]}
        for parent in task["parents"]:
            tasks[int(parent[1:])]["children"].append(task["id"])
    files = [{"id": f"t{k}.out", "sizeInBytes": draw(1, 10**9)} for k in range(size)]
    runs = [{"id": f"t{k}", "runtimeInSeconds": draw(1, 999), "command": {"program": "step"}} for k in range(size)]
    workflow = {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": runs}}
    yield json.dumps({"schemaVersion": "1.5", "workflow": workflow})


def batsim(size, draw):
    listed = [{"id": k, "subtime": k, "res": draw(1, 64), "profile": str(k), "walltime": 9999} for k in range(size)]
    profiles = {k: {"type": "delay", "delay": draw(1, 9999)} for k in range(size)}
    yield json.dumps({"nb_res": 64, "jobs": listed, "profiles": profiles})


def sacct(size, draw):
    yield "JobID|Submit|Elapsed|NCPUS|ReqMem|MaxRSS|State"
    for k in range(size):
        common = f"{datetime(2024, 1, 1) + timedelta(minutes=k):%FT%T}|0{draw(0, 9)}:{draw(10, 59)}:00|{draw(1, 64)}"
        yield f"{k}|{common}|4G||COMPLETED\n{k}.batch|{common}||{draw(1, 10**6)}K|COMPLETED"


def applications(size, draw):
    return (f"{draw(1, 99)} {draw(1, 20)}" for _ in range(size))


def scenario(size, draw):
    yield f'agents.a = {{ class = "gridloom:Agent", on = {[f"g{k}" for k in range(size)]} }}'
    for k in range(size):
        yield f'[hosts.g{k}]\ncount = 10\nspeed = "{draw(1, 9)}Gf"\n[[faults]]\ncrash = "g{k}-*"\nat = {k}'


def fleet(size, draw):
    return (f'[machines.m{k}]\naddress = "pc{k}"\nnodes = {draw(1, 8)}' for k in range(size))


def read_scenario(path):
    with built(open_document(path)) as loaded:
        return loaded.plan


KINDS = {
    "SimGrid platform": (platform, read_platform, 2000, "hosts and routes"),
    "GML": (gml, read_graph, 1000, "nodes"),
    "GraphML": (graphml, read_graph, 1000, "nodes"),
    "BRITE": (brite, read_graph, 1000, "nodes"),
    "Profile": (profile, read_profile, 10_000, "points"),
    "Failure trace, gzipped": (events, read_trace, 50_000, "rows"),
    "Table of intervals": (intervals, read_trace, 10_000, "rows with dates"),
    "Host table": (hosts, read_host_table, 10_000, "hosts"),
    "Host table with BOINC's names": (boinc_table, read_hosts, 5000, "hosts"),
    "Host export, gzipped": (export, read_hosts, 5000, "hosts"),
    "Client state": (client_state, read_client_state, 500, "tasks"),
    "Speed list": (speeds, read_speeds, 10_000, "speeds"),
    "Job log, gzipped": (log, read_jobs, 20_000, "jobs"),
    "Job table": (jobs, read_jobs, 10_000, "jobs"),
    "Job table with dependencies": (dependent_jobs, read_jobs, 10_000, "jobs"),
    "DAX workflow": (dax, read_jobs, 10_000, "tasks"),
    "WfFormat workflow": (wfformat, read_jobs, 10_000, "tasks"),
    "Batsim workload": (batsim, read_jobs, 10_000, "jobs"),
    "sacct listing": (sacct, read_jobs, 10_000, "jobs, each with a step"),
    "Application list": (applications, read_applications, 1000, "applications"),
    "Scenario, with its plan": (scenario, read_scenario, 200, "groups and faults"),
    "Fleet file": (fleet, read_fleet, 25, "machines"),
}


def written(kind, size, folder):
    data = "\n".join(KINDS[kind][0](size, random.Random(1).randint)).encode()
    path = Path(folder, str(size))
    path.write_bytes(gzip.compress(data, 1) if "gzipped" in kind else data)
    return path


def cpu_s(read, path, readings):
    began = time.process_time()
    for _ in range(readings):
        read(path)
    return (time.process_time() - began) / readings


def peak_mb(read, path):
    tracemalloc.start()
    read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure_export(hosts):
    """The memory is that of the whole process, since tracing would take many minutes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "host.gz")
        with gzip.open(path, "wt", compresslevel=1) as file:
            size = sum(file.write(f"{text}\n") for text in export(hosts, random.Random(1).randint))
        seconds = cpu_s(read_hosts, path, 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"{hosts:,} hosts in {size / 1e6:,.0f} MB of XML: {seconds:.0f} CPU s, {peak / 1e6:.0f} MB at the peak")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of a kind's name")
    parser.add_argument("--export", type=int, metavar="HOSTS", help="only read one host export of this size")
    arguments = parser.parse_args()
    if arguments.export:
        measure_export(arguments.export)
        return
    only = arguments.only.lower()
    print("| File | Usual size | Ten times that: CPU s | Growth | Peak MB | Growth |\n|---|---|---|---|---|---|")
    steep = []
    with tempfile.TemporaryDirectory() as folder:
        for kind, (_, read, size, things) in KINDS.items():
            if only not in kind.lower():
                continue
            small, large = written(kind, size, folder), written(kind, 10 * size, folder)
            rounds = [(cpu_s(read, small, 10), cpu_s(read, large, 1)) for _ in range(2)]
            small_s, large_s = map(min, zip(*rounds, strict=True))
            small_mb, large_mb = peak_mb(read, small), peak_mb(read, large)
            figures = f"{large_s:.2f} | {large_s / small_s:.1f} | {large_mb:.1f} | {large_mb / small_mb:.1f}"
            print(f"| {kind} | {size:,} {things} | {figures} |", flush=True)
            steep += [kind] * (max(large_s / small_s, large_mb / small_mb) > MOST_GROWTH)
    if steep:
        sys.exit(f"these grow more than {MOST_GROWTH} times: {', '.join(steep)}")


if __name__ == "__main__":
    main()
