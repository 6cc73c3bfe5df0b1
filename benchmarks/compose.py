"""Runs what `gridloom init --deploy compose` writes under real Docker and Compose, and replaces a container midway.

    sudo python benchmarks/compose.py [--compose PROGRAM]

It needs root, dockerd, docker, iptables, Prometheus and Compose. It starts a Docker daemon of its own in a network
namespace with no route out. So the images of Python and Prometheus are stand-ins, made of this machine's files, and
Grafana is not started. The exit status is 1 unless every task is settled.
"""

import argparse
import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
import urllib.request
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

CLOCK = "gridloom_model_time_seconds_total"
TASKS = 240
SCENARIO = f"""
duration = "1h"
hosts.gateway = {{ latency = "1ms" }}
hosts.workers = {{ count = 11, latency = "5ms" }}

[raap]
gateway = "gateway"
workers = "workers"
applications.a = {{ tasks = {TASKS}, bid = 60, task = "10s" }}
"""


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(map(str, words))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"line {condition.__code__.co_firstlineno} waited in vain")
        time.sleep(0.5)


def with_libraries(programs):
    listed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return {str(path): path for path in (*programs, *re.findall(r"(/\S+) \(0x", listed))}


def import_image(name, files, folders, *changes):
    """`files` are by their places in the image."""
    command = ["docker", "import", *(f"--change={change}" for change in changes), "-", name]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as docker,
        tarfile.open(fileobj=docker.stdin, mode="w|") as archive,
    ):
        for folder in folders:
            info = tarfile.TarInfo(folder)
            info.type, info.mode = tarfile.DIRTYPE, 0o1777
            archive.addfile(info)
        for place, file in files.items():
            info = tarfile.TarInfo(place.lstrip("/"))
            info.size, info.mode, info.mtime = os.path.getsize(file), 0o755, int(os.path.getmtime(file))
            with open(file, "rb") as opened:
                archive.addfile(info, opened)


def make_python_image(name):
    """This Python with gridloom's libraries, and without gridloom, which the Dockerfile must install."""
    python, stdlib = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    files = {
        str(file): file
        for file in stdlib.rglob("*")
        if file.is_file() and not {"site-packages", "test"} & set(file.parts) and ".opt-" not in file.name
    }
    needed, seen = [*map(Requirement, metadata.requires("gridloom"))], set()
    for need in needed:
        if need.name not in seen and (need.marker is None or need.marker.evaluate({"extra": ""})):
            seen.add(need.name)
            needed += map(Requirement, metadata.requires(need.name) or ())
            own = (file for file in metadata.files(need.name) if not {"..", "tests"} & set(file.parts))
            files |= {str(stdlib / "site-packages" / file): file.locate() for file in own if file.locate().is_file()}
    extensions = [file for file in files.values() if file.suffix == ".so"]
    files |= {place: file for place, file in with_libraries(extensions).items() if "site-packages" not in place}
    files |= with_libraries([python, "/bin/sh", "/bin/mkdir"]) | {str(python.with_name("python")): python}
    import_image(name, files, ["tmp"], f"ENV PATH={python.parent}:/bin")


def make_prometheus_image(name):
    program = shutil.which("prometheus")
    start = [program, "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
    import_image(name, with_libraries([program]), ["prometheus"], f"ENTRYPOINT {json.dumps(start)}", "USER 65534")


def query(expression):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:9090/api/v1/query?query={expression}", timeout=30) as answer:
        return [float(found["value"][1]) for found in json.load(answer)["data"]["result"]]


def experiment(compose):
    Path("scenario.toml").write_text(SCENARIO)
    run(sys.executable, "-m", "gridloom", "init", "--deploy", "compose")
    make_python_image(re.search(r"FROM (\S+)", Path("Dockerfile").read_text())[1])
    make_prometheus_image(re.search(r"image: (prom/\S+)", Path("compose.yaml").read_text())[1])
    run(*compose, "up", "--build", "--detach", "launcher", "node", "prometheus")
    launcher = run(*compose, "ps", "--all", "--quiet", "launcher")

    def is_running():
        return run("docker", "inspect", "--format={{.State.Running}}", launcher) == "true"

    wait_for(lambda: not is_running() or (any(Path().glob("runs/*")) and max(query(CLOCK), default=0) > 80))
    found = {"replaced_at_model_s": query(CLOCK), "nodes_up_in_prometheus": query("sum(gridloom_node_up)")}
    # The first machine to have joined has node 0, and so the gateway, whose store holds the applications.
    gateways = next(iter(json.loads(next(Path().glob("runs/*/summary.json")).read_text())["fleet"]["machines"]))
    run("docker", "rm", "--force", gateways)
    run(*compose, "up", "--detach", "--no-recreate", "node")
    status = subprocess.run([*compose, "wait", "launcher"], capture_output=True, timeout=900).returncode
    [folder] = Path("runs").iterdir()
    summary = json.loads((folder / "summary.json").read_text())
    secret = Path("compose/fleet.secret").read_bytes().strip()
    image = run("docker", "inspect", "--format={{.Image}}", launcher)
    return found | {
        "exit_status": status,
        "tasks": TASKS,
        "tasks_settled": summary["raap"]["tasks_settled"],
        "outages": summary["fleet"]["outages"],
        "machines_of_hosts": sorted({row["machine"] for row in csv.DictReader((folder / "hosts.csv").open())}),
        "secret_in_image": secret in subprocess.run(["docker", "save", image], capture_output=True, check=True).stdout,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--compose", default="docker compose", type=shlex.split, help="the command of Compose")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        os.execvp("unshare", ["unshare", "--net", "--mount", sys.executable, *sys.argv, "--inside"])
    run("ip", "link", "set", "lo", "up")
    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch, open(f"{scratch}/dockerd.log", "w") as log:
        host = f"unix://{scratch}/docker.sock"
        os.environ |= {"DOCKER_HOST": host, "DOCKER_CONFIG": f"{scratch}/client", "SPEEDUP": "5"}
        Path(scratch, "daemon.json").write_text("{}")
        places = {"data-root": "data", "exec-root": "exec", "pidfile": "pid", "config-file": "daemon.json"}
        command = ["dockerd", f"--host={host}", *(f"--{key}={scratch}/{name}" for key, name in places.items())]
        daemon = subprocess.Popen(command, stdout=log, stderr=log)
        Path(scratch, "demo").mkdir()
        os.chdir(Path(scratch, "demo"))
        try:
            wait_for(lambda: daemon.poll() is not None or "API listen" in Path(log.name).read_text())
            if daemon.poll() is not None:
                sys.exit(f"dockerd did not start:\n{Path(log.name).read_text()[-3000:]}")
            found = experiment(options.compose)
        finally:
            subprocess.run([*options.compose, "logs", "--tail=12", "launcher", "node"], stdout=sys.stderr)
            subprocess.run([*options.compose, "down", "--volumes"], capture_output=True)
            daemon.terminate()
            daemon.wait()
    print(json.dumps(found, indent=2))
    replaced = [outage["replaced_by"] for outage in found["outages"]]
    held = (found["exit_status"], found["tasks_settled"], found["secret_in_image"]) == (0, TASKS, False)
    sys.exit(not (held and any(replaced)))


if __name__ == "__main__":
    main()
