"""The project's routes."""

from __future__ import annotations

import asyncio
import hmac
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST

from gridloom.deploy.addresses import authority, is_loopback
from gridloom.serve import markup, status, wire
from gridloom.serve.accounts import Accounts
from gridloom.serve.notices import STORAGE_ERRORS
from gridloom.serve.project import Project
from gridloom.serve.scheduler import Scheduler
from gridloom.serve.uploads import Uploads

SILENCE_S = 60.0
"""A body of which nothing more arrives for so long is given up."""
_HEAD_BYTES = 16_384
_AUTHENTICATOR = re.compile(rb"<authenticator>\s*([\w-]{0,200})\s*</authenticator>")
_PAGE_POLICY = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


class _Download(web.FileResponse):
    async def prepare(self, request: web.BaseRequest) -> Any:
        """Told that the client takes gzip, aiohttp would send `a.gz` for `a`, and both may be inputs."""
        ranges = {hdrs.RANGE: request.headers[hdrs.RANGE]} if hdrs.RANGE in request.headers else {}
        return await super().prepare(request.clone(headers=ranges))


class Face:
    def __init__(self, project: Project, uploads: Uploads, write_results: Callable[[], Awaitable[None]]) -> None:
        self._write_results = write_results
        self._project = project
        self._uploads = uploads
        self._accounts = Accounts(project)
        self._scheduler = Scheduler(project, self._accounts)
        self.owner_token = project.state.seal("owner")
        self.is_private = project.file.url is None and is_loopback(authority(*project.file.listen))
        self.app = web.Application(middlewares=[_refusals])
        self.app.add_routes(
            [
                web.get("/", self._page),
                web.get("/status.json", self._status),
                web.get("/metrics", self._metrics),
                web.get("/get_project_config.php", self._config),
                web.get("/{verb:lookup|create}_account.php", self._join),
                web.post("/scheduler", self._schedule),
                web.get("/download/{name}", self._download),
                web.post("/upload", self._upload),
            ]
        )

    def _url(self, request: web.Request) -> str:
        if self._project.file.url is not None:
            return self._project.file.url
        if not re.fullmatch(r"[\w.:\[\]-]{1,200}", request.host, re.ASCII):
            raise web.HTTPBadRequest(text="The Host header is not an address.")
        return f"http://{request.host}/"

    def _is_owner(self, request: web.Request) -> bool:
        """A name that is not this machine's own is that of a proxy, or of a web page that resolves to it."""
        given = request.query.get("owner", "").encode(errors="replace")
        local = self.is_private and is_loopback(request.host)
        return local or hmac.compare_digest(given, self.owner_token.encode())

    async def _page(self, request: web.Request) -> web.Response:
        text = status.page(self._project, self._is_owner(request), self._url(request))
        return web.Response(text=text, content_type="text/html", headers=_PAGE_POLICY)

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(status.status(self._project, self._is_owner(request)))

    async def _metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=status.metrics(self._project), headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_LATEST})

    async def _config(self, request: web.Request) -> web.Response:
        file = self._project.file
        return _xml(wire.ProjectConfig(file.name, self._url(request), 8, True, not file.sign_up))

    async def _join(self, request: web.Request) -> web.Response:
        name, password_hash = request.query.get("email_addr", ""), request.query.get("passwd_hash", "")
        return _xml(await self._accounts.join(name, password_hash, request.match_info["verb"] == "create"))

    async def _schedule(self, request: web.Request) -> web.Response:
        """A stranger's request is read no further than its key."""
        url, limit = self._url(request), markup.MAX_BODY_BYTES
        if (request.content_length or 0) > limit:
            raise web.HTTPRequestEntityTooLarge(limit, request.content_length or 0)
        body, known = bytearray(), False
        async for chunk in _chunks(request):
            body += chunk
            if len(body) > limit:
                raise web.HTTPRequestEntityTooLarge(limit, len(body))
            if not known and len(body) > _HEAD_BYTES:
                found = _AUTHENTICATOR.search(body, 0, _HEAD_BYTES)
                if found is None:
                    raise markup.Malformed("it does not begin with an account key")
                known = self._accounts.owner_of(found[1].decode()) is not None
                if not known:
                    return _xml(self._scheduler.answer(wire.SchedulerRequest(), url))
        reply = self._scheduler.answer(markup.read_request(bytes(body)), url)
        if reply.result_ack and not self._project.counts("units")["open"]:
            await self._write_results()  # So a script that waits for its volunteers finds the last result too.
        return _xml(reply)

    async def _download(self, request: web.Request) -> web.StreamResponse:
        """The client checks each file against its MD5 or its signature, so an input that has just changed is safe."""
        project, name = self._project, request.match_info["name"]
        query = "SELECT name FROM units WHERE id = ? AND state IN ('open', 'done')"
        if name in project.release.by_name:
            path = project.release.by_name[name].path
        elif unit := project.state.row(query, project.state.number("in", name)):
            path = project.file.inputs / os.fsdecode(unit["name"])
        else:
            raise web.HTTPNotFound
        return _Download(path, headers={hdrs.CONTENT_TYPE: "application/octet-stream"})

    async def _upload(self, request: web.Request) -> web.Response:
        chunks, start = _chunks(request), b""
        while wire.DATA_MARK not in start and len(start) <= _HEAD_BYTES and (chunk := await anext(chunks, b"")):
            start += chunk
        head, _, first = start.partition(wire.DATA_MARK)
        if len(head) > _HEAD_BYTES:
            raise web.HTTPRequestEntityTooLarge(_HEAD_BYTES, len(head))

        async def data() -> AsyncIterator[bytes]:
            yield first
            async for chunk in chunks:
                yield chunk

        asked = markup.read_upload(head)
        if asked.file_upload is None:
            return _xml(self._uploads.size_held(asked.get_file_size or ""))
        return _xml(await self._uploads.receive(asked.file_upload, data()))


@web.middleware
async def _refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except markup.TooLarge as error:
        raise web.HTTPRequestEntityTooLarge(markup.MAX_XML_BYTES, text=f"The request is refused: {error}") from None
    except (markup.Malformed, web.RequestPayloadError) as error:
        raise web.HTTPBadRequest(text=f"The request cannot be read: {error}") from None
    except (TimeoutError, ConnectionError):
        raise web.HTTPRequestTimeout from None
    except STORAGE_ERRORS:
        raise web.HTTPServiceUnavailable(text="The project cannot store anything just now.") from None


async def _chunks(request: web.Request) -> AsyncIterator[bytes]:
    while chunk := await asyncio.wait_for(request.content.readany(), SILENCE_S):
        yield chunk


def _xml(element: wire.Element) -> web.Response:
    return web.Response(body=markup.write(element), content_type="text/xml")
