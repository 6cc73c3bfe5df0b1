"""Writing results."""

import os
from pathlib import Path

import pytest
from projects import files_in, upper_of

pytestmark = pytest.mark.quick


async def test_a_result_that_cannot_be_written_waits_and_blocks_no_other(project):
    await project.start(2)
    Path("results/000.txt/in the way").mkdir(parents=True)
    await project.client("a").work()
    assert list(await project.results()) == ["001.txt"]
    assert "000.txt cannot be written: is a directory" in (await project.status())["warnings"][0]
    await project.start()
    os.removedirs("results/000.txt/in the way")
    Path("results/000.txt").write_text("left by a crash")
    assert await project.results() == upper_of("inputs")


async def test_a_host_that_is_told_of_no_work_finds_its_results_written_though_a_unit_is_open(project):
    await project.start(2)
    assert len(await project.client("slow").ask(seconds=0.1)) == 1
    assert await project.client("fast").work() == 1
    assert files_in("results") == {"001.txt": b"TEXT 1\n"}
