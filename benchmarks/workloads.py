"""What all peers compute. simgrid_peer.cpp mirrors these numbers.

w1   Every host, of 1 Gf, runs tasks of up to 8e12 flop back to back.
w1t  The same, while each host changes its speed once an hour, to between 1/8 and 8/8 of its peak.
w2   Every client computes up to 2e11 flop, sends 1 kB to one server and waits for a reply of 10 kB.
w3   Every host sends one file of 1 to 100 MB to a host of another group. A group's 50 hosts share a trunk.

A host starts new work only before the horizon. The checksum is the count and the sum of the times at which tasks, round
trips or files end, so equal checksums prove equal work.
"""

from collections.abc import Iterator

MODULUS = 2147483647
SPEED = 1e9
W1_FLOP, W2_FLOP = 8e12, 2e11
REQUEST_BYTES, REPLY_BYTES = 1000, 10000
CLIENT_BANDWIDTH, CLIENT_LATENCY, SERVER_BANDWIDTH, SERVER_LATENCY = 1e6, 0.02, 1.25e9, 0.001
GROUP, TRUNK_BANDWIDTH = 50, 5e7


def draws(host: int, stream: int = 0) -> Iterator[float]:
    """Uniform numbers from a generator simple enough to be the same in C++."""
    x = (host * 2654435761 + stream * 40503 * (host + 7) + 12345) % (MODULUS - 1) + 1
    while True:
        x = x * 48271 % MODULUS
        yield x / MODULUS


def speed_steps(host: int, horizon: float) -> list[tuple[int, float]]:
    """Times and factors, until a day past the horizon."""
    u, hours = draws(host, 1), int(horizon // 3600) + 25
    return [(k and k * 3600 + int(next(u) * 3000), (1 + int(next(u) * 8)) / 8) for k in range(hours)]


def host_bandwidth(host: int) -> float:
    return 1e6 * (1 + host % 10)


def flow(host: int, hosts: int, horizon: float) -> tuple[float, int, int]:
    """Its start, its target and its bytes."""
    u, next_group = draws(host), (host // GROUP + 1) * GROUP
    return next(u) * horizon, (next_group + int(next(u) * (hosts - GROUP))) % hosts, int(1e6 + next(u) * 99e6)
