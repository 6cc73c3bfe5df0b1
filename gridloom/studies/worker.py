"""A worker process, which makes one run after another. A run that kills its process fails alone, not the study."""

from __future__ import annotations

import gc
import importlib
import json
import os
import queue
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from gridloom.deploy import pipes
from gridloom.deploy.usage import memory_bytes
from gridloom.model.errors import OUT_OF_MEMORY, InputError, describe_os_error, warn_of_unraisable

HASH_SEED = "0"
"""All workers iterate a set of strings in the same order, so that no result depends on which of them made it."""
RUN_FOLDER = "run_folder"
"""The key in a run's summary, and the column in a study's tables, that says where the run's folder is kept."""
_COLLECT_ABOVE_BYTES = 150_000_000
"""A run's agents are in reference cycles. Those of many large runs would pile up before Python collected them."""

Outcome = dict[str, Any]
"""What a call returned, such as the `summary` of a complete run, or else its `error`."""


class Worker:
    """The study's handle on one worker process, which starts on first use and again after it has died."""

    def __init__(self, hash_seed: str = HASH_SEED) -> None:
        self._hash_seed = hash_seed
        self._process: subprocess.Popen[str] | None = None

    def call(self, function: str, scenario: Path, arguments: Sequence[Any]) -> Outcome:
        """Calls `"module:function"` there with the scenario's path and the arguments. All is passed as JSON."""
        if self._process is None:
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
            environment["PYTHONHASHSEED"] = self._hash_seed
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                text=True,
                start_new_session=True,  # The terminal's Ctrl-C is for the study.
            )
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            print(json.dumps([function, str(scenario), *arguments]), file=process.stdin, flush=True)
            reply = process.stdout.readline()
        except (OSError, ValueError):
            reply = ""
        if reply:
            outcome: Outcome = json.loads(reply)
            return outcome
        self.close()
        return {"error": f"its process ended with status {process.returncode}, perhaps because it ran out of memory."}

    def stop(self) -> None:
        """Kills the process. Safe to call from any thread."""
        if (process := self._process) is not None:
            process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            # The pipes are closed unread, since a process that an agent started may hold them open.
            with suppress(OSError), process:
                pass


def summarize_run(scenario: str, seed: int, tables: Sequence[str], kept: str | None) -> Outcome:
    """`kept` is the run's folder within the study's, if it is to have one."""
    from gridloom.runs.result import RunFailed, RunInterrupted
    from gridloom.runs.runner import run, run_for_summary

    with tempfile.TemporaryDirectory(prefix="gridloom-") as scratch:
        try:
            if kept is None:
                result = run_for_summary(scenario, seed, tables, scratch)
            else:
                result = run(scenario, seed=seed, out=Path(scenario).parents[1] / kept, progress=False)
        except RunFailed as failure:
            return {"error": str(failure).rpartition("\nTo repeat it")[0]}
        except RunInterrupted:
            return {"error": "a signal stopped it before its end."}
        rows = {"rows": {name: result.tables[name] for name in tables}} if tables else {}
        return {"summary": result.summary | rows | ({RUN_FOLDER: kept} if kept else {})}


def _call(function: str, *arguments: Any) -> Outcome:
    try:
        outcome: Outcome = resolve_name(function)(*arguments)
    except InputError as error:
        return {"error": str(error)}
    except OSError as error:
        return {"error": describe_os_error(error)}
    except MemoryError:
        return {"error": OUT_OF_MEMORY}
    except BaseException:  # Such as `pytest.fail` in an agent. The process's death would be put down to memory.
        return {"error": f"it raised an exception:\n{traceback.format_exc().rstrip()}"}
    return outcome


def _serve() -> None:
    sys.unraisablehook = warn_of_unraisable
    requests, replies = pipes.detach_stdio()
    inbox: queue.Queue[bytes] = queue.Queue()
    pipes.read_in_thread(requests, inbox.put)
    importlib.import_module("gridloom.runs.runner")
    gc.freeze()  # No collection need visit the modules again. Users' code is loaded later, and can still be freed.
    gc.set_threshold(50_000)
    while True:
        replies.write(json.dumps(_call(*json.loads(inbox.get()))).encode() + b"\n")
        replies.flush()
        if memory_bytes() > _COLLECT_ABOVE_BYTES:
            gc.collect()


if __name__ == "__main__":
    _serve()
