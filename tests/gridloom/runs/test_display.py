from pathlib import Path

import pytest

from gridloom.runs.display import print_summary

pytestmark = pytest.mark.quick

TIMING = {"wall_s": 1, "cpu_s": 1, "peak_mb": 1, "compiled": True, "max_lag_s": 2}
LIVE = {"scenario": "s", "mode": "live", "seed": 1, "complete": True, "end_s": 60, "hosts": 1, "records": {}}


@pytest.mark.parametrize(
    ("more", "words", "lag"),
    [
        ({"speedup_achieved": 312.4}, "1 node, speedup 312 (at most 5,000)", False),
        ({"speedup_achieved": 0.25, "fleet": {"shaping": True, "compute": "model"}}, "speedup 0.25 (at most", False),
        ({"fleet": {"shaping": False, "compute": "model"}}, "speedup at most 5,000", True),
    ],
)
def test_a_live_run_shows_its_speedup_and_only_one_tied_to_real_time_its_lag(more, words, lag, capsys):
    print_summary(LIVE | {"nodes": 1, "speedup": 5000.0, "timing": TIMING} | more, Path("out"))
    printed = capsys.readouterr().out
    assert (words in printed, "worst lag" in printed) == (True, lag)
