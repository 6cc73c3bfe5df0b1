"""End checks for the built-in systems. Their own invariants, such as that no task is paid twice, hold in every run."""

from collections import Counter

WORKLOAD_TASKS = GROUPING_TASKS = 8
APPLICATIONS = 2
REST_S = 90


def assert_at_rest(world, last_task_s, end_rows):
    """A system that has done its work stops. `end_rows` are those that its server writes in `on_end`.

    `world.now` may be much later, since the run lasts until the last delayed message has arrived.
    """
    stopped_s = end_rows[-1]["time_s"] if end_rows else world.now
    assert stopped_s < max(last_task_s, world.healed_at) + REST_S, "the system never came to rest"


def applications_finish(world):
    """RAAP's own invariants see to it that an application closes only once each task is paid or given up."""
    closed = [row["time_s"] for row in world.rows("raap_ledger") if row["abandoned"] is not None]
    assert len(closed) == APPLICATIONS, f"tasks were lost: only {len(closed)} of the applications finished"
    assert_at_rest(world, closed[-1], [row for row in world.rows("raap_events") if row["event"] == "money"])


def grouping_finishes(world):
    ends = ("accepted", "accepted_wrong", "undecided")
    ended = [row["task"] for row in world.rows("grouping_tasks") if row["event"] in ends]
    assert len(set(ended)) == GROUPING_TASKS, f"tasks were lost: only {sorted(ended)} have ended"
    assert_at_rest(world, world.rows("grouping_tasks")[-1]["time_s"], world.rows("grouping_balance"))


def grouping_ends_its_workload(world):
    """A task may fail only if the votes left it, or one on which it depends, undecided."""
    rows, events = world.rows("workload_tasks"), world.rows("grouping_tasks")
    assert len(rows) == WORKLOAD_TASKS, f"tasks were lost: only {len(rows)} have ended"
    failed = sum(not (row["done"] or row["cause"]) for row in rows)
    assert failed == sum(row["event"] == "undecided" and row["votes"] > 0 for row in events), "a task was given up"
    assert_at_rest(world, rows[-1]["time_s"], world.rows("grouping_balance"))


def every_task_is_done(world):
    done = {(row["job"], row["task"]) for row in world.rows("workload_tasks") if row["done"]}
    assert len(done) == WORKLOAD_TASKS, f"tasks were lost: only {sorted(done)} are done"


def credit_is_granted_once(world):
    """A client gets credit for one task of a unit at most, and a task in time that finishes its unit gets some."""
    units = {row["task"]: row["unit"] for row in world.rows("boinc_tasks")}
    paid = Counter((units[row["task"]], row["client"]) for row in world.rows("boinc_results") if row["credit"])
    twice = [pair for pair, count in paid.items() if count > 1]
    assert not twice, f"these clients were paid twice for a unit: {twice}"
    unpaid = {row["unit"] for row in world.rows("boinc_units") if not row["late"]} - {unit for unit, _ in paid}
    assert not unpaid, f"nobody got credit for the units {sorted(unpaid)}"
