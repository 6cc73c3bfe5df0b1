import math
import random

import pytest

from gridloom.model.workload import After, Bag, IdenticalTasks, Task
from gridloom.protocol.scheduling.release import DONE, FAILED, TAKEN, Release
from gridloom.protocol.submission import ScenarioWorkload


def bag(count, seconds=1.0, at=0.0, after=(), memory=0.0):
    return Bag(at, count, IdenticalTasks(Task(seconds * 1e9, memory_bytes=memory)), after=tuple(after))


def workflow(seconds, parents):
    return Bag.of([Task(each * 1e9) for each in seconds], parents)


def released(bags, now=0.0, **options):
    release = Release(ScenarioWorkload(bags, **options))
    release.advance(now)
    return release


def take_all(release, memory=math.inf):
    taken = []
    while release.peek(memory) is not None:
        taken.append(release.take(memory))
    return taken


def test_ready_tasks_go_by_their_longest_remaining_path_across_jobs():
    # Paths: task 0 has 5, task 1 has 1 + 9, the bag's 3 and 4 have 2 + 3 + 2.
    bags = [workflow([5, 1, 9], [(), (), (1,)]), bag(2, 2), bag(1, 2, after=[After(1, 3)])]
    assert take_all(released(bags)) == [1, 3, 4, 0]
    assert take_all(released(bags, order="arrival")) == [0, 1, 3, 4]


def test_bags_go_by_arrival_until_a_job_has_dependencies():
    release = released([bag(2, 1), bag(1, 7)])
    assert release.take(math.inf) == 0
    release.add([workflow([2, 2], [(), (0,)])])
    release.advance(0)
    assert take_all(release) == [2, 3, 1]


def test_a_job_waits_for_its_arrival_and_for_the_delay_after_each_parent():
    release = released([bag(1), bag(1), bag(1, after=[After(0, 50), After(1, 5)]), bag(1, at=99, after=[After(0)])])
    assert take_all(release) == [0, 1]
    release.complete(0, 10)
    assert release.next_due_s() == 99
    release.complete(1, 20)
    assert (release.ready, release.next_due_s()) == (0, 60)
    release.advance(60)
    assert take_all(release) == [2]


def test_a_small_host_gets_past_a_task_that_it_cannot_hold():
    release = released([bag(2, memory=8e9), bag(1, memory=3e9), bag(1, memory=1e9)], memories=[2e9, 4e9, 8e9])
    assert (release.peek(2e9), release.peek(4e9), release.peek(8e9)) == (3, 2, 0)
    assert take_all(release, 4e9) == [2, 3]


def test_a_failure_reaches_only_what_depends_on_it():
    bags = [workflow([1] * 4, [(), (0,), (1, 3), ()]), bag(2, after=[After(0)]), bag(1, after=[After(1)]), bag(1)]
    release = released(bags)
    assert sorted(take_all(release)) == [0, 3, 7]
    assert sorted(release.fail(0)) == [1, 2, 4, 5, 6]
    assert list(release.fail(3)) == []
    assert (release.left, release.ready) == (1, 0)


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_release_each_task_once_after_its_parents_also_across_restarts(seed):
    rng = random.Random(seed)
    bags, needs = [], []
    for job in range(6):
        size, first = rng.randint(1, 6), len(needs)
        parents = [rng.sample(range(k), rng.randint(0, min(k, 2))) if job % 2 else [] for k in range(size)]
        after = rng.sample(range(job), rng.randint(0, min(job, 2)))
        before = [n for n, (other, _) in enumerate(needs) if other in after]
        needs += [(job, [first + parent for parent in own] + before) for own in parents]
        tasks = [Task(rng.random()) for _ in range(size)]
        linked = parents if any(parents) else ()
        bags.append(Bag(0.0, size, tasks.__getitem__, after=tuple(map(After, after)), parents=linked))
    release, running, states = released(bags), [], {}
    while release.left:
        running += take_all(release)
        can_run = [n for n, (_, own) in enumerate(needs) if n not in states and all(states.get(p) == DONE for p in own)]
        assert sorted(running) == can_run
        number = running.pop(rng.randrange(len(running)))
        if rng.random() < 0.05:
            states |= dict.fromkeys([number, *release.fail(number)], FAILED)
        else:
            release.complete(number, 0.0)
            states[number] = DONE
        if rng.random() < 0.3:
            running, ends = running[::2], [(job, 0.0) for job in range(6) if release.is_done(job)]
            release = Release(ScenarioWorkload(bags))
            release.restore([*states.items(), *((number, TAKEN) for number in running)], ends)
            release.advance(0.0)
    assert len(states) == len(needs)
