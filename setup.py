"""Compiles the kernel, with mypyc and from C, where a C compiler exists. The rest of the build is in pyproject.toml."""

import os
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

COMPILED = {
    "agents/boinc": "backlog books clerk client_policy debt_policy dispatcher fetcher holdings lookahead meter "
    "percentiles planner runner saved send_policy units validator",
    "model": "network profile",
    "protocol": "agent_core codec",
    "protocol/hosting": "activity carrier censor clock digest envelope events exchanges jobs mail port post recorder "
    "seating site timers waits weather",
    "simclock": "cpu link_heap link_solver link_state links tasks",
}

# A fused multiply-add rounds differently from Python, which would change the digest.
# The next two let the compiler call the kernel's functions, and Python's, directly.
C_FLAGS = ["-ffp-contract=off", "-fvisibility=hidden", "-fno-plt"]


class AllOrNothing(build_ext):
    """The compiled modules share one library, so a build that fails part of the way must leave none of them."""

    def run(self) -> None:
        try:
            super().run()
        except (CCompilerError, ExecError, PlatformError, OSError) as error:
            self.warn(f"gridloom will run uncompiled, with the same results but slower: {error}")
            for output in self.get_outputs():
                Path(output).unlink(missing_ok=True)
            self.extensions = []


def extensions() -> list:
    # An extension in the checkout would hide edits to its source, so an editable install stays uncompiled.
    if not {"bdist_wheel", "build_ext"} & set(sys.argv):
        return []
    from mypyc.build import mypycify

    paths = [f"gridloom/{folder}/{name}.py" for folder, names in COMPILED.items() for name in names.split()]
    flags = ["--config-file=", "--explicit-package-bases", "--ignore-missing-imports", "--follow-imports=silent"]
    modules = mypycify([*flags, *paths], group_name="gridloom._compiled", opt_level="2", debug_level="0")
    native = Path("gridloom/protocol/hosting/native")
    sources, headers = (sorted(map(Path.as_posix, native.glob(pattern))) for pattern in ("*.c", "*.h"))
    modules.append(Extension("gridloom.protocol.hosting._native", sources, depends=headers))
    if os.name != "nt":
        for module in modules:
            module.extra_compile_args = [*module.extra_compile_args, *C_FLAGS]
    return modules


if not Path("gridloom/model/__init__.py").is_file():
    sys.exit(
        "gridloom/model should be a symbolic link to ../model, but this copy was made without links. "
        "Clone again with: git clone -c core.symlinks=true (on Windows, turn on Developer Mode first)."
    )

setup(ext_modules=extensions(), cmdclass={"build_ext": AllOrNothing})
