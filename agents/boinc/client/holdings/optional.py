# Compiled with mypyc.
"""The parts of a project and of a task that are made on first use, since a million clients may never need them."""

from __future__ import annotations


class RecState:
    """What only the `rec` policy keeps of a project. `Project` describes the first three fields."""

    def __init__(self) -> None:
        self.rec = self.used_gpu_flop = self.back_off_s = 0.0
        self.correction = 1.0
        """Its duration correction factor, by which the client multiplies its estimates."""
        self.picked_extra = 0.0
        """By how much the picked tasks' credit speed exceeds that of as many tasks of `Project.threads` threads."""
        self.picked_bytes = self.picked_gpu_bytes = 0.0
        """The memory of the tasks that are picked, and of those among them that are for a GPU."""
        self.cpu_task_bytes = 0.0
        """The memory at which the round-robin simulation counts each of its CPU tasks."""


class SavedProgress:
    """A task's last checkpoint, and what its rows of `boinc_runs` have so far."""

    def __init__(self, left_flop: float) -> None:
        self.left_flop = left_flop
        """The work that remained at the checkpoint. The next three are its times until then."""
        self.elapsed_s = self.cpu_s = self.gpu_s = 0.0
        self.lost_s = self.lost_gpu_s = 0.0
        """The parts of the task's `cpu_s` and `gpu_s` that were rolled back since its last row."""
        self.recorded_s = self.recorded_gpu_s = 0.0
        """The parts that are in a row already."""
