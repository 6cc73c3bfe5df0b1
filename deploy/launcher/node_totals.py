"""One node's figures over all its lives. Each process counts from zero, and the launcher adds them up."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from gridloom.deploy.control import Usage
from gridloom.deploy.node.journal import Load, News
from gridloom.kernel.engine import Backend, Engine
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.messaging.link_model import LinkModel
from gridloom.kernel.tasks.activity import TaskRunner
from gridloom.protocol.output import NodeReport, Output, Progress, Total, Totals
from gridloom.protocol.plan import Options, Plan
from gridloom.simclock.cpu.processor import Cpu

SKIPPED_STARTS = 1000
"""Added to incarnations when a node's last moments are unknown, so that none of them is used twice."""
_JUST_AFTER_START_S = 1e-9


class Account:
    def __init__(self, node: int, plan: Plan) -> None:
        self.heard = 0
        """The serial number of its last news."""
        self.heard_s = 0.0
        self.absences: list[tuple[float, float]] = []
        self.skipped_starts = 0
        self.usages = [Usage()]
        """One for each life."""
        self._node = node
        self._plan = plan
        self._past: dict[object, Total] = {}
        self._totals: dict[object, Total] = {}
        self._unsampled: list[Total] = []
        self._past_traffic = self._traffic = (0, 0.0, 0)
        self._past_busy_s: defaultdict[int, float] = defaultdict(float)
        self._past_flop: defaultdict[int, float] = defaultdict(float)
        self._loads: dict[int, Load] = {}

    def hear(self, news: News) -> Iterator[Output]:
        self.heard, self.heard_s = news.serial, news.pulse.time_s
        self._loads |= news.loads
        progress = news.pulse
        changed = self._with_past(progress.changed)
        self._totals |= {_key(total): total for total in changed}
        messages, size, lost = self._past_traffic
        self._traffic = messages + progress.messages, size + progress.bytes, lost + progress.lost
        yield Progress(self._node, progress.time_s, changed, *self._traffic, progress.backlog)
        for output in news.outputs:
            if isinstance(output, Totals):
                output.changed, self._unsampled = [*self._unsampled, *self._with_past(output.changed)], []
            yield output

    @property
    def died_s(self) -> float:
        """When its hosts crashed, if its last news was its last. Agents have started at 0, and none has ended."""
        return min(max(self.heard_s, _JUST_AFTER_START_S), math.nextafter(self._plan.horizon_s, 0))

    def close_life(self, back_s: float) -> None:
        """All that its last process recorded has been heard, or never will be."""
        for host, (since_s, busy_s, flop, cores, speed) in self._loads.items():
            until_s, profile = max(since_s, self.heard_s), self._plan.hosts[host].speed_profile
            area = until_s - since_s if profile is None else profile.integral(until_s) - profile.integral(since_s)
            self._past_busy_s[host] += busy_s + cores * (until_s - since_s)
            self._past_flop[host] += flop + cores * speed * area
        self._loads = {}
        self._past, self._unsampled = dict(self._totals), list(self._totals.values())
        self._past_traffic = self._traffic
        since_s = self.died_s
        if self.absences and since_s <= self.absences[-1][1]:
            since_s = self.absences.pop()[0]
        self.absences.append((since_s, max(back_s, math.nextafter(since_s, math.inf))))

    def whole(self, report: NodeReport) -> NodeReport:
        """The report of its last process, with what the earlier ones did."""
        messages, size, lost = self._past_traffic
        totals = self._totals | {_key(total): total for total in self._with_past(report.totals)}
        for use in report.hosts:
            use.busy_core_s += self._past_busy_s.get(use.host, 0.0)
            use.done_flop += self._past_flop.get(use.host, 0.0)
        return msgspec.structs.replace(
            report,
            messages=report.messages + messages,
            bytes=report.bytes + size,
            lost=report.lost + lost,
            totals=list(totals.values()),
        )

    def stand_in(self, homes: Sequence[int], end_s: float) -> NodeReport:
        """The report of a node that is down at the end."""
        self.close_life(math.inf)
        clock = Clock()
        machinery = Backend(clock, TaskRunner(), LinkModel(), Cpu, lambda output: None, None, self._node, homes)
        engine = Engine(self._plan, Options(), machinery)
        engine.replay_outages(self.absences, self.absences[-1][0])
        use = engine.finish(end_s).hosts
        return self.whole(NodeReport(end_s, 0, 0.0, 0, "", [], use, [], None))

    def _with_past(self, totals: Iterable[Total]) -> list[Total]:
        return [total.plus(past) if (past := self._past.get(_key(total))) else total for total in totals]


def _key(total: Total) -> object:
    return total.system, total.name, total.labels
