"""What all peers compute. simgrid_peer.cpp mirrors these numbers.

w1  Every host, of 1 Gf, runs tasks of up to 8e12 flop back to back.
w2  Every client computes up to 2e11 flop, sends 1 kB to one server and waits for a reply of 10 kB.

A host starts new work only before the horizon. The checksum is the count and the sum of the times at which tasks (w1)
or round trips (w2) end, so equal checksums prove equal work.
"""

from collections.abc import Iterator

MODULUS = 2147483647
SPEED = 1e9
W1_FLOP, W2_FLOP = 8e12, 2e11
REQUEST_BYTES, REPLY_BYTES = 1000, 10000
CLIENT_BANDWIDTH, CLIENT_LATENCY, SERVER_LATENCY = 1e6, 0.02, 0.001
HORIZONS = {"w1": 604800, "w2": 3600}


def draws(host: int) -> Iterator[float]:
    """Uniform numbers from a generator simple enough to be the same in C++."""
    x = (host * 2654435761 + 12345) % (MODULUS - 1) + 1
    while True:
        x = x * 48271 % MODULUS
        yield x / MODULUS
