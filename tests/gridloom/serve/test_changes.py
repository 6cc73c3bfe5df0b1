"""What an owner does to a project while it runs, or between two runs."""

import os
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from projects import KEY, UPPER, files_in, upper_of


def touch(path):
    os.utime(path, ns=(0, os.stat(path).st_mtime_ns + 1000))


async def test_inputs_are_taken_once_they_stand_still_and_keep_their_odd_names(site):
    await site.start()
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
        await site.service.look()
    assert await site.client("a").work() == len(names) + 2
    await site.service.look()
    assert await site.client("a").work() == 1
    expected = {name: Path("inputs", name).read_bytes().upper() for name in [*names, "empty", "link", "growing"]}
    assert await site.results() == expected
    assert (await site.status())["warnings"] == ["3 inputs left out, such as dangling: no such file or directory."]


async def test_a_changed_input_never_keeps_the_result_of_its_old_content(site):
    await site.start({"done": "one", "running": "two", "same": "three"})
    client = site.client("a")
    done, running, same = await client.ask()
    await client.finish(done)
    await client.finish(same)
    assert await client.upload(running.output, b"TWO") == 0
    await site.results()
    for name, text in {"done": "four", "running": "five", "same": "three"}.items():
        Path("inputs", name).write_text(text)
    await site.notice()
    fresh = await client.ask()
    assert client.named("result_abort") == [running.name]
    await client.report(running)
    assert {name.rpartition("/")[2]: data for name, data in files_in(Path("results/.old")).items()} == {"done": b"ONE"}
    assert [name for name in await site.results() if not name.startswith(".")] == ["same"]
    for task in fresh:
        await client.finish(task)
    assert len(fresh) == 2
    assert (await site.results()).items() > upper_of("inputs").items()


async def test_removing_inputs_withdraws_their_units_but_a_missing_folder_does_not(site):
    await site.start(4)
    client = site.client("a")
    done, _ = await client.ask(2)
    await client.finish(done)
    Path("inputs").rename("away")
    await site.notice()
    assert "cannot be listed" in (await site.status())["warnings"][0]
    assert await site.counts("units") == {"done": 1, "open": 3}
    Path("inputs").mkdir()
    await site.notice()
    assert await site.counts("units") == {"done": 1}
    assert not await client.ask()
    Path("away").replace("inputs")
    await site.notice()
    assert await client.work() == 3
    assert await site.results() == upper_of("inputs")


async def test_touching_an_input_repeats_only_what_came_to_nothing_or_was_deleted(site):
    await site.start({"collected": "a", "deleted": "b", "failed": "c", "kept": "d", "running": "e"})
    client = site.client("a")
    collected, deleted, failed, kept, _ = await client.ask()
    for task in (collected, deleted, kept):
        await client.finish(task)
    await client.report(failed, 3, 1)
    await site.results()
    os.remove("results/collected")
    os.remove("results/deleted")
    for name in ("deleted", "failed", "kept", "running"):
        touch(f"inputs/{name}")
    await site.notice()
    assert await client.work() == 2
    assert await site.results() == {"deleted": b"B", "failed": b"C", "kept": b"D"}


async def test_no_quorum_mixes_two_versions_of_the_application(site):
    await site.start(3, quorum=2)
    first, second = site.client("a"), site.client("b")
    done, answered, running = await first.ask()
    await first.finish(done)
    await first.finish(answered, b"old")
    await second.finish(next(task for task in await second.ask() if task.input == done.input))
    Path("upper.sh").write_text(UPPER + "# mended\n")
    await site.notice()
    assert (await site.status())["warnings"] == ["upper.sh has changed. Restart the server to use it."]
    assert UPPER.encode() in files_in(Path("state/application")).values()

    await site.start(script=UPPER + "# mended\n", quorum=2)
    assert await second.work(b"old") == 2
    assert await site.counts("units") == {"done": 1, "open": 2}
    fresh = await first.ask()
    assert first.named("result_abort") == [running.name]
    assert [task.version for task in (running, *fresh)] == [1, 2, 2]
    assert (UPPER + "# mended\n").encode() in [await first.download(name) for name in first.named("file_info")[:2]]


async def test_a_new_quorum_holds_for_the_answers_that_have_come(site):
    await site.start(3, quorum=3)
    await site.client("liar").work(b"made up")
    first = site.client("a")
    await first.work()
    await site.client("b").work()
    await site.start(4, quorum=1)
    assert await site.results() == {name: data for name, data in upper_of("inputs").items() if name != "003.txt"}
    (last,) = await first.ask()
    await site.start(quorum=2)
    await first.finish(last)
    assert await site.counts("units") == {"done": 3, "open": 1}
    assert await site.client("b").work() == 1
    assert await site.results() == upper_of("inputs")
    assert (await site.series())["units_done_total"] == 4


async def test_a_unit_that_was_given_up_comes_back_with_a_new_limit_and_not_with_a_restart(site):
    await site.start(1, max_errors=1)
    client = site.client("a")
    await client.report(*await client.ask(), 3, 124)
    await site.start(max_errors=1)
    assert await client.work() == 0
    await site.start(max_errors=1, time_limit="2h")
    assert await client.work() == 1


async def test_a_host_keeps_its_tasks_when_its_account_is_renamed(site):
    await site.start(1)
    client = site.client("a")
    (task,) = await client.ask()
    await site.start(top={"accounts": {"renamed": KEY}})
    await client.finish(task)
    assert [(host["account"], host["valid"]) for host in (await site.status())["recent_hosts"]] == [("renamed", 1)]


async def test_a_result_that_cannot_be_written_waits_and_holds_up_no_other(site):
    await site.start(2)
    Path("results/000.txt/in the way").mkdir(parents=True)
    await site.client("a").work()
    assert list(await site.results()) == ["001.txt"]
    assert "000.txt cannot be written: is a directory" in (await site.status())["warnings"][0]
    await site.start()
    os.removedirs("results/000.txt/in the way")
    Path("results/000.txt").write_text("left by a crash")
    assert await site.results() == upper_of("inputs")


STEPS = st.tuples(st.sampled_from(["write", "remove", "ask", "finish", "fail", "wait", "restart"]), st.integers(0, 2))


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=15, max_size=30))
async def test_after_any_history_every_input_ends_with_its_own_result(site, tmp_path_factory, steps):
    os.chdir(tmp_path_factory.mktemp("history"))
    keys = {"max_errors": 1000, "extra_replicas": 1}
    await site.start(3, quorum=2, **keys)
    clients, texts = [site.client(name) for name in "abc"], {}
    for turn, (step, k) in enumerate(steps):
        client, path = clients[k], Path(f"inputs/{k:03}.txt")
        if step in ("write", "remove"):
            path.write_text(f"turn {turn}") if step == "write" else path.unlink(missing_ok=True)
            await site.notice()
        elif step == "ask":
            texts |= {task.name: await client.download(task.input) for task in await client.ask(2)}
        elif step in ("finish", "fail") and client.held:
            task = next(iter(client.held.values()))
            stored = step == "finish" and await client.upload(task.output, texts[task.name].upper()) == 0
            await client.report(task, 5 if stored else 3)
        elif step == "wait":
            site.now += 2000
            await site.results()
        elif step == "restart":
            await site.start(quorum=k + 1, **keys)
    site.now += 4000
    for name in "xyz":
        await site.client(name).work()
    assert (await site.results()).items() >= upper_of("inputs").items()
    assert (await site.counts("units")).keys() <= {"done"}
    assert (await site.counts("tasks")).keys().isdisjoint({"live", "pending", "invalid"})
    assert files_in(Path("state/uploads")) == {}
