"""The usual shapes of workflows. Each function gives the parents of each of `count` tasks."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from gridloom.model.dependencies import Parents
from gridloom.model.workload import Bag


def chain(count: int) -> Parents:
    return [(task - 1,) if task else () for task in range(count)]


def fork_join(count: int, width: int) -> Parents:
    """One task forks into `width`, which one joins. That forks again while tasks are left, and the last task joins."""
    parents: list[Sequence[int]] = [()]
    while len(parents) < count:
        fork, branches = len(parents) - 1, min(width, count - len(parents) - 1)
        parents += [(fork,)] * branches
        parents.append(range(fork + 1, fork + 1 + branches) or (fork,))
    return parents


def layered(count: int, width: int, fan_in: int, random: Random) -> Parents:
    """Layers of `width` tasks. Each task depends on `fan_in` of the layer before it, drawn at random."""
    parents: list[Sequence[int]] = [()] * min(width, count)
    for task in range(width, count):
        first = task - task % width
        parents.append(tuple(sorted(random.sample(range(first - width, first), min(fan_in, width)))))
    return parents


def shaped(bag: Bag, parents: Parents) -> Bag:
    """The bag with these dependencies. Each task reads the outputs of its parents, beside its own input."""
    tasks = [bag.task(index) for index in range(len(parents))]
    for index, own in enumerate(parents):
        if passed := sum(tasks[parent].output_bytes for parent in own):
            tasks[index] = tasks[index]._replace(input_bytes=tasks[index].input_bytes + passed)
    return Bag.of(tasks, parents, bag.arrival_s)
