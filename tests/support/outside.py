"""Real input files and peer programs, which are not part of the project. Tests that need them skip without them."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DATA = Path(os.environ.get("GRIDLOOM_DATA", Path(__file__).parents[3] / "shared" / "data"))


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs the outside data file {name}: set GRIDLOOM_DATA to the folder that holds it")
    return DATA / name


def program(name):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    return shutil.which(name, path=path) or pytest.skip(f"needs the program {name}")


@functools.cache
def may_make_namespaces():
    """Root may not, in most containers."""
    return shutil.which("unshare") and not subprocess.call(["unshare", "-nmT", "true"], stderr=subprocess.DEVNULL)


@functools.cache
def _python_with_simgrid():
    for python in (sys.executable, "/usr/bin/python3"):
        if Path(python).exists() and not subprocess.call([python, "-c", "import simgrid"], stderr=subprocess.DEVNULL):
            return python
    return None


def simgrid_python():
    return _python_with_simgrid() or pytest.skip("needs SimGrid's Python binding (Debian: python3-simgrid)")
