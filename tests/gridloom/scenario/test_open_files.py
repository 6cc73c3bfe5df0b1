import gc
from pathlib import Path

import pytest
from shell import gridloom_command

import gridloom

PROGRAM = """
import asyncio, csv, gc
import gridloom

log = csv.writer(open("program.txt", "a"))

async def main():
    gc.collect()
    log.writerow([gridloom.current_agent().incarnation])
    await asyncio.sleep(100)
"""
CLASSES = """
from pathlib import Path
import gridloom

class Writer(gridloom.Agent):
    shared = open("class.txt", "a")

    def __init__(self):
        self.own = Path("agent.txt").open("a")
        self.cycle = self

    def on_end(self):
        print("end", file=self.own)
        print("end", file=self.shared)

class Writing(gridloom.System):
    def __init__(self, table, context):
        super().__init__(table, context)
        self.log = open("system.txt", "a")

    def placements(self):
        return [self.place("writer", Writer, "h")]

    def summarize(self, outcome):
        print("summary", file=self.log)
        return super().summarize(outcome)
"""
SCENARIO = """
duration = 10
systems = ["classes.py:Writing"]
faults = [{ crash = "h-0", at = 1, for = 1 }, { crash = "h-0", at = 3, for = 1 }]
[hosts.h]
[writing]
[agents.program]
class = "program.py:main"
on = "h"
"""


@pytest.mark.parametrize("words", [("run",), ("run", "--live", "--speedup", "100"), ("sweep", "--seeds", "1")])
def test_files_that_users_code_leaves_open_lose_nothing(words):
    for name, text in {"program.py": PROGRAM, "classes.py": CLASSES, "s.toml": SCENARIO}.items():
        Path(name).write_text(text)
    done = gridloom_command(*words, "s.toml")
    assert done.returncode == 0, done.stderr
    assert {file.stem: sorted(file.read_text().split()) for file in Path().glob("*.txt")} == {
        "program": ["0", "1", "2"],
        "class": ["end"],
        "agent": ["end"],
        "system": ["summary"],
    }


def test_a_run_leaves_open_and_the_garbage_collector_as_they_were():
    def settings():
        return open.__self__, list(gc.callbacks), gc.get_threshold(), gc.get_freeze_count()

    before = settings()
    gridloom.run("own-agents", progress=False)
    assert settings() == before
