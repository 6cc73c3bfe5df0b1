from types import SimpleNamespace

from workflow_grids import grid

import gridloom
from gridloom.agents.workload.gantt import MAX_BARS, MAX_ROWS, gantt_chart


def chart(tables):
    run = SimpleNamespace(unit_s=60, time_title="min", rows=lambda name: iter(tables.get(name, ())))
    (plot,) = gantt_chart(run)
    return plot, {trace["name"]: trace for trace in plot.traces}


def test_the_critical_path_is_marked_and_tasks_side_by_side_have_rows_of_their_own():
    keys = {"shape": "fork_join", "tasks": 4, "task": ["10m", "20m", "30m", "5m"]}
    _, traces = chart(gridloom.run(grid("boinc", 1, {"cores": 2}, **keys)).tables)
    path, others = traces["critical path"], traces["task"]
    assert [round(length) for length in path["x"]] == [10, 30, 5]
    assert path["hovertext"] == ["task 0 of job 0", "task 2 of job 0", "task 3 of job 0"]
    assert (round(*others["base"]), round(*others["x"])) == (10, 20)
    assert {others["y"][0], path["y"][1]} == {0, 1}


def test_many_tasks_are_joined_into_few_bars_that_span_the_same_time():
    rows = [
        {"time_s": 60 * (2 * (task // 300) + end), "agent": f"w@h-{task % 300}", "task": task, "event": event}
        for task in range(20_000)
        for end, event in enumerate(("start", "computed"))
    ]
    plot, traces = chart({"workload_runs": rows})
    bars = traces["task"]
    assert len(bars["x"]) <= MAX_BARS
    assert max(bars["y"]) < MAX_ROWS
    assert max(map(sum, zip(bars["base"], bars["x"], strict=True))) == 2 * 66 + 1
    assert "joined" in plot.note
