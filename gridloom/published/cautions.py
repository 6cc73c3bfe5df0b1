"""Those warnings of a claim's runs that bear on its figures."""

from __future__ import annotations

import re
from collections.abc import Sequence

_ONLY_OF = {
    "so its waste is understated": "continuous waste",
    "so its cluster equivalence is overstated": "(?<!continuous )CE|equilibrium|consensus",
    "mean times leave them out": "time",
    "has no effect": "(?!)",
}
"""Words of a warning, and a pattern for the names of the figures that it bears on. Any other warning bears on all."""


def bearing_on(figures: Sequence[str], runs: Sequence[Sequence[str]]) -> list[str]:
    """From each run's warnings. Of those that differ only in their numbers, the first stands for all."""
    alike: dict[str, dict[int, str]] = {}
    for place, warnings in enumerate(runs):
        for text in warnings:
            pattern = next((pattern for words, pattern in _ONLY_OF.items() if words in text), "")
            if any(re.search(pattern, name) for name in figures):
                alike.setdefault(re.sub(r"\d[\d,.]*", "", text), {}).setdefault(place, text)
    return [_counted(list(texts.values()), len(runs)) for texts in alike.values()]


def _counted(texts: Sequence[str], runs: int) -> str:
    which = "its run" if runs == 1 else f"{len(texts):,} of its {runs:,} runs"
    return f"in {which}{', for example' * (len(set(texts)) > 1)}: {texts[0]}"
