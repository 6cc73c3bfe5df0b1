"""Carries out the requests to a live run, in the launcher's thread, and records them in the run's folder."""

from __future__ import annotations

import gc
import itertools
import queue
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from gridloom.deploy.launcher.steering import Steering
from gridloom.model.errors import InputError, describe_os_error, located
from gridloom.model.hosts.host import matching
from gridloom.model.settings import fold, positive
from gridloom.model.units import parse_number
from gridloom.protocol.output import Rows, RunListener
from gridloom.runs.control import edits, requests, views
from gridloom.runs.control.ending import ended, replay_doubts
from gridloom.runs.control.logs import Followers
from gridloom.runs.control.server import Call, serving
from gridloom.runs.control.spool import Spool
from gridloom.runs.folder import copied_places, write_scenario
from gridloom.scenario.build import Scenario, rebuilt
from gridloom.scenario.inputs import Inputs

MIN_SPEEDUP, MAX_SPEEDUP = 1e-6, 1e9
_COLUMNS = ("time_s", "action", "text")
_MAX_TEXT = 500


@contextmanager
def controlling(scenario: Scenario, folder: Path, nodes: int, listener: RunListener) -> Iterator[Controller]:
    """For the time of a live run. It changes `scenario` in place, whose systems then give the run's figures."""
    with closing(Spool(listener, folder)) as spool:
        with serving(folder) as calls:
            yield (controller := Controller(scenario, folder, nodes, spool, calls))
        try:
            controller.renew_systems()
        except InputError as error:  # A user's system may refuse faults that were added.
            controller.warnings.append(f"the run cannot be replayed, as its scenario is no longer valid: {error}")


class Controller:
    def __init__(
        self, scenario: Scenario, folder: Path, nodes: int, spool: Spool, calls: queue.SimpleQueue[Call]
    ) -> None:
        self.listener = spool
        """The launcher must give its output to this."""
        self.warnings: list[str] = []
        """For the run's summary."""
        self.steered = False
        self._scenario = scenario
        self._changed = False
        """Whether the scenario has changed since its systems were built."""
        self._folder = folder
        self._nodes = nodes
        self._calls = calls
        self._copies = copied_places(scenario)
        self._file_numbers = itertools.count(1)
        self._followers = Followers()
        self._stopping = False

    def serve(self, steering: Steering) -> None:
        """Answers the requests that are waiting."""
        for _ in range(self._calls.qsize()):
            call = self._calls.get()
            try:
                if isinstance(call.request, requests.Logs):
                    hosts = self._scenario.plan.hosts
                    self._followers.add(call, {hosts[i].name: i for i in matching(hosts, call.request.hosts)})
                    call.reply(b"[]")
                    continue
                if call.open:
                    call.reply(self._answer(call.request, steering))
            except InputError as error:
                call.refuse(error)
            call.end()
        self._followers.serve(steering)

    def renew_systems(self) -> None:
        """Replaces the systems by those of the changed scenario, so that the figures are the ones of its replay."""
        if self._changed:
            scenario, plan, self._changed = self._scenario, self._scenario.plan, False
            newer = rebuilt(scenario, {})
            self.listener.replay(newer, self._nodes)
            scenario.systems[:], scenario.inputs, plan.observers = newer.systems, newer.inputs, newer.plan.observers
            plan.host_faults, plan.clock_faults = newer.plan.host_faults, newer.plan.clock_faults
            gc.collect()  # Otherwise the old systems would stay for long: the command line collects seldom.

    def _answer(self, request: requests.Request, steering: Steering) -> object:
        match request:
            case requests.Status():
                return views.status(self._scenario, steering)
            case requests.Where():
                return views.where(self._scenario, steering, request.hosts)
            case requests.State():
                return views.state(self._scenario, steering, request.agent)
        if self._stopping:
            raise InputError("the run is stopping")
        speedup = _read_speedup(request.factor) if isinstance(request, requests.Speedup) else None
        if isinstance(request, requests.Speedup | requests.Pause) and steering.cluster.mode.real_time:
            raise InputError('a run with shaping = false or compute = "real" is tied to real time, and keeps its pace')
        if isinstance(request, requests.Pause if steering.paused else requests.Resume):
            return {"time_s": views.time_of(steering), "action": None, "warnings": []}
        warned = set(self._scenario.inputs.warnings)
        try:
            at_s = steering.hold(later=isinstance(request, requests.Heal | requests.Stop))
            text, details = self._act(request, at_s, steering)
        except InputError:
            steering.release()
            raise
        steering.release(speedup)
        if isinstance(request, requests.AddHosts | requests.Submit):
            self.renew_systems()
        warnings = [own for own in self._scenario.inputs.warnings if own not in warned] + details.pop("warnings", [])
        self.warnings += warnings
        if text:
            self.steered = True
            row = [at_s, text.split()[0], text[:_MAX_TEXT] + "..." * (len(text) > _MAX_TEXT)]
            self.listener.take(Rows(requests.ACTIONS_TABLE, "ctl", _COLUMNS, [row]))
        return {"time_s": at_s, "action": text or None, "warnings": warnings} | details

    def _act(self, request: requests.Request, at_s: float, steering: Steering) -> tuple[str, dict[str, Any]]:
        """Returns the action as a command, which is empty if nothing was to do, and details for the caller."""
        scenario, finished = self._scenario, steering.cluster.finished
        match request:
            case requests.Fault():
                self._revise(edits.with_fault(scenario, at_s, request.table), steering)
                return f"fault {edits.as_words(request.table)}", {}
            case requests.Heal():
                new, healed = edits.healed(scenario, at_s, request.hosts)
                if healed:
                    self._revise(new, steering)
                return " ".join(["heal", *request.hosts]) if healed else "", {"healed": healed}
            case requests.AddHosts():
                return self._add_hosts(request, at_s, steering)
            case requests.Submit():
                with self._job_file(request, steering) as table:
                    new, name = edits.with_jobs(scenario, at_s, request.name, table, finished)
                    self._revise(new, steering)
                return f"submit {edits.as_words(request.table)} --name {name}", {"name": name}
            case requests.Speedup():
                return f"speedup {_read_speedup(request.factor):g}", {}
            case requests.Stop():
                return "stop", self._stop(at_s, steering)
        steering.paused = isinstance(request, requests.Pause)
        return "pause" if steering.paused else "resume", {}

    def _add_hosts(self, request: requests.AddHosts, at_s: float, steering: Steering) -> tuple[str, dict[str, Any]]:
        """The new hosts go to the nodes that have hosts of their group, those with the fewest hosts first."""
        old, cluster = self._scenario, steering.cluster
        new, name, group = edits.with_hosts(old, at_s, request.count, request.group, request.name, request.table)
        edits.check_growth(old, new, cluster.finished)
        hosts_on, count = Counter(cluster.node_of_host), len(new.plan.groups[name])
        nodes = {cluster.node_of_host[host] for host in old.plan.groups[group]}
        nodes = {node for node in nodes if cluster.nodes[node].state == "up"} or nodes
        turns = itertools.cycle(sorted(nodes, key=lambda node: (hosts_on[node], node)))
        self._revise(new, steering, list(itertools.islice(turns, count)))
        words = ["add-hosts", str(count), edits.as_words(request.table), f"--to {group} --name {name}"]
        return " ".join(filter(None, words)), {"group": name, "hosts": count}

    @contextmanager
    def _job_file(self, request: requests.Submit, steering: Steering) -> Iterator[dict[str, Any]]:
        """Yields the request's table. A file that is new to the run is replaced by a copy in the run folder."""
        key = next((key for key in request.table if fold(key) == "file"), "")
        written = request.table.get(key)
        if not (key and isinstance(written, str)) or written in self._scenario.inputs.named:
            yield request.table
            return
        if any(node.connection.machine.access != "local" for node in steering.cluster.nodes):
            raise InputError("other machines have only the files that the run started with", "Give the keys of jobs.")
        (reader := Inputs(Path(request.folder))).read_kind("jobs", written)  # So that errors name the user's file.
        source = reader.named[written]
        place = Path("inputs", "submitted", str(next(self._file_numbers)), source.name)
        copy = self._folder.resolve() / place
        self._copies[copy], self._scenario.inputs.named[str(copy)] = place, copy
        try:
            try:
                copy.parent.mkdir(parents=True)
                shutil.copyfile(source, copy)
            except OSError as error:
                raise _not_recorded(error) from None
            yield request.table | {key: str(copy)}
        except InputError:
            shutil.rmtree(copy.parent, ignore_errors=True)
            raise

    def _stop(self, at_s: float, steering: Steering) -> dict[str, Any]:
        """A scenario may not be valid with so short a duration, as within its warm-up. It is then interrupted."""
        self._stopping, steering.paused = True, False
        try:
            doubts = dict.fromkeys(replay_doubts(self._scenario, new := ended(self._scenario, at_s)))
            self._revise(new, steering)
        except InputError as error:
            self.listener.stop = True
            why = InputError(error.problem, place=error.place)
            return {"warnings": [f"the run is interrupted and not complete, as it cannot be so short: {why}."]}
        return {"warnings": [f"a replay may differ from this run, since {why}." for why in doubts]}

    def _revise(self, new: Scenario, steering: Steering, nodes_of_added: list[int] | None = None) -> None:
        """Nothing changes unless the run folder has the new scenario."""
        try:
            write_scenario(new, self._copies, self._folder)
        except OSError as error:
            raise _not_recorded(error) from None
        scenario, plan, self._changed = self._scenario, self._scenario.plan, True
        scenario.document, scenario.faults = new.document, new.faults
        plan.duration_s, plan.hosts, plan.groups = new.plan.duration_s, new.plan.hosts, new.plan.groups
        plan.network, plan.placements, plan.first_added = new.plan.network, new.plan.placements, new.plan.first_added
        plan.take_faults(new.plan)
        steering.cluster.node_of_host += nodes_of_added or []
        steering.revise()
        gc.collect(0)  # Writing a scenario leaves a cycle that holds it.


def _not_recorded(error: OSError) -> InputError:
    return InputError(f"the action cannot be recorded: {describe_os_error(error).rstrip('.')}")


def _read_speedup(factor: object) -> float:
    with located(place="speedup"):
        if not MIN_SPEEDUP <= (speedup := float(positive(parse_number)(factor))) <= MAX_SPEEDUP:
            raise InputError(f"{speedup:g} is out of range", f"Give {MIN_SPEEDUP:g} to {MAX_SPEEDUP:g}.")
    return speedup
