# Compiled with mypyc.
"""Calls a scenario's invariants and end checks, on either clock, and says what it could not check."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator
from typing import Final

from gridloom.kernel.checks.errors import AgentsOutOfReach, CheckFailed
from gridloom.kernel.checks.report import text_of_error, text_of_value
from gridloom.kernel.checks.world import RunState, World
from gridloom.model.errors import suggest
from gridloom.model.units import format_time
from gridloom.protocol.output import Failure
from gridloom.protocol.plan import Check, Plan

_MANY_ROWS_SCANNED: Final = 200_000_000
_HOW_TO_PASS: Final = "To pass, a check returns nothing or True."


class Caller:
    """Calls one function of the user's, with a world of its own."""

    def __init__(self, kind: str, check: Check, run: RunState) -> None:
        self.label: str = f"{kind} {check.name}"
        self.world = World(run)
        self.calls = 0
        self.wants_agents = False
        """Whether it has asked for agents where there are none. It is then not called again."""
        self._function = check.function
        self._run = run

    def is_due(self) -> bool:
        return not self.wants_agents and self.world._is_outdated()

    def call(self) -> object:
        self.calls += 1
        result: object = None
        try:
            result = self._function(self.world)
        except AgentsOutOfReach:
            self.wants_agents = True
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # That of `pytest.fail` is no `Exception`.
            raise self.failed(text_of_error(error) + self._note_on(error)) from None
        finally:
            changed = self._run.take_back_agents()
            self.world._end_call()
        if changed:
            raise self.failed(f"it changed {changed}. It may only read agents, so work on a copy.")
        return result

    def check(self) -> None:
        """A text or a list that it returns may name violations, so only an empty one passes."""
        result = self.call()
        if result is None or result is True:
            return
        is_collection = isinstance(result, str | list | tuple | dict | set | frozenset)
        if inspect.iscoroutine(result) or inspect.isgenerator(result):
            result.close()
            raise self.failed(f"it returned a {type(result).__name__}, which nothing runs. {_HOW_TO_PASS}")
        if is_collection and result:
            raise self.failed(f"it returned {text_of_value(result)}. {_HOW_TO_PASS}")
        if not (is_collection or result):
            raise self.failed(f"it returned {result!r}.")

    def failed(self, text: str) -> CheckFailed:
        return CheckFailed(Failure(text, self._run.now, "", self.label))

    def _note_on(self, error: BaseException) -> str:
        """A check that takes every agent for granted passes until the first crash."""
        absent = self._run.absent_agent() if isinstance(error, LookupError | ValueError | StopIteration) else ""
        return f"\n{absent} is not running, so world.agents leaves it out." if absent else ""

    def warnings(self) -> Iterator[str]:
        if self.wants_agents:
            yield f"the {self.label} was not checked: it reads world.agents, which a live run does not have."
            return
        if not self.calls:
            yield f"the {self.label} never ran."
        tables = self._run.tables
        written = [name for name, table in tables.items() if table.count]
        for name in self.world._counts:
            if name not in written:
                hint = f" {suggest(str(name), written)}" if written else ""
                yield f"the {self.label} reads the table '{name}', to which no agent wrote a row.{hint}"


class Checker:
    def __init__(self, plan: Plan, run: RunState) -> None:
        self.invariants = [Caller("invariant", check, run) for check in plan.invariants]
        self.end_checks = [Caller("end check", check, run) for check in plan.end_checks]
        self._run = run

    def check_invariants(self) -> None:
        """Calls those that can have changed. Raises `CheckFailed`."""
        for invariant in self.invariants:
            if invariant.is_due():
                invariant.check()

    def check_end(self) -> None:
        self.check_invariants()
        for end_check in self.end_checks:
            try:
                end_check.check()
            except CheckFailed as failed:
                failed.failure.text += self._healing_note()
                raise

    def warnings(self) -> list[str]:
        texts = [text for caller in self.invariants + self.end_checks for text in caller.warnings()]
        for name, table in self._run.tables.items():
            if table.scanned() > _MANY_ROWS_SCANNED:
                texts.append(f"checks read the whole of '{name}' again and again. world.new_rows would be faster.")
        return texts

    def _healing_note(self) -> str:
        healed_at = self._run.healed_at
        if healed_at < self._run.now or not healed_at:
            return ""
        when = "never ends" if healed_at == math.inf else f"ends only at {format_time(healed_at)}"
        return f"\nThe last fault {when}. To leave time for progress, give it an earlier until."
