# Compiled with mypyc.
"""Why a host that asked for work got none. Each cause is a bit, and of several the lowest is reported."""

from typing import Final

POLICY: Final = 1
DISK: Final = 2
QUOTA: Final = 4
IN_PROGRESS: Final = 8
UNRELIABLE: Final = 16
OTHER_HOSTS: Final = 32
MEMORY: Final = 64
VERSION: Final = 128

CAUSES: Final = ("policy", "disk", "quota", "in_progress", "unreliable", "other_hosts", "memory", "version")
NO_WORK: Final = "no_work"


def lowest(bits: int) -> int:
    """The index in `CAUSES` of the cause to report. There must be one."""
    index = 0
    while not bits >> index & 1:
        index += 1
    return index
