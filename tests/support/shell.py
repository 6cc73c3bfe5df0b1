"""The command line, as a separate process that imports the same gridloom as the tests."""

import os
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "gridloom"]


def gridloom_command(*arguments, **environment):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
