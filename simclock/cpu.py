"""A host's cores, shared among its running jobs by weight, each up to its own number of cores.

Jobs of equal cores and weight advance alike, so they form one lane with one counter of work. A job ends when its
lane's counter reaches its tag, and a change costs one pass over the lanes, however many jobs they hold.
"""

from __future__ import annotations

import math

from gridloom.model.hosts import Host
from gridloom.model.profile import Profile
from gridloom.protocol.hosting.activity import Owner
from gridloom.protocol.hosting.clock import Clock
from gridloom.protocol.hosting.events import Event
from gridloom.protocol.hosting.jobs import Job, Processor


class Lane:
    def __init__(self, cores: float, weight: float) -> None:
        self.cores = cores
        self.weight = weight
        self.jobs: list[SharedJob] = []
        """The next to end is the last."""
        self.share = 0.0
        """The cores that each job has."""
        self.work = 0.0
        self.cpu_s = 0.0

    def place_of(self, tag: float) -> int:
        """The first place whose job ends no later than `tag`."""
        low = 0
        high = len(self.jobs)
        while low < high:
            middle = (low + high) >> 1
            if self.jobs[middle].tag > tag:
                low = middle + 1
            else:
                high = middle
        return low


class SharedJob(Job):
    def __init__(self, owner: Owner, cpu: Cpu, flop: float, cores: float, weight: float) -> None:
        super().__init__(owner)
        self.cpu = cpu
        self.cores = cores
        self.weight = weight
        self.lane: Lane | None = None
        """None while it is not running."""
        self.tag = flop
        """In a lane, the lane's work at which it ends. Outside, the flop that remain."""
        self.used_s = 0.0
        """In a lane, it counts from the lane's `cpu_s`."""

    @property
    def remaining(self) -> float:
        lane = self.lane
        if lane is None:
            return self.tag
        return max(0.0, self.tag - (lane.work + lane.share * self.cpu.flop_since()))

    @property
    def cpu_s(self) -> float:
        lane = self.lane
        if lane is None:
            return self.used_s
        return self.used_s + (lane.cpu_s + lane.share * self.cpu.seconds_since())

    def begin(self) -> None:
        self.cpu.add(self)

    def suspend(self) -> None:
        if self.lane is not None:
            self.cpu.remove(self, self.lane)

    def resume(self) -> None:
        if self.held and self.lane is None:
            self.cpu.add(self)

    def finish(self) -> None:
        self.suspend()
        super().finish()

    def kill(self) -> None:
        self.suspend()
        super().kill()


class Cpu(Processor):
    """Reading a job's progress changes no state, so watching a run cannot change its rounding."""

    def __init__(self, clock: Clock, host: Host) -> None:
        self._clock = clock
        self._speed = float(host.speed)
        self._cores = float(host.cores)
        self._profile: Profile | None = host.speed_profile
        self._alarm = Alarm(self)
        self._lanes: list[Lane] = []
        """In order of cores over weight, the first to reach its cap first. Only a lone lane is ever empty."""
        self._first: Lane | None = None
        self._on = False
        self._updated = 0.0
        self._area = 0.0
        """The integral of the speed factor up to `_updated`."""
        self._on_s = 0.0
        self._on_area = 0.0
        self._busy_s = 0.0

    def job(self, owner: Owner, flop: float, cores: float, weight: float) -> Job:
        return SharedJob(owner, self, flop, cores, weight)

    def switch(self, on: bool) -> None:
        if on != self._on:
            self._update()
            self._on = on
            sign = -1.0 if on else 1.0
            self._on_s += sign * self._updated
            self._on_area += sign * self._area
            self._plan()

    def use(self) -> tuple[float, float, float]:
        self._update()
        if self._on:
            return self._on_s + self._updated, self._busy_s, (self._on_area + self._area) * self._speed
        return self._on_s, self._busy_s, self._on_area * self._speed

    def seconds_since(self) -> float:
        return self._clock.now - self._updated if self._on else 0.0

    def flop_since(self) -> float:
        """What one core has done since the lanes were last brought up to date."""
        return (self._area_now() - self._area) * self._speed if self._on else 0.0

    def add(self, job: SharedJob) -> None:
        self._update()
        lane = job.lane = self._lane_for(job.cores, job.weight)
        job.tag += lane.work
        job.used_s -= lane.cpu_s
        if lane.jobs:
            lane.jobs.insert(lane.place_of(job.tag), job)
        else:
            lane.jobs.append(job)
        self._plan()

    def remove(self, job: SharedJob, lane: Lane) -> None:
        self._update()
        place = lane.place_of(job.tag)
        while lane.jobs[place] is not job:
            place += 1
        del lane.jobs[place]
        self._leave(job, lane, max(0.0, job.tag - lane.work))
        self._plan()

    def ring(self) -> None:
        """The first job ends because its time has come, whatever rounding has left of it."""
        self._update()
        lane = self._first
        assert lane is not None
        tag = lane.jobs[-1].tag
        while lane.jobs and lane.jobs[-1].tag <= tag:
            job = lane.jobs.pop()
            self._leave(job, lane, 0.0)
            job.finish()
        self._plan()

    def _area_now(self) -> float:
        return self._clock.now if self._profile is None else self._profile.integral(self._clock.now)

    def _update(self) -> None:
        now = self._clock.now
        if now == self._updated:
            return
        area = self._area_now()
        if self._on:
            seconds = now - self._updated
            flop = (area - self._area) * self._speed
            for lane in self._lanes:
                lane.work += lane.share * flop
                lane.cpu_s += lane.share * seconds
                self._busy_s += lane.share * seconds * len(lane.jobs)
        self._updated = now
        self._area = area

    def _lane_for(self, cores: float, weight: float) -> Lane:
        lanes = self._lanes
        place = 0
        for lane in lanes:
            if lane.cores == cores and lane.weight == weight:
                return lane
            if lane.cores * weight <= cores * lane.weight:
                place += 1
        if len(lanes) == 1 and not lanes[0].jobs:
            lanes.clear()
        lane = Lane(cores, weight)
        lanes.insert(place, lane)
        return lane

    def _leave(self, job: SharedJob, lane: Lane, remaining: float) -> None:
        job.lane = None
        job.tag = remaining
        job.used_s += lane.cpu_s
        if not lane.jobs:
            lane.share = lane.work = lane.cpu_s = 0.0
            if len(self._lanes) > 1:
                self._lanes.remove(lane)

    def _plan(self) -> None:
        """Water-fills the cores over the lanes, and sets the alarm for the first job to end."""
        free = self._cores
        weights = 0.0
        for lane in self._lanes:
            weights += lane.weight * len(lane.jobs)
        least = math.inf
        for lane in self._lanes:
            count = len(lane.jobs)
            if count:
                own = lane.weight * count
                lane.share = min(lane.cores, free * (lane.weight / max(weights, own)))
                free -= lane.share * count
                weights -= own
                needed = (lane.jobs[-1].tag - lane.work) / lane.share if lane.share > 0 else math.inf
                if needed < least:
                    least = needed
                    self._first = lane
        end = math.inf
        if self._on and least < math.inf:
            area = self._area + max(0.0, least) / self._speed
            end = area if self._profile is None else self._profile.time_of(area)
        if end < math.inf:
            self._clock.schedule(self._alarm, end)
        else:
            self._clock.cancel(self._alarm)


class Alarm(Event):
    def __init__(self, cpu: Cpu) -> None:
        super().__init__()
        self._cpu = cpu

    def fire(self) -> None:
        self._cpu.ring()
