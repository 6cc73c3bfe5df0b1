"""Those warnings of a claim's runs that bear on its figures."""

from __future__ import annotations

import re
from collections.abc import Sequence


def bearing_on_figures(runs: Sequence[Sequence[str]]) -> list[str]:
    """From each run's warnings, all but those of settings without effect.

    Of those that differ only in their numbers, the first stands for all.
    """
    alike: dict[str, dict[int, str]] = {}
    for place, warnings in enumerate(runs):
        for text in warnings:
            if "has no effect" not in text:
                alike.setdefault(re.sub(r"\d[\d,.]*", "", text), {}).setdefault(place, text)
    return [_counted(list(texts.values()), len(runs)) for texts in alike.values()]


def _counted(texts: Sequence[str], runs: int) -> str:
    which = "its run" if runs == 1 else f"{len(texts):,} of its {runs:,} runs"
    return f"in {which}{', for example' * (len(set(texts)) > 1)}: {texts[0]}"
