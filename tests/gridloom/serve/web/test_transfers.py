"""Downloads and the file upload handler."""

import asyncio
from pathlib import Path

import pytest
from projects import files_in

pytestmark = pytest.mark.quick


async def test_only_the_files_of_a_task_can_be_downloaded(project):
    await project.start(2)
    (task,) = await project.client("a").ask(1)
    assert await project.http_status(f"download/{task.input}") == 200
    assert await project.get(f"download/{task.input}", headers={"Range": "bytes=5-"}) == "0\n"
    for name in (
        task.input.replace("in_1_", "in_2_"),
        "000.txt",
        "..%2Fstate%2Fsigning-key.pem",
        "in_1_%C3%A9",
        task.output,
    ):
        assert await project.http_status(f"download/{name}") == 404


async def test_an_upload_needs_a_task_that_waits_for_it_and_must_fit(project):
    await project.start(1, max_output=10)
    client, before = project.client("a"), files_in(Path())
    (task,) = await client.ask()
    for name in ("../escape", "/tmp/escape", task.output + "/../x", task.output.replace("out_1_", "out_2_"), task.name):
        assert await client.upload(name, b"data") == -1
    assert await client.upload(task.output, b"eleven long") == -1
    assert await client.upload(task.output, b"x" * 100_000, nbytes=10) == -1
    assert await client.upload(task.output, b"short", nbytes=10) == 1
    assert await client.upload(task.output, b"damaged", md5_cksum="0" * 32) == 1
    assert files_in(Path()).keys() == before.keys()
    assert await client.upload(task.output, b"a first go") == 0
    await client.finish(task, b"<data>\n\0\xff!")
    assert await client.upload(task.output, b"afterwards") == -1
    assert await project.results() == {"000.txt": b"<data>\n\0\xff!"}
    assert files_in(Path("state/uploads")) == {}


async def test_an_upload_that_is_cut_off_leaves_nothing_and_can_be_repeated(project):
    await project.start(1)
    client = project.client("a")
    (task,) = await client.ask()
    _, writer = await asyncio.open_connection(*project.url.split("/")[2].split(":"))
    head = f"<data_server_request><file_upload><name>{task.output}</name><nbytes>900</nbytes><data>\nsome"
    writer.write(f"POST /upload HTTP/1.1\r\nHost: h\r\nContent-Length: 1000\r\n\r\n{head}".encode())
    async with asyncio.timeout(30):
        while not files_in(Path("state/uploads")):
            await asyncio.sleep(0.01)
        assert await client.upload(task.output, b"meanwhile") == 1
        writer.close()
        while files_in(Path("state/uploads")):
            await asyncio.sleep(0.01)
    await client.finish(task)
    assert (await project.status())["warnings"] == []
