"""Writes the scenario of each workload, with the files that a user would bring for it."""

from pathlib import Path
from typing import Any

import tomli_w
import workloads as w

AGENTS = Path(__file__).resolve().with_name("gridloom_peer.py")
BOINC_BASE = AGENTS.parents[1] / "gridloom/published/scenarios/boinc-base.toml"


def table(workload: str, hosts: int, horizon: float, folder: Path = Path()) -> dict[str, Any]:
    """w1t and w3 write their platforms into the folder."""
    scenario = {"w1": _w1, "w1t": _w1t, "w2": _w2, "w3": _w3, "crowd": _crowd}[workload](folder, hosts, horizon)
    scenario["agents"]["worker"] |= {"on": "workers", "params": {"horizon": horizon}}
    return scenario


def write(folder: Path, workload: str, hosts: int, horizon: float) -> Path:
    path = folder / f"{workload}.toml"
    path.write_text(tomli_w.dumps(table(workload, hosts, horizon, folder)))
    return path


def _agent(name: str, **keys: str) -> dict[str, str]:
    return {"class": f"{AGENTS}:{name}", **keys}


def _w1(folder: Path, hosts: int, horizon: float) -> dict[str, Any]:
    return {"hosts": {"workers": {"count": hosts}}, "agents": {"worker": _agent("Worker")}}


def _w1t(folder: Path, hosts: int, horizon: float) -> dict[str, Any]:
    with (folder / "w1t.xml").open("w") as file:
        file.write('<platform version="4.1"><zone id="grid" routing="None">\n')
        for host in range(hosts):
            steps = "".join(f"{time} {factor}\n" for time, factor in w.speed_steps(host, horizon))
            file.write(f'<host id="h{host}" speed="{w.SPEED:.0f}f"/>\n')
            file.write(f'<trace id="t{host}" periodicity="{horizon + 1e5}">\n{steps}</trace>\n')
            file.write(f'<trace_connect kind="SPEED" trace="t{host}" element="h{host}"/>\n')
        file.write("</zone></platform>\n")
    return _w1(folder, hosts, horizon) | {"hosts": {"workers": {"match": "*"}}, "network": {"file": "w1t.xml"}}


def _w2(folder: Path, hosts: int, horizon: float) -> dict[str, Any]:
    workers = {"count": hosts, "bandwidth": w.CLIENT_BANDWIDTH, "latency": w.CLIENT_LATENCY}
    return {
        "hosts": {"workers": workers, "hub": {"bandwidth": w.SERVER_BANDWIDTH, "latency": w.SERVER_LATENCY}},
        "agents": {"server": _agent("Server", on="hub"), "worker": _agent("Client")},
    }


def _w3(folder: Path, hosts: int, horizon: float) -> dict[str, Any]:
    groups = range(1, hosts // w.GROUP + 1)
    sites = "".join(f"node [ id {group} ]\n" for group in groups)
    link = f'LinkSpeedRaw {8 * w.TRUNK_BANDWIDTH} latency "0 s"'
    trunks = "".join(f"edge [ source 0 target {group} {link} ]\n" for group in groups)
    (folder / "w3.gml").write_text(f"graph [\nnode [ id 0 ]\n{sites}{trunks}]\n")
    # Hosts take the sites in turn and the bandwidths in blocks, so `Sender` renumbers them.
    bandwidths = [w.host_bandwidth(member) for member in range(w.GROUP)]
    return {
        "hosts": {"workers": {"count": hosts, "bandwidth": bandwidths}},
        "network": {"file": "w3.gml", "attach": {"workers": list(groups)}},
        "agents": {"worker": _agent("Sender")},
    }


def _crowd(folder: Path, hosts: int, horizon: float) -> dict[str, Any]:
    """Clients that all fetch a file within the horizon. The slowest are held back by their own links even at first."""
    even_share = 1e5
    workers = {"count": hosts, "bandwidth": {"lognormal": {"median": 3 * even_share, "sigma": 1}}}
    return {
        "hosts": {"workers": workers, "hub": {"bandwidth": even_share * hosts}},
        "agents": {"server": _agent("Server", on="hub"), "worker": _agent("Fetcher")},
    }
