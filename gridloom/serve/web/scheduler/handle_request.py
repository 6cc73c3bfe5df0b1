"""Answers one scheduler request: finds its host, takes its reports, and fills the reply."""

from __future__ import annotations

from sqlite3 import Row

from gridloom.model.units import HOUR
from gridloom.serve.daemons.validator import UNANSWERED
from gridloom.serve.logs import log
from gridloom.serve.project.project import CREDIT_HALF_LIFE_S, Project
from gridloom.serve.rpc.code_signing import same_key
from gridloom.serve.rpc.messages import Named, SchedulerReply, SchedulerRequest
from gridloom.serve.web.scheduler.hosts import MAX_HOSTS_PER_ACCOUNT, Hosts
from gridloom.serve.web.scheduler.reports import take_report, unwanted
from gridloom.serve.web.scheduler.request import asks_for_work
from gridloom.serve.web.scheduler.send import send_work

MAX_REFUSALS = 100
"""How many callers without a host are remembered. Until the oldest has been silent for an hour, no more are logged."""
CALL_SPACING_S, LONGEST_DELAY_S = 15.0, 600.0
"""The stock client makes one call in 5 s, and those that projects have asked for go first. So each project asks for
its resource share of one call in `CALL_SPACING_S`, which leaves the client time for other projects' reports."""


class Scheduler:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._hosts = Hosts(project)

    def handle(self, account: str | None, request: SchedulerRequest, url: str, peer: str | None) -> SchedulerReply:
        """`account` is None for an unknown key. `url` is the project's address as the client at `peer` sees it."""
        project, key = self._project, self._project.state.signer.public_key
        if account is None:
            told = "The account key is not known here. Ask the project's owner for one."
            return self._refuse(peer, "its account key is unknown or banned", told)
        if request.code_sign_key and not same_key(request.code_sign_key, key):
            told = "This project has another signing key than when you joined. Remove it and join again."
            return self._refuse(peer, "it holds another signing key, and must leave and join again", told)
        with project.transaction() as server:
            host = self._hosts.identify(account, request)
            if host is None:
                full = f"has {MAX_HOSTS_PER_ACCOUNT:,} hosts already"
                return self._refuse(peer, f"the account {account} {full}", f"This account {full}.")
            for report in request.result:
                take_report(project, server, host, report)
            reply = SchedulerReply(
                project_name=project.file.name,
                user_name=account,
                next_rpc_delay=self._next_rpc_delay(request),
                send_full_workload=project.file.setup.reads_held,
                dont_use_dcf=True,
                hostid=None if host["id"] == request.hostid else host["id"],
                code_sign_key=None if request.code_sign_key else key,
                result_ack=[Named(report.name) for report in request.result],
                result_abort=unwanted(project.state, host["id"], request.other_results),
            )
            self._add_credit(reply, host)
            if asks_for_work(request):
                send_work(project, server, host["id"], request, reply, url)
                reply.validating = bool(request.gridloom_version) and not reply.result and self._is_validating()
        self._hosts.answered(host["id"], request)
        return reply

    def _refuse(self, peer: str | None, cause: str, told: str) -> SchedulerReply:
        refusals, now, key = self._project.refusals, self._project.now(), (peer or "an unknown address", cause)
        if key not in refusals and len(refusals) >= MAX_REFUSALS and min(refusals.values()) < now - HOUR:
            del refusals[min(refusals, key=refusals.__getitem__)]
        if key in refusals or len(refusals) < MAX_REFUSALS:
            if key not in refusals:
                log.warning("A host at %s is turned away: %s", *key)
            refusals[key] = now
        return SchedulerReply(message=told, refused=True, request_delay=60.0)

    def _is_validating(self) -> bool:
        project = self._project
        has_validator = any(app.work.validator for app in project.file.apps.values())
        return has_validator and "validator" not in project.warnings and bool(project.state.row(UNANSWERED))

    def _next_rpc_delay(self, request: SchedulerRequest) -> float:
        setup = self._project.file.setup
        if request.gridloom_version:  # It works for this project alone.
            return setup.reconnect_s
        shared_s = min(LONGEST_DELAY_S, CALL_SPACING_S / max(1e-9, request.resource_share_fraction))
        return max(setup.reconnect_s, setup.settings.next_rpc_delay or 0.0, shared_s)

    def _add_credit(self, reply: SchedulerReply, host: Row) -> None:
        """All hosts' recent credit decays together, once an hour."""
        state, now = self._project.state, self._project.now()
        if (passed_s := now - state.fact("credit_decayed", 0.0)) > HOUR:
            state.execute("UPDATE hosts SET recent_credit = recent_credit * ?", 0.5 ** (passed_s / CREDIT_HALF_LIFE_S))
            state.update_fact("credit_decayed", now)
        query = "SELECT sum(credit), sum(recent_credit) FROM hosts WHERE"
        reply.host_total_credit, reply.host_expavg_credit = state.row(f"{query} id = ?", host["id"])
        reply.user_total_credit, reply.user_expavg_credit = state.row(f"{query} account = ?", host["account"])
