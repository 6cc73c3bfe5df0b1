"""One suite for both runtimes: each test here runs on the virtual clock, with messages encoded, and live."""

import pytest

import gridloom

HARMLESS_LAG_S = 0.45
"""No two things that a test tells apart are closer than this in model time."""


def play_live(scenario, **options):
    """A run that says it fell behind proves nothing, so on a busy machine it is played again, slower."""
    for speedup in (20, 8, 2):
        try:
            result, failure = gridloom.run(scenario, live=True, nodes=2, speedup=speedup, **options), None
        except gridloom.RunFailed as failed:
            result, failure = failed.result, failed
        if result.summary["timing"]["max_lag_s"] < HARMLESS_LAG_S:
            break
    if failure is not None:
        raise failure
    return result


@pytest.fixture(params=["virtual", "encoded", "live"])
def play(request):
    if request.param == "live":
        return play_live
    return lambda scenario, **options: gridloom.run(scenario, encode=request.param == "encoded", **options)
