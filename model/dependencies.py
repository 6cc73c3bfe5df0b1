"""Graphs of dependencies, between the tasks of a job or between jobs. A graph lists the parents of each node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from gridloom.model.errors import InputError, suggest

Parents = Sequence[Sequence[int]]

_AMBIGUOUS = -1


def link_by_name(
    names: Sequence[str], parents: Iterable[Iterable[str]], place_of: Callable[[int], str], noun: str = "task"
) -> tuple[tuple[int, ...], ...]:
    """Turns the names of each node's parents into their positions, and drops repeats.

    Raises `InputError` at `place_of(node)` for a parent that is unknown or ambiguous, and for a cycle.
    """
    positions: dict[str, int] = {}
    for node, name in enumerate(names):
        positions[name] = _AMBIGUOUS if name in positions else node

    def position(child: int, name: str) -> int:
        found = positions.get(name)
        if found is None or found == _AMBIGUOUS:
            subject = f"{noun} '{names[child]}'" if names[child] else f"this {noun}"
            count = "no" if found is None else "more than one"
            remedy = suggest(name, filter(None, names)) if found is None else f"Give each {noun} a name of its own."
            problem = f"{subject} depends on '{name}', but {count} {noun} has that name"
            raise InputError(problem, remedy, place=place_of(child))
        return found

    linked = tuple(tuple(dict.fromkeys(position(child, name) for name in own)) for child, own in enumerate(parents))
    refuse_cycle(linked, names.__getitem__, place_of, noun)
    return linked


def refuse_cycle(
    parents: Parents, name_of: Callable[[int], str], place_of: Callable[[int], str], noun: str = "task"
) -> None:
    """Raises an `InputError` that lists a cycle, if there is one, at the place of its first node."""
    stuck = set(range(len(parents))).difference(topological_order(parents))
    if not stuck:
        return
    node, path = min(stuck), dict[int, int]()
    while node not in path:
        path[node] = len(path)
        node = next(parent for parent in parents[node] if parent in stuck)
    cycle = list(path)[path[node] :]
    first = cycle.index(min(cycle))
    cycle = cycle[first:] + cycle[: first + 1]
    shown = [f"'{name_of(node)}'" for node in cycle]
    if len(shown) > 8:
        shown[5:-1] = [f"{len(shown) - 6:,} more in turn, the last of"]
    chain = ", which depends on ".join(shown[1:]).replace("the last of, which", "the last of which")
    problem = f"the dependencies form a cycle: {noun} {shown[0]} depends on {chain}"
    raise InputError(problem, "Remove one of these dependencies.", place=place_of(cycle[0]))


def children_of(parents: Parents) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in parents]
    for child, own in enumerate(parents):
        for parent in own:
            children[parent].append(child)
    return children


def topological_order(parents: Parents) -> list[int]:
    """The nodes, each after its parents. Those on or behind a cycle are left out."""
    children, waiting = children_of(parents), [len(own) for own in parents]
    order = [node for node, count in enumerate(waiting) if not count]
    for node in order:
        for child in children[node]:
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    return order


def remaining_paths(parents: Parents, lengths: Sequence[float]) -> list[float]:
    """For each node, the longest path that begins with it. HEFT calls this the upward rank."""
    paths = [0.0] * len(parents)
    for node in reversed(topological_order(parents)):
        paths[node] += lengths[node]
        for parent in parents[node]:
            paths[parent] = max(paths[parent], paths[node])
    return paths
