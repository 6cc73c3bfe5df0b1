"""Run by a Python that has SimGrid. Reads a platform's path and questions as JSON, and prints SimGrid's answers."""

import json
import os
import sys

import simgrid

PLAIN_MAX_MIN = ["network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"]

asked = json.load(sys.stdin)
engine = simgrid.Engine(["ask", "--log=root.thres:critical", *(f"--cfg={option}" for option in PLAIN_MAX_MIN)])
engine.load_platform(asked["platform"])
hosts = {host.name: host for host in engine.all_hosts}
answers = {
    "hosts": {name: [host.speed, host.core_count] for name, host in hosts.items()},
    "links": len(engine.all_links),
    "routes": [],
    "factors": [],
    "arrivals": [],
}


def watch():
    for source, target in asked["pairs"]:
        try:
            links, latency = hosts[source].route_to(hosts[target])
        except ValueError:
            links, latency = [], None
        answers["routes"].append([[[link.name, link.bandwidth] for link in links], latency])
    for name, time in asked["times"]:
        simgrid.this_actor.sleep_until(time)
        answers["factors"].append(hosts[name].available_speed)
    for time, source, target, size in asked["transfers"]:
        simgrid.this_actor.sleep_until(time)
        try:
            simgrid.Comm.sendto(hosts[source], hosts[target], size)
            answers["arrivals"].append(simgrid.Engine.clock)
        except simgrid.NetworkFailureException:
            answers["arrivals"].append(None)
    print(json.dumps(answers), flush=True)
    os._exit(0)


simgrid.Actor.create("watch", hosts[asked["watcher"]], watch)
engine.run()
