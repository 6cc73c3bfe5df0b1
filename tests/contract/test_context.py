"""`AgentContext`, as a user's agent uses it."""

import pytest
from contract_agents import Actor, Note, assert_notes, pair

from gridloom import AgentContext, Callback, Job, RunFailed, Timer, handles


class Watchdog(Actor):
    def __init__(self):
        context = self.context()
        self.timer = context.timer(lambda: self.note("fired"))
        context.timer(lambda: self.note("never set"))
        self.timer.set(5)
        self.at(1, lambda: self.timer.set(3))
        self.at(4, lambda: self.timer.set(6))
        self.at(5, self.timer.cancel)
        self.at(7, lambda: self.timer.set(8))
        ticks = self.every(10, lambda: self.note("tick"), phase=9)
        self.at(10, lambda: ticks.set(12))
        self.at(25, ticks.cancel)
        self.note((isinstance(context, AgentContext), isinstance(ticks, Timer), isinstance(self.start(0), Job)))


def test_a_timer_can_be_moved_and_set_again(play):
    result = play(pair(Watchdog))
    expected = [(0, "(True, True, True)"), (3, "fired"), (8, "fired"), (9, "tick"), (12, "tick"), (22, "tick")]
    assert_notes(result, "a", expected)
    assert result.summary["end_s"] == 25


class Noting(Callback):
    def __init__(self, agent, text):
        self.agent, self.text = agent, text

    def __call__(self):
        self.agent.note(self.text)


class WithoutTasks(Actor):
    def __init__(self):
        context = self.context()
        self.at(0, lambda: self.note("timer"))
        context.soon(Noting(self, "soon"))
        context.start(3e9, 1, 1).on_done(Noting(self, "computed"))
        cancelled = context.sleep(1)
        cancelled.on_done(Noting(self, "cancelled"))
        cancelled.cancel()
        answered = context.request(self.other, Note("ping"), 10, None)
        answered.on_done(lambda: self.note(answered.reply.text))
        late = context.request(self.other, Note("ping"), 1.5, None)
        late.on_done(lambda: self.note(late.reply))


class Echo(Actor):
    @handles(Note)
    def answer(self, note, sender):
        return Note("pong")


def test_jobs_and_requests_call_back_when_they_end(play):
    result = play(pair(WithoutTasks, Echo))
    assert_notes(result, "a", [(0, "soon"), (0, "timer"), (1.5, "None"), (2, "pong"), (3, "computed")])
    assert not any("never awaited" in warning for warning in result.summary["warnings"])


class Recording(Actor):
    def __init__(self):
        self.context = self.context()  # An agent may have an attribute of that name.
        handle = self.context.record_handle("size", {"kind": "big"})
        self.context.record_handle("unused", {})
        handle.add(2)
        self.record("size", 4, kind="big")
        self.context.row("pairs", self.params["columns"], [1, "x"])


def recording(*columns):
    scenario = pair(Recording)
    scenario["agents"]["a"]["params"] = {"columns": columns}
    return scenario


def test_handles_and_rows_record_what_the_agents_methods_do(play):
    result = play(recording("n", "text"))
    assert result.summary["records"] == {"size": {"count": 2, "sum": 6, "mean": 3, "min": 2, "max": 4}}
    assert result.tables["pairs"] == [{"time_s": 0, "agent": "a@x-0", "n": 1, "text": "x"}]


@pytest.mark.parametrize(("columns", "error"), [("abc", "3 columns and 2 cells"), ("aa", "two columns of one name")])
def test_a_row_must_fit_its_columns(play, columns, error):
    with pytest.raises(RunFailed, match=error):
        play(recording(*columns))
