"""Saves a notebook's classes as a Python file, which run folders and other processes load like any user's file.

Python keeps no source for them, so the file holds what cloudpickle makes: their bytecode, and the present values of the
globals that they use. The same definitions give the same file, so a study can tell whether they have changed.
"""

from __future__ import annotations

import base64
import dis
import functools
import hashlib
import inspect
import io
import pickle
import pkgutil
import sys
import tempfile
from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import msgspec

from gridloom.model.errors import InputError
from gridloom.scenario.notebook import NOTEBOOK_FILE, loading

MAX_BYTES = 50_000_000
_STRUCT_OPTIONS = ("frozen", "eq", "order", "array_like", "gc", "omit_defaults", "forbid_unknown_fields", "dict")
_STRUCT_INTERNALS = ("__struct_", "__msgspec_", "__slots__", "__match_args__", "__dict__", "__weakref__", "__hash__")
_TEXT = '''"""Classes and functions from a notebook, as cloudpickle saved them."""

from {loading} import load


def _files_to_copy_with_this_one():
    {imports}


globals().update(load({python!r}, """
{saved}"""))
'''


class SavedNotebook(NamedTuple):
    file: Path
    """It lasts as long as this process."""
    names: dict[int, str]
    """Each definition's name in the file, by its `id`."""


def save(definitions: Sequence[Any]) -> SavedNotebook:
    """All go in one file, so that they still share their messages and globals."""
    named: dict[str, Any] = {}
    for own in {id(own): own for own in definitions}.values():
        name = getattr(own, "__name__", "")
        named[name if name.isidentifier() and name not in named else f"definition_{len(named)}"] = own
    pickler = _Pickler(pickled := io.BytesIO())
    try:
        pickler.dump(named)
    except (pickle.PicklingError, TypeError, ValueError, NameError) as error:
        remedy = "Make that object within a method, or move the code to a file."
        raise InputError(
            f"{', '.join(named)} cannot be saved with the globals that it uses ({error})", remedy
        ) from None
    if pickled.tell() > MAX_BYTES:
        problem = f"{', '.join(named)} uses globals of over {MAX_BYTES // 10**6} MB"
        raise InputError(problem, "Have it read the data from a file.")
    beside = sorted(name for name in pickler.imports if Path(f"{name}.py").is_file() or Path(name).is_dir())
    text = _TEXT.format(
        loading=loading.__name__,
        imports=f"import {', '.join(beside)}" if beside else "pass",
        python=loading.PYTHON,
        saved=base64.encodebytes(pickled.getvalue()).decode(),
    ).encode()
    file = Path(_scratch().name, hashlib.sha256(text).hexdigest()[:20], NOTEBOOK_FILE)
    if not file.is_file():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text)
    return SavedNotebook(file, {id(own): name for name, own in named.items()})


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="gridloom-")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        self.imports: set[str] = set()
        """The top-level modules that the definitions use."""
        self.dispatch_table = ChainMap({CodeType: self._reduce_code}, cloudpickle.Pickler.dispatch_table)
        super().__init__(file)

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, ModuleType):
            self.imports.add(obj.__name__.partition(".")[0])
        elif isinstance(obj, type) or inspect.isfunction(obj):
            self.imports.add(str(obj.__module__).partition(".")[0])
            if public := _public_name(obj):
                return pkgutil.resolve_name, (public,)
        reduced = super().reducer_override(obj)
        if not isinstance(obj, type) or reduced is NotImplemented or len(reduced) == 2:
            return reduced
        if issubclass(obj, msgspec.Struct):
            return _reduce_struct(obj)
        # The last argument but one is a random id. With it, a second load would return the first one's class.
        make, arguments, *rest = reduced
        return make, (*arguments[:-2], None, arguments[-1]), *rest

    def _reduce_code(self, code: CodeType) -> Any:
        """A cell's file name differs in each session."""
        imports = (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
        self.imports.update(name.partition(".")[0] for name in imports if name)
        return cloudpickle.Pickler.dispatch_table[CodeType](code.replace(co_filename="<notebook>"))


def _public_name(member: Any) -> str | None:
    """Such as `gridloom:Agent`, which holds in later releases, though the module that defines it may move."""
    parts = str(member.__module__).split(".")
    for end in range(1, len(parts)) if parts[0] == "gridloom" else ():
        package = sys.modules[".".join(parts[:end])]
        if member.__name__ in getattr(package, "__all__", ()) and getattr(package, member.__name__) is member:
            return f"{package.__name__}:{member.__name__}"
    return None


def _reduce_struct(cls: Any) -> Any:
    """cloudpickle makes an empty class and then fills it, but a message's or a setting's fields cannot be added."""
    annotated = inspect.get_annotations(cls)
    fields = [field for field in msgspec.structs.fields(cls) if field.name in annotated]
    parameters = inspect.signature(cls).parameters
    options = {option: getattr(cls.__struct_config__, option) for option in _STRUCT_OPTIONS}
    options["kw_only"] = any(parameters[field.name].kind is inspect.Parameter.KEYWORD_ONLY for field in fields)
    declared = {field.name: (field.encode_name, field.default, field.default_factory) for field in fields}
    later = {
        name: member
        for name, member in vars(cls).items()
        if not (name.startswith(_STRUCT_INTERNALS) or isinstance(member, MemberDescriptorType))
    }
    later["__annotations__"] = {field.name: field.type for field in fields}
    arguments = cls.__module__, cls.__qualname__, cls.__bases__, options, declared, "__post_init__" in later
    return loading.make_struct, arguments, later, None, None, loading.set_members
