"""A volunteer's calls to a project, in BOINC's own protocol."""

from __future__ import annotations

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator
from pathlib import Path

import aiohttp

from gridloom.deploy.addresses import cause_of
from gridloom.serve import markup, wire

_CALL = aiohttp.ClientTimeout(total=120)
_TRANSFER = aiohttp.ClientTimeout(sock_connect=30, sock_read=120)
_CHUNK_BYTES = 1 << 18

TRY_AGAIN = (aiohttp.ClientError, TimeoutError, markup.Malformed)
"""The errors of a server that is away for now."""


class TaskFailed(Exception):
    """Trying again would not help."""


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=_TRANSFER, raise_for_status=True)


def why(error: BaseException) -> str:
    if isinstance(error, aiohttp.ClientResponseError):
        return f"it answered {error.status} {error.message}"
    return cause_of(getattr(error, "os_error", error))


async def find_scheduler(session: aiohttp.ClientSession, url: str) -> str | None:
    async with session.get(url, timeout=_CALL) as response:
        found = re.search(rb"<scheduler>\s*(https?://[!-;=-~]+)\s*</scheduler>", await _body(response))
    return found[1].decode() if found else None


async def call(session: aiohttp.ClientSession, url: str, request: wire.SchedulerRequest) -> wire.SchedulerReply:
    async with session.post(url, data=markup.write(request), timeout=_CALL) as response:
        return markup.read(wire.SchedulerReply, await _body(response))


async def download(session: aiohttp.ClientSession, file: wire.FileInfo, path: Path) -> str:
    """Returns the MD5 of what came."""
    md5, room = hashlib.md5(), file.nbytes or 0
    async with session.get(file.download_url or "", raise_for_status=False) as response:
        if response.status in (403, 404):
            raise TaskFailed("the project no longer has one of its files")
        response.raise_for_status()
        with path.open("wb") as copy:
            async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
                if (room := room - len(chunk)) < 0:
                    raise TaskFailed("one of its files is longer than the project said")
                md5.update(chunk)
                copy.write(chunk)
    return md5.hexdigest()


async def upload(session: aiohttp.ClientSession, file: wire.FileInfo, path: Path) -> None:
    size = path.stat().st_size
    head = markup.write_upload(
        wire.FileUpload(name=file.name, nbytes=size, md5_cksum=await asyncio.to_thread(_md5, path))
    )

    async def body() -> AsyncIterator[bytes]:
        yield head
        with path.open("rb") as output:
            while chunk := output.read(_CHUNK_BYTES):
                yield chunk

    length = {"Content-Length": str(len(head) + size)}
    async with session.post(file.upload_url or "", data=body(), headers=length) as response:
        reply = markup.read(wire.DataServerReply, await _body(response))
    if reply.status == wire.GIVE_UP:
        raise TaskFailed(f"the output was refused: {reply.message}")
    if reply.status != wire.STORED:
        raise aiohttp.ClientError(reply.message)


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()


async def _body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > markup.MAX_BODY_BYTES:
            raise markup.Malformed("its answer is too long")
    return bytes(body)
