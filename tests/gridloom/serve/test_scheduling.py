"""The simulated server's rules, seen through BOINC's protocol."""

import re
from pathlib import Path

import pytest
from projects import OTHER_KEY, files_in, upper_of


async def test_a_result_needs_its_quorum_and_a_wrong_host_is_outvoted(site):
    await site.start(3, quorum=2)
    assert await site.client("liar").work(b"made up") == 3
    assert await site.client("a").work() == 3
    assert await site.results() == {}
    assert await site.counts("units") == {"open": 3, "stranded": 3}
    await site.client("passer-by").ask(0)
    assert await site.counts("units") == {"open": 3}
    site.now += 1000
    await site.client("a").ask()
    assert await site.counts("units") == {"open": 3, "stranded": 3}
    assert await site.client("passer-by").work() == 3
    assert await site.results() == upper_of("inputs")
    status = await site.status()
    assert [(host["valid"], host["invalid"]) for host in status["recent_hosts"]] == [(0, 3), (3, 0), (3, 0)]
    assert [host["credit"] for host in status["recent_hosts"]] == pytest.approx([0, 3 * 200 / 86400, 3 * 200 / 86400])
    figures = await site.series()
    assert [figures[f"{name}_total"] for name in ("units_done", "tasks_sent", "results_invalid")] == [3, 9, 3]
    assert figures["cpu_seconds_total"] == 18
    assert files_in(Path("state/uploads")) == {}


@pytest.mark.parametrize(
    ("keys", "more", "sent"),
    [
        ({}, "", 5),
        ({"send": "fixed(2)"}, "", 2),
        ({"deadline": "35s"}, "", 3),
        ({"deadline": "35s"}, "<estimated_delay>20</estimated_delay>", 1),
        ({"deadline": "45s", "send": "availability"}, "<time_stats><on_frac>0.5</on_frac></time_stats>", 2),
        (
            {"deadline": "35s", "send": "edf"},
            "<in_progress_results><ip_result><time_remaining>12</time_remaining>"
            "<report_deadline>1800000020</report_deadline></ip_result></in_progress_results>",
            2,
        ),
        ({"memory": "2GB"}, "", 0),
        ({"send": {"class": "mine.py:Three"}}, "", 3),
    ],
)
async def test_the_send_policy_decides_how_many_tasks_of_ten_seconds_a_request_for_fifty_gets(site, keys, more, sent):
    Path("mine.py").write_text(
        "from gridloom.agents.boinc import SendPolicy\n"
        "class Three(SendPolicy):\n    def wants_more(self, offer): return offer.added < 3\n"
    )
    await site.start(8, task="10s", **keys)
    assert len(await site.client("a").ask(50, more)) == sent


async def test_extra_replicas_and_homogeneous_redundancy(site):
    await site.start(1, extra_replicas=1, homogeneous_redundancy=True)
    first, second = site.client("a"), site.client("b")
    (one,) = await first.ask()
    assert not await site.client("mac", platform="arm64-apple-darwin").ask()
    (two,) = await second.ask()
    assert not await site.client("c").ask()
    await first.finish(one)
    assert await site.results() == upper_of("inputs")
    await second.finish(two, b"another")
    assert await site.results() == upper_of("inputs")
    assert await site.counts("tasks") == {"valid": 1, "invalid": 1}


async def test_one_account_cannot_make_a_quorum_if_told_so(site):
    await site.start(2, quorum=2, one_per_account=True)
    first, second = site.client("a"), site.client("b")
    (one,), (two,) = await first.ask(1), await second.ask(1)
    first.held.clear()
    assert [task.name for task in await first.ask()] == [one.name]
    await first.finish(one)
    await second.finish(two)
    assert await first.work() == await second.work() == 0
    assert await site.client("c", OTHER_KEY).work() == 2
    assert await site.results() == upper_of("inputs")


async def test_a_late_result_counts_only_while_its_unit_is_open(site):
    await site.start(2)
    slow, quick = site.client("slow"), site.client("quick")
    first, second = await slow.ask()
    assert first.deadline == site.now + 3600
    site.now += 3600
    assert not await quick.ask()
    site.now += 1
    (again,) = await quick.ask(1)
    assert again.input == first.input
    await quick.finish(again)
    assert await slow.upload(first.output, b"too late") == -1
    await slow.report(first, 3, -1)
    await slow.finish(second)
    assert await site.results() == upper_of("inputs")
    assert await site.counts("tasks") == {"valid": 2, "timed_out": 1}
    assert (await site.series())["tasks_timed_out_total"] == 2
    assert (await site.status())["recent_hosts"][0]["credit"] == 0


async def test_lost_replies_lose_no_task_and_count_nothing_twice(site):
    await site.start(3, quorum=2)
    client = site.client("a")
    sent = await client.ask()
    client.id, client.held = "0", {sent[1].name: sent[1]}
    assert await client.ask() == [sent[0], sent[2]]
    assert not await client.ask()
    await client.finish(sent[0])
    await client.report(sent[0])
    assert await site.counts("tasks") == {"live": 2, "pending": 1}
    assert (await site.status())["hosts"] == 1
    assert (await site.series())["tasks_sent_total"] == 3


async def test_a_unit_that_keeps_failing_is_given_up_and_says_why(site):
    await site.start(1, max_errors=2)
    for name, (state, status) in {"gave back": (6, 203), "crashed": (3, 3), "no output": (5, 0)}.items():
        client = site.client(name)
        (task,) = await client.ask()
        await client.report(task, state, status, "no such module" if status == 3 else "")
        site.now += 1
        assert not await client.ask()
    assert not await site.client("late").ask()
    status = await site.status()
    assert status["given_up"] == ["000.txt"]
    assert [failure["error"] for failure in status["failures"]] == ["no output was uploaded", "no such module"]
    assert await site.counts("tasks") == {"failed": 2, "dropped": 1}
    assert (await site.series())["units_failed"] == 1


async def test_the_status_has_the_keys_that_the_manual_names(site):
    await site.start(1)
    client = site.client("a")
    await client.report(*await client.ask(), 3, 1)
    status = await site.status()
    keys = {*status, *status["units"], *status["tasks"], *status["recent_hosts"][0], *status["failures"][0]}
    manual = (Path(__file__).parents[3] / "docs" / "serve.md").read_text("utf-8")
    assert keys == set(re.findall(r"`(\w+)`", manual.partition("| In `/status.json`")[2].partition("\n\n")[0]))


async def test_outputs_that_never_agree_end_their_unit(site):
    await site.start(1, quorum=2, max_errors=2)
    assert [await site.client(name).work(name.encode()) for name in "abcd"] == [1, 1, 1, 0]
    assert await site.counts("units") == {"failed": 1}
    assert await site.results() == files_in(Path("state/uploads")) == {}


async def test_a_host_that_keeps_failing_rests(site):
    await site.start(9)
    client = site.client("broken")
    for task in await client.ask(5):
        await client.report(task, 3, 1)
    site.now += 19
    assert not await client.ask()
    assert "5 tasks in a row failed" in client.reply.findtext("message")
    site.now += 2
    assert len(await client.ask()) == 4


async def test_a_host_gets_the_application_only_for_a_platform_that_runs_it(site):
    await site.start(2, platforms="i686-pc-linux-gnu")
    client = site.client("a")
    assert not await client.ask()
    assert "does not run on x86_64-pc-linux-gnu" in client.reply.findtext("message")
    assert await client.ask(1, "<alt_platform><name>i686-pc-linux-gnu</name></alt_platform>")
    assert client.reply.findtext("app_version/platform") == "i686-pc-linux-gnu"
    await site.start()
    assert not await site.client("b", platform="windows_x86_64").ask()
