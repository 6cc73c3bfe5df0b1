"""All that a system of your own needs beside its agents, and what submits jobs to a workload.

docs/systems.md shows how to write a system, and docs/workflows.md how to submit jobs.
"""

from gridloom.model.errors import InputError
from gridloom.model.memory import Footprint
from gridloom.model.settings import Flag, Fraction, Period, Read, Settings, Time
from gridloom.model.workload import Task
from gridloom.protocol.figures.plots import Plot, StoredRun, bars, line
from gridloom.protocol.figures.prometheus import Alert, Chart, Metrics, Series, growth, level, per_time
from gridloom.protocol.figures.summary import Figure, Findings, Outcome, SummaryTable, Unknown
from gridloom.protocol.output import Rows
from gridloom.protocol.packing import Room
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.scheduling.messages import JobEnded
from gridloom.protocol.scheduling.ready_queue import ReadyQueue, SchedulerAgent
from gridloom.protocol.scheduling.submit import close_workload, submit
from gridloom.protocol.sections import Bandwidth, Count, Groups, Size, Speed, SystemContext, Whole, Work
from gridloom.protocol.submission import Submission, record_computed, record_start, record_task, record_unchecked_task
from gridloom.protocol.system import System

__all__ = [
    "Alert",
    "Bandwidth",
    "Chart",
    "Count",
    "Figure",
    "Findings",
    "Flag",
    "Footprint",
    "Fraction",
    "Groups",
    "InputError",
    "JobEnded",
    "Metrics",
    "Observer",
    "Outcome",
    "Period",
    "Placement",
    "Plot",
    "Read",
    "ReadyQueue",
    "Room",
    "Rows",
    "SchedulerAgent",
    "Series",
    "Settings",
    "Size",
    "Speed",
    "StoredRun",
    "Submission",
    "SummaryTable",
    "System",
    "SystemContext",
    "Task",
    "Time",
    "Unknown",
    "Whole",
    "Work",
    "bars",
    "close_workload",
    "growth",
    "level",
    "line",
    "per_time",
    "record_computed",
    "record_start",
    "record_task",
    "record_unchecked_task",
    "submit",
]
