"""The workloads on SimPy: simpy_peer.py {w1|w1t|w2} HOSTS HORIZON

SimPy has no CPU or link model. Each duration is worked out here and costs one timeout, the cheapest way to use it.
"""

import json
import sys
from collections.abc import Generator
from typing import Any

import simpy
import workloads as w

Process = Generator[Any, Any, None]

name, hosts, horizon = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
env = simpy.Environment()
requests = simpy.Store(env)
count, checksum = 0, 0.0


def worker(host: int) -> Process:
    global count, checksum
    u = w.draws(host)
    while env.now < horizon:
        yield env.timeout(next(u) * w.W1_FLOP / w.SPEED)
        count += 1
        checksum += env.now


def slowed_worker(host: int) -> Process:
    global count, checksum
    u, steps, k = w.draws(host), w.speed_steps(host, horizon), 0
    while env.now < horizon:
        time, flop = env.now, next(u) * w.W1_FLOP
        while (room := (steps[k + 1][0] - time) * steps[k][1] * w.SPEED) < flop:
            k += 1
            time, flop = steps[k][0], flop - room
        yield env.timeout(time + flop / (steps[k][1] * w.SPEED) - env.now)
        count += 1
        checksum += env.now


def send(inbox: simpy.Store, message: object, size: int) -> None:
    delay = w.CLIENT_LATENCY + w.SERVER_LATENCY + size / w.CLIENT_BANDWIDTH
    env.timeout(delay).callbacks.append(lambda _: inbox.put(message))


def server() -> Process:
    while True:
        send((yield requests.get()), "work", w.REPLY_BYTES)


def client(host: int) -> Process:
    global count, checksum
    u, inbox = w.draws(host), simpy.Store(env)
    while env.now < horizon:
        yield env.timeout(next(u) * w.W2_FLOP / w.SPEED)
        send(requests, inbox, w.REQUEST_BYTES)
        yield inbox.get()
        count += 1
        checksum += env.now


env.process(server())
for host in range(hosts):
    env.process({"w1": worker, "w1t": slowed_worker, "w2": client}[name](host))
env.run()
print(json.dumps({"count": count, "sum": checksum}))
