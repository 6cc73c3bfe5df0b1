"""`gridloom init`: an example copied out for editing."""

from __future__ import annotations

import re
from pathlib import Path

from gridloom.model.errors import InputError, suggest
from gridloom.scenario.document import EXAMPLES, example_names


def describe_examples() -> dict[str, str]:
    """Each example's name with the first sentence of its comment."""
    return {name: re.split(r"(?<=[.?]) |\n", _text(f"{name}.toml"))[0].lstrip("# ") for name in example_names()}


def copy_example(name: str, folder: Path) -> list[Path]:
    """Returns the files written, the scenario first. If any of them exists, it writes none."""
    if name not in example_names():
        raise InputError(f"there is no example '{name}'", suggest(name, example_names()), place="--example")
    scenario = _text(f"{name}.toml")
    texts = {folder / "scenario.toml": scenario}
    texts |= {folder / file: _text(file) for file in re.findall(r'class = "(\w+\.py):', scenario)}
    if (EXAMPLES / "fleets" / f"{name}.toml").is_file():
        texts[folder / "fleet.toml"] = _text(f"fleets/{name}.toml")
    for path in texts:
        if path.exists():
            raise InputError("the file exists, and init overwrites nothing", "Name another folder.", path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in texts.items():
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"it cannot be written to ({error.strerror})", "Name another folder.", folder) from None
    return list(texts)


def _text(file: str) -> str:
    return (EXAMPLES / file).read_text(encoding="utf-8")
