"""A scenario that is bound by its server's link, and the means to limit a link of a `Lan`."""

import subprocess

from outside import program

SCENARIO = """
duration = "200s"
[hosts.pad]
[hosts.server]
bandwidth = "10Mbps"
[hosts.volunteers]
count = 6
[boinc]
servers = "server"
clients = "volunteers"
buffer = 0
extra_buffer = 0
[boinc.projects.p]
task = "5s"
deadline = "40s"
input = "5MB"
"""
BUCKET = "burst 32kbit latency 400ms"


def limit(namespace, device, mbit):
    """Limits what leaves through a device."""
    bucket = f"tbf rate {mbit}mbit {BUCKET}".split()
    subprocess.run([program("tc"), "-n", namespace, "qdisc", "replace", "dev", device, "root", *bucket], check=True)
