"""The project's HTTP routes: reads each request within its limits, and passes it to its handler."""

from __future__ import annotations

import asyncio
import hmac
import os
import re
import sys
from collections.abc import Awaitable, Callable

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST

from gridloom.deploy.addresses import authority, is_loopback
from gridloom.serve.daemons.assimilator import UNWRITTEN
from gridloom.serve.owner.access import is_own_connection
from gridloom.serve.project.project import Project
from gridloom.serve.project.project_file import ServerSettings
from gridloom.serve.project.state import STORAGE_ERRORS
from gridloom.serve.rpc import codec, messages
from gridloom.serve.web import status
from gridloom.serve.web.accounts import Accounts
from gridloom.serve.web.file_upload_handler import FileUploadHandler
from gridloom.serve.web.scheduler.handle_request import Scheduler
from gridloom.serve.web.scheduler.request import asks_for_work
from gridloom.serve.web.streams import READ_TIMEOUT_S, ExactFileResponse, chunks

_HEAD_BYTES = 16_384
_AUTHENTICATOR = re.compile(rb"<authenticator>\s*([\w-]{0,200})\s*</authenticator>")


class Routes:
    def __init__(self, project: Project, write_results: Callable[[], Awaitable[None]]) -> None:
        self._project = project
        self._write_results = write_results
        self.uploads = FileUploadHandler(project)
        self.accounts = Accounts(project, project.file)
        self._scheduler = Scheduler(project)
        self.owner_token = project.state.keyed_hash("owner")
        """It lets a browser see names and errors, and no more."""
        self.status = status.Status(project)
        self.app = web.Application(middlewares=[_errors_as_statuses])
        self.app.add_routes(
            [
                web.get("/", self._page),
                web.get("/status.json", self._status),
                web.get("/metrics", self._metrics),
                web.get("/get_project_config.php", self._project_config),
                web.get("/{verb:lookup|create}_account.php", self._account),
                web.post("/scheduler", self._scheduler_rpc),
                web.get("/download/{name}", self._download),
                web.post("/upload", self._upload),
            ]
        )

    @property
    def _settings(self) -> ServerSettings:
        return self._project.file.server

    @property
    def is_private(self) -> bool:
        """Whether the user who runs the server needs no link to be known as its owner."""
        return self._settings.url is None and is_loopback(authority(*self._settings.listen)) and sys.platform == "linux"

    def _url(self, request: web.Request) -> str:
        if self._settings.url is None and not re.fullmatch(r"[\w.:\[\]-]{1,200}", request.host, re.ASCII):
            raise web.HTTPBadRequest(text="The Host header is not an address.")
        return self._settings.url or f"{request.scheme}://{request.host}/"

    def _is_owner(self, request: web.Request) -> bool:
        """On loopback, any other Host header comes from a proxy, or from a web page whose name resolves to here."""
        given = request.query.get("owner", "").encode(errors="replace")
        if hmac.compare_digest(given, self.owner_token.encode()):
            return True
        connection = request.get_extra_info("socket")
        return self.is_private and is_loopback(request.host) and bool(connection) and is_own_connection(connection)

    async def _page(self, request: web.Request) -> web.Response:
        text = self.status.page(self._is_owner(request), self._url(request))
        return web.Response(text=text, content_type="text/html", headers=status.PAGE_HEADERS)

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(self.status.figures(self._is_owner(request)))

    async def _metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=status.metrics(self._project), headers={hdrs.CONTENT_TYPE: CONTENT_TYPE_LATEST})

    async def _project_config(self, request: web.Request) -> web.Response:
        name, url = self._project.file.name, self._url(request)
        return _xml(messages.ProjectConfig(name, url, 8, True, account_creation_disabled=not self._settings.sign_up))

    async def _account(self, request: web.Request) -> web.Response:
        name, password_hash = request.query.get("email_addr", ""), request.query.get("passwd_hash", "")
        return _xml(await self.accounts.log_in(name, password_hash, request.match_info["verb"] == "create"))

    async def _scheduler_rpc(self, request: web.Request) -> web.Response:
        """A long request with an unknown key is read no further than that key."""
        project, url, limit = self._project, self._url(request), codec.MAX_BODY_BYTES
        if (request.content_length or 0) > limit:
            raise web.HTTPRequestEntityTooLarge(limit, request.content_length or 0)
        body, account = bytearray(), None
        async for chunk in chunks(request):
            body += chunk
            if len(body) > limit:
                raise web.HTTPRequestEntityTooLarge(limit, len(body))
            if account is None and len(body) > _HEAD_BYTES:
                if (found := _AUTHENTICATOR.search(body, 0, _HEAD_BYTES)) is None:
                    raise codec.Malformed("it does not begin with an account key")
                if (account := self.accounts.authenticate(found[1].decode())) is None:
                    return _xml(self._scheduler.handle(None, messages.SchedulerRequest(), url, request.remote))
        rpc = codec.decode_scheduler_request(bytes(body))
        reply = self._scheduler.handle(self.accounts.authenticate(rpc.authenticator), rpc, url, request.remote)
        is_last_report = reply.result_ack and not project.state.counts("units")["open"]
        found_no_work = asks_for_work(rpc) and not (reply.result or reply.refused)
        if is_last_report or (found_no_work and "results" not in project.warnings and project.state.row(UNWRITTEN)):
            await self._write_results()  # The host may exit now, and a script that waits for it reads the results.
        return _xml(reply)

    async def _download(self, request: web.Request) -> web.StreamResponse:
        """The client checks each file against its MD5 or its signature, so an input that has just changed is safe."""
        project, name = self._project, request.match_info["name"]
        query = "SELECT name FROM units WHERE id = ? AND state IN ('open', 'done')"
        if name in project.app_files:
            path = project.app_files[name].path
        elif unit := project.state.row(query, project.state.id_of("in", name)):
            path = project.file.inputs / os.fsdecode(unit["name"])
        else:
            raise web.HTTPNotFound
        return ExactFileResponse(path, headers={hdrs.CONTENT_TYPE: "application/octet-stream"})

    async def _upload(self, request: web.Request) -> web.Response:
        head = b""
        async with asyncio.timeout(READ_TIMEOUT_S):  # A byte at a time, so that the file stays in the stream.
            while not head.endswith(messages.DATA_MARK) and (byte := await request.content.read(1)):
                head += byte
                if len(head) > _HEAD_BYTES:
                    raise web.HTTPRequestEntityTooLarge(_HEAD_BYTES, len(head))
        return _xml(await self.uploads.handle(codec.decode_upload_head(head), chunks(request)))


@web.middleware
async def _errors_as_statuses(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except codec.TooLarge as error:
        raise web.HTTPRequestEntityTooLarge(codec.MAX_XML_BYTES, text=f"The request is refused: {error}") from None
    except (codec.Malformed, web.RequestPayloadError) as error:
        raise web.HTTPBadRequest(text=f"The request cannot be read: {error}") from None
    except (TimeoutError, ConnectionError):
        raise web.HTTPRequestTimeout from None
    except STORAGE_ERRORS:
        raise web.HTTPServiceUnavailable(text="The project cannot store anything just now.") from None


def _xml(message: messages.Element) -> web.Response:
    return web.Response(body=codec.encode(message), content_type="text/xml")
