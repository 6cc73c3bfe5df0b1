"""One suite for both runtimes: each test here runs on the virtual clock, with messages encoded, and live."""

import pytest

import gridloom


@pytest.fixture(params=[pytest.param("virtual", marks=pytest.mark.quick), "encoded", "live"])
def run(request):
    if request.param == "live":
        return lambda scenario, **options: gridloom.run(scenario, live=True, nodes=2, speedup=1000, **options)
    return lambda scenario, **options: gridloom.run(scenario, encode=request.param == "encoded", **options)
