"""Buddies, routes and broadcasts on the incomplete hypercube."""

import json
from collections import Counter

import pytest
from markets import market

import gridloom
from gridloom.coordinator.group.hypercube import buddies, children, dimension, next_hop, watchers


def path(source, target):
    hops = [source]
    while hops[-1] != target and len(hops) < 20:
        hops.append(next_hop(hops[-1], target))
    return hops


def test_six_groups_by_hand():
    assert [buddies(k, 6) for k in range(6)] == [(1, 2, 4), (0, 3, 5), (3, 0, 1), (2, 1, 0), (5, 0, 1), (4, 1, 0)]
    assert watchers(1, 6) == (0, 2, 3, 4, 5)
    assert path(5, 2) == [5, 1, 0, 2]
    assert {k: children(k, 5, 6) for k in range(6) if children(k, 5, 6)} == {5: [4, 1], 1: [0, 3], 0: [2]}


@pytest.mark.parametrize("size", range(1, 131))
def test_buddies_routes_and_broadcasts(size):
    groups, bits = range(size), dimension(size)
    assert 2 ** (bits - 1) < size <= 2**bits
    lists = [buddies(own, size) for own in groups]
    for own, chosen in enumerate(lists):
        assert len(set(chosen) - {own}) == len(chosen) == bits
        distances = [(own ^ other).bit_count() for other in chosen]
        assert distances == sorted((own ^ other).bit_count() for other in groups if other != own)[:bits]
        assert set(chosen) <= set(groups)
        assert watchers(own, size) == tuple(other for other in groups if own in lists[other])
    if size == 2**bits:
        assert all(sorted(choices) == list(groups) for choices in zip(*lists, strict=True))
    for source in groups:
        for target in groups:
            hops = path(source, target)
            assert (hops[-1], len(hops) - 1) == (target, (source ^ target).bit_count())
            assert max(hops) < size
        reached, wave = Counter(), [source]
        for _ in range(bits):
            pairs = [(group, child) for group in wave for child in children(group, source, size)]
            assert all((group ^ child).bit_count() == 1 for group, child in pairs)
            wave = [child for _, child in pairs]
            reached.update(wave)
        assert reached == Counter(set(groups) - {source})
        assert not any(children(group, source, size) for group in wave)


def hops(applications, application, faults=(), **raap):
    """The (from, to) groups of each hop of an application's closing, over six groups of two workers."""
    applications["last"] = {"tasks": 1, "bid": 2, "at": 100}
    settings = {"prices": 1, "groups": 6, "group_min": "off", "performance_factor": 0.01} | raap
    result = gridloom.run(market(applications, 12, faults, **settings), trace="*")
    lines = map(json.loads, (result.folder / "trace.jsonl").read_text().splitlines())
    sent = [line["fields"] for line in lines if line["event"] == "send" and line["type"] == "Hop"]
    return Counter((hop["origin"], hop["group"]) for hop in sent if hop["notice"][2] == application)


def test_a_closing_is_routed_to_the_groups_that_had_tasks():
    applications = {"app": {"every": 15, "until": 40, "tasks": 8, "bid": 2}}
    assert hops(applications, 2, task_time=3) == {(2, 3): 1, (2, 0): 2, (0, 1): 1}


def test_a_closing_is_broadcast_if_the_groups_are_unknown_and_a_silent_hop_is_bypassed():
    def broadcast(*faults):
        client_crash = {"crash": "gateway-0", "at": 7, "for": 1}
        return hops({"app": {"tasks": 1, "bid": 2}}, 0, [client_crash, *faults], task_time=30, mother="outside")

    tree = Counter([(0, 1), (0, 2), (0, 4), (1, 3), (1, 5)])
    assert broadcast() == tree
    assert broadcast({"crash": "workers-1", "at": 33}) == {(0, 1): 8, (0, 2): 1, (0, 4): 1, (0, 3): 1, (0, 5): 1}
