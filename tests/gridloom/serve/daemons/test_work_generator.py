"""Inputs that are added, changed and removed while the project runs."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from projects import files_in, upper_of

pytestmark = pytest.mark.quick


def touch(path):
    os.utime(path, ns=(0, os.stat(path).st_mtime_ns + 1000))


async def test_inputs_are_added_once_they_stop_changing_and_keep_their_odd_names(project):
    await project.start()
    names = ["a b&<c>%20..txt", "-rf", "new\nline", "né.txt", os.fsdecode(b"latin\xe9"), "x" * 255, "a", "a.gz", "d/e"]
    Path("inputs/d").mkdir()
    for name in [*names, ".hidden", "backup~"]:
        Path("inputs", name).write_bytes(b"text of " + os.fsencode(name))
    Path("inputs/empty").touch()
    Path("inputs/link").symlink_to("../upper.sh")
    Path("inputs/dangling").symlink_to("nowhere")
    Path("inputs/loop").symlink_to(".")
    os.mkfifo("inputs/pipe")
    for text in ("half", "half and whole"):
        Path("inputs/growing").write_text(text)
        await project.service.scan()
    assert await project.client("a").work() == len(names) + 2
    await project.service.scan()
    assert await project.client("a").work() == 1
    expected = {name: Path("inputs", name).read_bytes().upper() for name in [*names, "empty", "link", "growing"]}
    assert await project.results() == expected
    assert (await project.status())["warnings"] == ["3 inputs left out, such as dangling: no such file or directory."]


async def test_a_changed_input_never_keeps_the_result_of_its_old_content(project):
    await project.start({"done": "one", "running": "two", "same": "three"})
    client = project.client("a")
    done, running, same = await client.ask()
    await client.finish(done)
    await client.finish(same)
    assert await client.upload(running.output, b"TWO") == 0
    await project.results()
    for name, text in {"done": "four", "running": "five", "same": "three"}.items():
        Path("inputs", name).write_text(text)
    await project.scan_twice()
    fresh = await client.ask()
    assert client.named("result_abort") == [running.name]
    await client.report(running)
    assert {name.rpartition("/")[2]: data for name, data in files_in(Path("results/.old")).items()} == {"done": b"ONE"}
    assert [name for name in await project.results() if not name.startswith(".")] == ["same"]
    for task in fresh:
        await client.finish(task)
    assert len(fresh) == 2
    assert (await project.results()).items() > upper_of("inputs").items()


async def test_removing_inputs_withdraws_their_units_but_a_missing_folder_does_not(project):
    await project.start(4)
    client = project.client("a")
    done, _ = await client.ask(2)
    await client.finish(done)
    Path("inputs").rename("away")
    await project.scan_twice()
    assert "cannot be listed" in (await project.status())["warnings"][0]
    assert await project.counts("units") == {"done": 1, "open": 3}
    Path("inputs").mkdir()
    await project.scan_twice()
    assert await project.counts("units") == {"done": 1}
    assert not await client.ask()
    Path("away").replace("inputs")
    await project.scan_twice()
    assert await client.work() == 3
    assert await project.results() == upper_of("inputs")


async def test_touching_an_input_restarts_only_a_stuck_unit_or_a_deleted_result(project):
    await project.start({"collected": "a", "deleted": "b", "failed": "c", "kept": "d", "running": "e"})
    client = project.client("a")
    collected, deleted, failed, kept, _ = await client.ask()
    for task in (collected, deleted, kept):
        await client.finish(task)
    await client.report(failed, 3, 1)
    await project.results()
    os.remove("results/collected")
    os.remove("results/deleted")
    for name in ("deleted", "failed", "kept", "running"):
        touch(f"inputs/{name}")
    await project.scan_twice()
    assert await client.work() == 2
    assert await project.results() == {"deleted": b"B", "failed": b"C", "kept": b"D"}


STEPS = st.tuples(st.sampled_from(["write", "remove", "ask", "finish", "fail", "wait", "restart"]), st.integers(0, 2))


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=15, max_size=30))
async def test_after_any_history_every_input_ends_with_its_own_result(project, tmp_path_factory, steps):
    os.chdir(tmp_path_factory.mktemp("history"))
    keys = {"max_errors": 1000, "extra_replicas": 1}
    await project.start(3, quorum=2, **keys)
    clients, texts = [project.client(name) for name in "abc"], {}
    for turn, (step, k) in enumerate(steps):
        client, path = clients[k], Path(f"inputs/{k:03}.txt")
        if step in ("write", "remove"):
            path.write_text(f"turn {turn}") if step == "write" else path.unlink(missing_ok=True)
            await project.scan_twice()
        elif step == "ask":
            texts |= {task.name: await client.download(task.input) for task in await client.ask(2)}
        elif step in ("finish", "fail") and client.held:
            task = next(iter(client.held.values()))
            stored = step == "finish" and await client.upload(task.output, texts[task.name].upper()) == 0
            await client.report(task, 5 if stored else 3)
        elif step == "wait":
            project.now += 2000
            await project.results()
        elif step == "restart":
            await project.start(quorum=k + 1, **keys)
    project.now += 4000
    for name in "xyz":
        await project.client(name).work()
    assert (await project.results()).items() >= upper_of("inputs").items()
    assert (await project.counts("units")).keys() <= {"done"}
    assert (await project.counts("tasks")).keys().isdisjoint({"live", "pending", "invalid"})
    assert files_in(Path("state/uploads")) == {}
