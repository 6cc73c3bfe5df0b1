"""Writing results."""

import os
from pathlib import Path

import pytest
from projects import upper_of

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
