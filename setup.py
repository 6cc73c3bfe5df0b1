"""Compiles the marked modules with mypyc, where a C compiler exists. The rest of the build is in pyproject.toml."""

import ast
import glob
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

MARK = b"# Compiled with mypyc."
"""The first line of each module that is compiled."""
UNITS = ("agents/boinc/client", "agents/boinc", "agents", "coordinator", "kernel/sockets", "model", "")
"""The C compiler takes the modules of each folder together, and so can inline their calls. The first match counts."""

# A fused multiply-add rounds differently from Python, which would change the digest.
# The next two let the compiler call the kernel's functions, and Python's, directly.
# -Wno-error undoes mypyc's -Werror, under which a new compiler's warning would leave the install uncompiled.
# A call of an undeclared function would crash, so that stays an error.
C_FLAGS = ["-ffp-contract=off", "-fvisibility=hidden", "-fno-plt", "-Wno-error", "-Werror=implicit"]
PRIMITIVES = Path("gridloom/kernel/events/primitives.py")
NATIVE = PRIMITIVES.with_name("native")


class AllOrNothing(build_ext):
    """The compiled modules share one library, so a build that fails part of the way must leave none of them."""

    def build_extensions(self) -> None:
        """setuptools builds extensions in parallel. This does the same for the sources of each."""
        compile_all = self.compiler.compile

        def compile_each(sources: list[str], **options: object) -> list[str]:
            return list(pool.map(lambda source: compile_all([source], **options)[0], sources))

        self.compiler.compile = compile_each
        self.parallel = True
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            super().build_extensions()

    def run(self) -> None:
        try:
            super().run()
        except (CCompilerError, ExecError, PlatformError, OSError) as error:
            self.warn(f"gridloom will run uncompiled, with the same results but slower: {error}")
            for output in self.get_outputs():
                Path(output).unlink(missing_ok=True)
            self.extensions = []


def bind_primitives() -> None:
    """Makes mypyc call the C version of each function in PRIMITIVES, with no Python call and no boxed numbers."""
    from mypyc.ir import rtypes
    from mypyc.ir.ops import ERR_MAGIC, ERR_MAGIC_OVERLAPPING
    from mypyc.primitives.registry import function_op

    unboxed = {
        "None": rtypes.none_rprimitive,
        "bool": rtypes.bool_rprimitive,
        "float": rtypes.float_rprimitive,
        "i32": rtypes.int32_rprimitive,
        "i64": rtypes.int64_rprimitive,
    }
    module = ".".join(PRIMITIVES.with_suffix("").parts)
    for function in ast.parse(PRIMITIVES.read_bytes()).body:
        if isinstance(function, ast.FunctionDef):
            annotations = [*(argument.annotation for argument in function.args.args), function.returns]
            *arguments, result = (unboxed.get(ast.unparse(name), rtypes.object_rprimitive) for name in annotations)
            error = ERR_MAGIC_OVERLAPPING if result.error_overlap else ERR_MAGIC
            function_op(f"{module}.{function.name}", arguments, result, f"gridloom_{function.name}", error)


def translation_units(paths: list[Path], generated: list[str]) -> list[str]:
    """Joins mypyc's C files, of which it writes one for each module, into one for each of UNITS."""
    units: dict[str, list[str]] = {unit: [] for unit in UNITS}
    by_name = {Path(file).name: file for file in generated}
    for path in paths:
        unit = next(unit for unit in UNITS if path.is_relative_to(Path("gridloom", unit)))
        units[unit].append(by_name.pop(f"__native_{'___'.join(path.with_suffix('').parts)}.c"))
    units[""][:0] = by_name.values()  # mypyc's runtime, and what the modules share.
    files = {Path("build", f"unit_{unit.replace('/', '_')}.c"): members for unit, members in units.items()}
    for file, members in files.items():
        file.write_text("".join(f'#include "../{Path(member).as_posix()}"\n' for member in members))
    largest_first = sorted(files, key=lambda file: -sum(map(os.path.getsize, files[file])))
    return [file.as_posix() for file in largest_first]


def extensions() -> list:
    # An extension in the checkout would hide edits to its source, so an editable install stays uncompiled.
    if not {"bdist_wheel", "build_ext"} & set(sys.argv):
        return []
    from mypyc.build import mypycify

    bind_primitives()
    found = sorted(map(Path, glob.glob("gridloom/**/*.py", recursive=True)))  # Unlike Path's, it follows links.
    paths = [path for path in found if path.read_bytes().startswith(MARK)]
    flags = ["--config-file=", "--explicit-package-bases", "--ignore-missing-imports", "--follow-imports=silent"]
    arguments = [*flags, *map(Path.as_posix, paths)]
    modules = mypycify(arguments, group_name="gridloom._compiled", opt_level="2", debug_level="0", multi_file=True)
    kernel = modules[0]  # The others only import it.
    kernel.depends += [*kernel.sources, *sorted(map(Path.as_posix, NATIVE.glob("*.h")))]
    kernel.sources = translation_units(paths, kernel.sources) + sorted(map(Path.as_posix, NATIVE.glob("*.c")))
    kernel.include_dirs.append("build/gridloom")
    header = str(NATIVE / "primitives.h")
    c_flags = [f"/FI{os.path.abspath(header)}"] if os.name == "nt" else ["-include", header, *C_FLAGS]
    kernel.extra_compile_args = [*kernel.extra_compile_args, *c_flags]
    return modules


if not Path("gridloom/model/__init__.py").is_file():
    sys.exit(
        "gridloom/model should be a symbolic link to ../model, but this copy was made without links. "
        "Clone again with: git clone -c core.symlinks=true (on Windows, turn on Developer Mode first)."
    )

setup(ext_modules=extensions(), cmdclass={"build_ext": AllOrNothing})
