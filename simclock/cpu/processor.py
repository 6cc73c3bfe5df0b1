"""A host's cores, shared among its running jobs by weight, each up to its own number of cores.

A job that has the host to itself, as most do, is in no lane: with many hosts, each object less to touch is a cache miss
less.
"""

from __future__ import annotations

import math

from mypy_extensions import mypyc_attr

from gridloom.kernel.events.clock import Clock
from gridloom.kernel.tasks.activity import Owner
from gridloom.kernel.tasks.jobs import Job, Processor
from gridloom.model.hosts.host import Host
from gridloom.model.profile import Profile
from gridloom.simclock.cpu.job_classes import Lane


@mypyc_attr(free_list_len=1)
class SharedJob(Job):
    """Of a host's running jobs, only the first to end is queued on the clock."""

    def __init__(self, owner: Owner, cpu: Cpu, flop: float, cores: float, weight: float) -> None:
        super().__init__(owner)
        self.cpu = cpu
        self.cores = cores
        self.weight = weight
        self.lane: Lane | None = None
        self.tag = flop
        """The flop that remain. In a lane, it counts from the lane's `work`, and `used_s` from its `cpu_s`."""
        self.used_s = 0.0

    @property
    def remaining(self) -> float:
        done = self._share() * self.cpu.flop_since()
        return max(0.0, self.tag - (done if self.lane is None else self.lane.work + done))

    @property
    def cpu_s(self) -> float:
        used = self._share() * self.cpu.seconds_since()
        return self.used_s + (used if self.lane is None else self.lane.cpu_s + used)

    def begin(self) -> None:
        self.cpu.add(self)

    def act(self) -> None:
        """It ends because its time has come, whatever rounding has left of it."""
        self.finish()
        self.tag = 0.0

    def suspend(self) -> None:
        if self.running:
            self.cpu.remove(self)

    def resume(self) -> None:
        if self.held and not self.running:
            self.cpu.add(self)

    def finish(self) -> None:
        self.suspend()
        super().finish()

    def kill(self) -> None:
        self.suspend()
        super().kill()

    def _share(self) -> float:
        return 0.0 if not self.running else self.cores if self.lane is None else self.lane.share


class Cpu(Processor):
    """Reading a job's progress changes no state, so watching a run cannot change its rounding."""

    def __init__(self, clock: Clock, host: Host) -> None:
        self._clock = clock
        self._speed = float(host.speed)
        self._cores = float(host.cores)
        self._profile: Profile | None = host.speed_profile
        self._first: SharedJob | None = None
        """The running job that ends first."""
        self._lanes: list[Lane] | None = None
        """In order of cores over weight, the first to reach its cap first. None while no two jobs have met."""
        self._on = False
        self._updated = 0.0
        self._area = 0.0
        """The integral of the speed factor up to `_updated`."""
        self._busy_s = 0.0
        self._done_flop = 0.0
        """By all its jobs, up to `_updated`."""
        self._on_s = 0.0
        self._on_area = 0.0

    def job(self, owner: Owner, flop: float, cores: float, weight: float) -> Job:
        return SharedJob(owner, self, flop, min(cores, self._cores), weight)

    def switch(self, on: bool) -> None:
        if on != self._on:
            self._update()
            self._on = on
            sign = -1.0 if on else 1.0
            self._on_s += sign * self._updated
            self._on_area += sign * self._area
            self._plan()

    def round_off(self) -> bool:
        first = self._first
        now = self._clock.now
        if first is None or first.ticket < 0 or not now < first.time <= now * (1 + 1e-12):
            return False
        self._clock.schedule(first, now)
        return True

    def use(self) -> tuple[float, float, float]:
        self._update()
        if self._on:
            return self._on_s + self._updated, self._busy_s, (self._on_area + self._area) * self._peak_speed()
        return self._on_s, self._busy_s, self._on_area * self._peak_speed()

    def flop_done(self) -> float:
        self._update()
        return self._done_flop

    def seconds_since(self) -> float:
        return self._clock.now - self._updated if self._on else 0.0

    def flop_since(self) -> float:
        """What one core has done since the jobs were last brought up to date."""
        return (self._area_now() - self._area) * self._speed if self._on else 0.0

    def add(self, job: SharedJob) -> None:
        self._update()
        job.running = True
        if self._first is None:
            self._first = job
        else:
            if self._lanes is None:
                self._enlane(self._first)
            self._enlane(job)
        self._plan()

    def remove(self, job: SharedJob) -> None:
        self._update()
        job.running = False
        if job is self._first:
            self._clock.cancel(job)
            self._first = None
        lane = job.lane
        if lane is not None and self._lanes is not None:
            lane.remove(job)
            if not lane.jobs:
                self._lanes.remove(lane)
                self._lanes = self._lanes or None
            self._plan()

    def _peak_speed(self) -> float:
        return self._speed

    def _area_now(self) -> float:
        return self._clock.now if self._profile is None else self._profile.integral(self._clock.now)

    def _update(self) -> None:
        now = self._clock.now
        if now == self._updated:
            return
        area = self._area_now()
        first = self._first
        if self._on and first is not None:
            seconds = now - self._updated
            flop = (area - self._area) * self._speed
            if self._lanes is None:
                first.tag -= first.cores * flop
                first.used_s += first.cores * seconds
                self._busy_s += first.cores * seconds
                self._done_flop += first.cores * flop
            else:
                for lane in self._lanes:
                    lane.work += lane.share * flop
                    lane.cpu_s += lane.share * seconds
                    self._busy_s += lane.share * seconds * lane.size()
                    self._done_flop += lane.share * flop * lane.size()
        self._updated = now
        self._area = area

    def _enlane(self, job: SharedJob) -> None:
        if self._lanes is None:
            self._lanes = []
        place = 0
        for lane in self._lanes:
            if lane.cores == job.cores and lane.weight == job.weight:
                lane.add(job)
                return
            if lane.cores * job.weight <= job.cores * lane.weight:
                place += 1
        self._lanes.insert(place, Lane(job.cores, job.weight))
        self._lanes[place].add(job)

    def _plan(self) -> None:
        """Queues the job that ends first."""
        first = self._first
        if first is not None:
            self._clock.cancel(first)
        if self._lanes is not None:
            needed = self._share_out(self._lanes)
            first = self._first
        else:
            needed = 0.0 if first is None else first.tag / first.cores
        if self._on and first is not None:
            area = self._area + max(0.0, needed) / self._speed
            end = area if self._profile is None or area == math.inf else self._profile.time_of(area)
            if end < math.inf:
                self._clock.schedule(first, end)

    def _share_out(self, lanes: list[Lane]) -> float:
        """Water-fills the cores and finds the first job to end. Returns the flop of one core until then."""
        free = self._cores
        weights = 0.0
        for lane in lanes:
            weights += lane.weight * lane.size()
        least = math.inf
        for lane in lanes:
            own = lane.weight * lane.size()
            lane.share = min(lane.cores, free * (lane.weight / max(weights, own)))
            free -= lane.share * lane.size()
            weights -= own
            needed = (lane.jobs[-1].tag - lane.work) / lane.share if lane.share > 0 else math.inf
            if needed <= least:
                least = needed
                self._first = lane.jobs[-1]
        return least


class WatchedCpu(Cpu):
    """For a live node, which reports its hosts' load and may slow them to what the real cores can do."""

    def __init__(self, clock: Clock, host: Host) -> None:
        super().__init__(clock, host)
        self._rated_speed = self._speed
        self.touched: set[WatchedCpu] | None = None
        """If it is given one, it enters itself there whenever its load may have changed."""

    def load(self) -> tuple[float, float, float, float, float]:
        """A time; the core-seconds busy and the flop done up to it; and since then, the busy cores and their speed."""
        cores = 0.0
        if self._on and self._lanes is not None:
            for lane in self._lanes:
                cores += lane.share * lane.size()
        elif self._on and self._first is not None:
            cores = self._first.cores
        return self._updated, self._busy_s, self._done_flop, cores, self._speed

    def throttle(self, factor: float) -> None:
        """From now on, jobs advance at this part of the host's speed."""
        self._update()
        self._speed = self._rated_speed * factor
        self._plan()

    def _peak_speed(self) -> float:
        return self._rated_speed

    def _update(self) -> None:
        if self.touched is not None:
            self.touched.add(self)
        super()._update()
