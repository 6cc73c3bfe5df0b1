"""The libraries that are packed for a machine with another Python."""

import zipfile
from pathlib import Path

import pytest

from gridloom.deploy.machines.bootstrap import describe_python
from gridloom.deploy.machines.bundle import bundles_for


def wheel(version, pythons):
    path = Path(f"shiny-{version}-py3-none-any.whl")
    info = f"shiny-{version}.dist-info"
    files = {
        "shiny.py": f"VERSION = {version}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: shiny\nVersion: {version}\nRequires-Python: {pythons}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in (files | {f"{info}/RECORD": "".join(f"{name},,\n" for name in files)}).items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize(("patch", "shipped"), [(98, b"VERSION = 3"), (99, b"VERSION = 2")])
def test_a_library_that_has_dropped_a_machines_python_goes_in_its_last_version_for_it(monkeypatch, patch, shipped):
    minor = describe_python()["version"].rpartition(".")[0]
    for version in (1, 2, 4):
        wheel(version, ">=3")
    with zipfile.ZipFile(wheel(3, f"!={minor}.99")) as installed:
        installed.extractall("site")
    monkeypatch.syspath_prepend(Path("site").resolve())
    for name, value in {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": Path.cwd(), "XDG_CACHE_HOME": Path.cwd()}.items():
        monkeypatch.setenv(name, str(value))
    _, libraries = bundles_for({**describe_python(), "version": f"{minor}.{patch}"}, ["shiny"])
    with zipfile.ZipFile(libraries.archive()) as bundle:
        assert bundle.read("shiny.py") == shipped
