"""All that a system of your own needs beside its agents. docs/systems.md shows how to write one."""

from gridloom.model.errors import InputError
from gridloom.model.memory import Footprint
from gridloom.model.settings import Flag, Fraction, Period, Read, Settings, Time
from gridloom.protocol.figures.plots import Plot, StoredRun, bars, line
from gridloom.protocol.figures.prometheus import Alert, Chart, Metrics, Series, growth, level, per_time
from gridloom.protocol.figures.summary import Figure, Findings, Outcome, SummaryTable, Unknown
from gridloom.protocol.output import Rows
from gridloom.protocol.plan import Observer, Placement
from gridloom.protocol.sections import Bandwidth, Count, Groups, Size, Speed, SystemContext, Whole, Work
from gridloom.protocol.submission import Submission, record_task, record_unchecked_task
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
    "Metrics",
    "Observer",
    "Outcome",
    "Period",
    "Placement",
    "Plot",
    "Read",
    "Rows",
    "Series",
    "Settings",
    "Size",
    "Speed",
    "StoredRun",
    "Submission",
    "SummaryTable",
    "System",
    "SystemContext",
    "Time",
    "Unknown",
    "Whole",
    "Work",
    "bars",
    "growth",
    "level",
    "line",
    "per_time",
    "record_task",
    "record_unchecked_task",
]
