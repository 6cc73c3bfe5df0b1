"""Flow end times from SimGrid, for a Python that has its binding. Reads JSON and prints a JSON list.

The input is {"links": [[bytes_per_s, shared], ...], "flows": [[start_s, bytes, [link, ...]], ...]}. A start may also be
[n], the end of flow n. SimGrid gives plain max-min sharing only with these options, and on links without latency.
"""

import json
import sys
import tempfile

import simgrid

OPTIONS = ["network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0"]


def platform(links, flows):
    """Each flow has a source host of its own, whose route to the sink is the flow's."""
    rows = ['<host id="sink" speed="1Gf"/>', *(f'<host id="s{index}" speed="1Gf"/>' for index in range(len(flows)))]
    for index, (bandwidth, shared) in enumerate(links):
        policy = "SHARED" if shared else "FATPIPE"
        rows.append(f'<link id="l{index}" bandwidth="{bandwidth!r}Bps" latency="0s" sharing_policy="{policy}"/>')
    for index, (_, _, route) in enumerate(flows):
        hops = "".join(f'<link_ctn id="l{link}"/>' for link in route)
        rows.append(f'<route src="s{index}" dst="sink" symmetrical="NO">{hops}</route>')
    return (
        '<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
        f'<platform version="4.1"><zone id="case" routing="Full">{"".join(rows)}</zone></platform>'
    )


def main():
    case = json.load(sys.stdin)
    flows = case["flows"]
    engine = simgrid.Engine(["oracle", "--log=root.thres:error", *(f"--cfg={option}" for option in OPTIONS)])
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        file.write(platform(case["links"], flows))
        file.flush()
        engine.load_platform(file.name)
    ends = [None] * len(flows)
    actors = []

    def transfer(index):
        start, size, _ = flows[index]
        if isinstance(start, list):
            actors[start[0]].join()
        else:
            simgrid.this_actor.sleep_until(start)
        simgrid.Comm.sendto(simgrid.this_actor.get_host(), simgrid.Host.by_name("sink"), size)
        ends[index] = simgrid.Engine.clock

    for index in range(len(flows)):
        actors.append(simgrid.Actor.create("flow", simgrid.Host.by_name(f"s{index}"), transfer, index))
    engine.run()
    print(json.dumps(ends))


if __name__ == "__main__":
    main()
