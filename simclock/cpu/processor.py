# Compiled with mypyc.
"""A host's cores, shared among its running jobs by weight, each up to its own number of cores.

A job that has the host to itself, as most do, is in no `JobClass`: with many hosts, that saves a cache miss.
"""

from __future__ import annotations

import math

from mypy_extensions import i32, mypyc_attr

from gridloom.kernel.events import primitives
from gridloom.kernel.events.clock import Clock
from gridloom.kernel.tasks.activity import Incarnation
from gridloom.kernel.tasks.jobs import CpuJob, Processor
from gridloom.model.hosts.host import Gpus, Host
from gridloom.model.profile import Profile
from gridloom.protocol.output import HostUse
from gridloom.simclock.cpu.job_classes import JobClass, TaggedJob


@mypyc_attr(free_list_len=1)
class SharedJob(TaggedJob):
    """A job on a `Cpu`. Of a host's running jobs, only the first to end is queued on the clock."""

    def __init__(self, owner: Incarnation, cpu: Cpu, flop: float, cores: float, weight: float) -> None:
        super().__init__(owner, flop, cores, weight)
        self.cpu = cpu

    @property
    def remaining(self) -> float:
        done = self._share() * self.cpu.flop_since_update()
        return max(0.0, self.finish_tag - (done if self.job_class is None else self.job_class.work + done))

    @property
    def cpu_s(self) -> float:
        used = self._share() * self.cpu.seconds_since_update()
        return self.used_s + (used if self.job_class is None else self.job_class.cpu_s + used)

    def begin(self) -> None:
        self.cpu.add(self)

    def run(self) -> None:
        """It ends because its time has come, whatever rounding has left of it."""
        profile = self.cpu.profile
        if profile is not None:  # Its agent will probably start another job.
            primitives.prefetch_floats(profile.table, profile.next_cell())
        self.finish()
        self.finish_tag = 0.0

    def suspend(self) -> None:
        if self.running:
            self.cpu.remove(self)

    def resume(self) -> None:
        if self.active and not self.running:
            self.cpu.add(self)

    def finish(self) -> None:
        self.suspend()
        super().finish()

    def kill(self) -> None:
        self.suspend()
        super().kill()

    def _share(self) -> float:
        return 0.0 if not self.running else self.cores if self.job_class is None else self.job_class.share


class Cpu(Processor):
    """A host's cores. Reading a job's progress changes no state, so watching a run cannot change its rounding."""

    def __init__(self, clock: Clock, host: Host) -> None:
        self._clock = clock
        self._speed = float(host.speed)
        self.profile: Profile | None = host.speed_profile
        self._next_to_end: TaggedJob | None = None
        """The running job that ends first."""
        self._job_classes: list[JobClass] | None = None
        """In order of cores over weight, the first to reach its cap first. None while at most one job runs."""
        self._gpus: dict[str, Cpu] | None = None
        """By kind, those that have had a job. The GPUs of a kind are shared like cores."""
        self._on = False
        self._cores: i32 = host.cores
        """Compiled, it shares 8 bytes with `_on`."""
        self._updated = 0.0
        self._integral = 0.0
        """The integral of the speed factor up to `_updated`."""
        self._busy_s = 0.0
        self._done_flop = 0.0
        """By all its jobs, up to `_updated`."""
        self._on_s = 0.0
        self._on_integral = 0.0
        """Both add the value at each switch off and subtract that at each switch on, and so sum the periods on."""

    def job(self, owner: Incarnation, flop: float, cores: float, weight: float) -> CpuJob:
        return SharedJob(owner, self, flop, min(cores, float(self._cores)), weight)

    def gpu_job(self, owner: Incarnation, of: Gpus, flop: float, gpus: float) -> CpuJob:
        if self._gpus is None:
            self._gpus = {}
        if of.kind not in self._gpus:
            self._gpus[of.kind] = self._new_gpus(Host(of.kind, of.speed, of.count))
            self._gpus[of.kind].switch(self._on)
        return self._gpus[of.kind].job(owner, flop, gpus, gpus)

    def switch(self, on: bool) -> None:
        if self._gpus is not None:
            for gpus in self._gpus.values():
                gpus.switch(on)
        if on != self._on:
            self._update()
            self._on = on
            sign = -1.0 if on else 1.0
            self._on_s += sign * self._updated
            self._on_integral += sign * self._integral
            self._schedule_next_end()

    def end_job_if_due(self) -> bool:
        if self._gpus is not None and any(gpus.end_job_if_due() for gpus in self._gpus.values()):
            return True
        first = self._next_to_end
        now = self._clock.now
        if first is None or first.ticket < 0 or not now < first.time <= now * (1 + 1e-12):
            return False
        self._clock.schedule(first, now)
        return True

    def use(self, host: int, crashes: int) -> HostUse:
        self._update()
        on_s = self._on_s + self._updated if self._on else self._on_s
        on_integral = self._on_integral + self._integral if self._on else self._on_integral
        use = HostUse(host, on_s, self._busy_s, on_integral * self._peak_speed(), crashes, self._done_flop)
        if self._gpus is not None:
            for gpus in self._gpus.values():
                gpus._update()
                use.busy_gpu_s += gpus._busy_s
                use.gpu_flop += gpus._done_flop
        return use

    def seconds_since_update(self) -> float:
        return self._clock.now - self._updated if self._on else 0.0

    def flop_since_update(self) -> float:
        """What one core has done since the jobs were last brought up to date."""
        return (self._integral_now() - self._integral) * self._speed if self._on else 0.0

    def add(self, job: SharedJob) -> None:
        self._update()
        job.running = True
        if self._next_to_end is None:
            self._next_to_end = job
        else:
            if self._job_classes is None:
                self._classify(self._next_to_end)
            self._classify(job)
        self._schedule_next_end()

    def remove(self, job: SharedJob) -> None:
        self._update()
        job.running = False
        if job is self._next_to_end:
            self._clock.cancel(job)
            self._next_to_end = None
        job_class = job.job_class
        if job_class is not None and self._job_classes is not None:
            job_class.remove(job)
            if not job_class.jobs:
                self._job_classes.remove(job_class)
                self._job_classes = self._job_classes or None
            self._schedule_next_end()

    def _new_gpus(self, gpus: Host) -> Cpu:
        return Cpu(self._clock, gpus)

    def _peak_speed(self) -> float:
        return self._speed

    def _integral_now(self) -> float:
        return self._clock.now if self.profile is None else self.profile.integral(self._clock.now)

    def _update(self) -> None:
        now = self._clock.now
        if now == self._updated:
            return
        integral = self._integral_now()
        first = self._next_to_end
        if self._on and first is not None:
            seconds = now - self._updated
            flop = (integral - self._integral) * self._speed
            if self._job_classes is None:
                first.finish_tag -= first.cores * flop
                first.used_s += first.cores * seconds
                self._busy_s += first.cores * seconds
                self._done_flop += first.cores * flop
            else:
                for job_class in self._job_classes:
                    job_class.work += job_class.share * flop
                    job_class.cpu_s += job_class.share * seconds
                    self._busy_s += job_class.share * seconds * job_class.size()
                    self._done_flop += job_class.share * flop * job_class.size()
        self._updated = now
        self._integral = integral

    def _classify(self, job: TaggedJob) -> None:
        if self._job_classes is None:
            self._job_classes = []
        index = 0
        for job_class in self._job_classes:
            if job_class.cores == job.cores and job_class.weight == job.weight:
                job_class.add(job)
                return
            if job_class.cores * job.weight <= job.cores * job_class.weight:
                index += 1
        self._job_classes.insert(index, JobClass(job.cores, job.weight))
        self._job_classes[index].add(job)

    def _schedule_next_end(self) -> None:
        first = self._next_to_end
        if first is not None:
            self._clock.cancel(first)
        if self._job_classes is not None:
            needed = self._share_cores(self._job_classes)
            first = self._next_to_end
        else:
            needed = 0.0 if first is None else first.finish_tag / first.cores
        if self._on and first is not None:
            integral = self._integral + max(0.0, needed) / self._speed
            end = integral if self.profile is None or integral == math.inf else self.profile.time_of(integral)
            if end < math.inf:
                self._clock.schedule(first, end)

    def _share_cores(self, job_classes: list[JobClass]) -> float:
        """Water-fills the cores and finds the first job to end. Returns the flop of one core until then."""
        free = float(self._cores)
        weights = 0.0
        for job_class in job_classes:
            weights += job_class.weight * job_class.size()
        least = math.inf
        for job_class in job_classes:
            class_weight = job_class.weight * job_class.size()
            job_class.share = min(job_class.cores, free * (job_class.weight / max(weights, class_weight)))
            free -= job_class.share * job_class.size()
            weights -= class_weight
            remaining = job_class.jobs[-1].finish_tag - job_class.work
            needed = remaining / job_class.share if job_class.share > 0 else math.inf
            if needed <= least:
                least = needed
                self._next_to_end = job_class.jobs[-1]
        return least


class MonitoredCpu(Cpu):
    """The CPU of a live node, which reports its hosts' load and may slow them to what the real cores can do."""

    def __init__(self, clock: Clock, host: Host) -> None:
        super().__init__(clock, host)
        self._rated_speed = self._speed
        self.touched: set[MonitoredCpu] | None = None
        """If this is set, the CPU adds itself to it whenever its load may have changed."""
        self._owner: MonitoredCpu | None = None
        """If it stands for the GPUs of a kind, the host's CPU, which reports for it."""
        self._monitored_gpus: list[MonitoredCpu] = []

    def load(self) -> tuple[float, float, float, float, float]:
        """A time; the core-seconds busy and the flop done up to it; and since then, the busy cores and their speed."""
        cores = 0.0
        if self._on and self._job_classes is not None:
            for job_class in self._job_classes:
                cores += job_class.share * job_class.size()
        elif self._on and self._next_to_end is not None:
            cores = self._next_to_end.cores
        return self._updated, self._busy_s, self._done_flop, cores, self._speed

    def gpu_loads(self) -> list[tuple[float, float, float, float, float]]:
        """The `load` of each kind of GPU that has had a job."""
        return [gpus.load() for gpus in self._monitored_gpus]

    def throttle(self, factor: float) -> None:
        """From now on, jobs advance at this fraction of the host's speed."""
        self._update()
        self._speed = self._rated_speed * factor
        self._schedule_next_end()

    def _new_gpus(self, gpus: Host) -> Cpu:
        monitored = MonitoredCpu(self._clock, gpus)
        monitored._owner = self
        self._monitored_gpus.append(monitored)
        return monitored

    def _peak_speed(self) -> float:
        return self._rated_speed

    def _update(self) -> None:
        cpu = self if self._owner is None else self._owner
        if cpu.touched is not None:
            cpu.touched.add(cpu)
        super()._update()
