"""A volunteer's HTTP requests to a project, in BOINC's protocol."""

from __future__ import annotations

import asyncio
import hashlib
import re
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import aiohttp

from gridloom.deploy.addresses import cause_of
from gridloom.model.errors import InputError
from gridloom.serve.files import CHUNK_BYTES, md5_of
from gridloom.serve.rpc import codec, messages

_RPC_TIMEOUT = aiohttp.ClientTimeout(total=120)
_TRANSFER_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=120)

TRANSIENT_ERRORS = (aiohttp.ClientError, TimeoutError, codec.Malformed)


class TransferFailed(Exception):
    """A permanent failure: trying again would not help."""


class HttpClient:
    def __init__(self) -> None:
        self.session = aiohttp.ClientSession(timeout=_TRANSFER_TIMEOUT, raise_for_status=True)
        self._scheduler_url = ""

    async def find_scheduler(self, url: str, patience_s: float) -> None:
        """Reads the scheduler's address from the project's master page."""
        deadline, page = time.monotonic() + patience_s, None
        while page is None:
            try:
                page = await self._fetch("GET", url, timeout=_RPC_TIMEOUT)
            except TRANSIENT_ERRORS as error:
                if time.monotonic() > deadline or isinstance(error, aiohttp.ClientResponseError):
                    raise OSError(f"no project answers at {url}: {describe(error)}") from None
                await asyncio.sleep(0.25)
        if (found := re.search(rb"<scheduler>\s*(https?://[!-;=-~]+)\s*</scheduler>", page)) is None:
            raise InputError(f"{url} is not the page of a BOINC project", "Use the address that its server printed.")
        self._scheduler_url = found[1].decode()

    async def scheduler_rpc(self, request: messages.SchedulerRequest) -> messages.SchedulerReply:
        body = await self._fetch("POST", self._scheduler_url, data=codec.encode(request), timeout=_RPC_TIMEOUT)
        return codec.decode(messages.SchedulerReply, body)

    async def download(self, file: messages.FileInfo, path: Path) -> str:
        """Returns the MD5 of what arrived."""
        md5, room = hashlib.md5(), file.nbytes or 0
        async with self.session.get(file.download_url or "", raise_for_status=False) as response:
            if response.status in (403, 404):
                raise TransferFailed("the project no longer has one of its files")
            response.raise_for_status()
            with path.open("wb") as copy:
                async for chunk in response.content.iter_chunked(CHUNK_BYTES):
                    if (room := room - len(chunk)) < 0:
                        raise TransferFailed("one of its files is longer than the project said")
                    md5.update(chunk)
                    copy.write(chunk)
        return md5.hexdigest()

    async def upload(self, file: messages.FileInfo, path: Path) -> None:
        size, md5 = path.stat().st_size, await asyncio.to_thread(md5_of, path)
        head = codec.encode_upload_head(messages.FileUpload(name=file.name, nbytes=size, md5_cksum=md5))

        async def chunks() -> AsyncIterator[bytes]:
            yield head
            with path.open("rb") as output:
                while chunk := output.read(CHUNK_BYTES):
                    yield chunk

        length = {"Content-Length": str(len(head) + size)}
        body = await self._fetch("POST", file.upload_url or "", data=chunks(), headers=length)
        reply = codec.decode(messages.DataServerReply, body)
        if reply.status == messages.GIVE_UP:
            raise TransferFailed(f"the output was refused: {reply.message}")
        if reply.status != messages.STORED:
            raise aiohttp.ClientError(reply.message)

    async def _fetch(self, method: str, url: str, **options: Any) -> bytes:
        body = bytearray()
        async with self.session.request(method, url, **options) as response:
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > codec.MAX_BODY_BYTES:
                    raise codec.Malformed("its answer is too long")
        return bytes(body)


def describe(error: BaseException) -> str:
    if isinstance(error, aiohttp.ClientResponseError):
        return f"it answered {error.status} {error.message}"
    return cause_of(getattr(error, "os_error", error))
