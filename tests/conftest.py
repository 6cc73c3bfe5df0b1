import importlib.util
import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
from shell import COMMAND

from gridloom import InputError

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The newest Pythons get pymetis only when asked."""
    try:
        return (yield)
    except InputError as error:
        if "pymetis" in error.problem and not importlib.util.find_spec("pymetis"):
            pytest.skip("needs pymetis: pip install pymetis")
        raise


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Runs leave their folders in the working folder, and detached ones are listed in the user's state folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path.with_name(f"{tmp_path.name}-state")))


@pytest.fixture
def background():
    """Starts gridloom commands that end with the test. Each has `errors()`: its standard error so far."""
    processes = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job, and all it starts, ignores it.

    def start(*words, **environment):
        with open(f"errors-{len(processes)}.log", "w") as log:
            command = [*COMMAND, *map(str, words)]
            process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | environment
            )
        process.errors = Path(log.name).absolute().read_text
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.terminate()
    for process in processes:
        process.stdout.close()
        process.wait(60)
