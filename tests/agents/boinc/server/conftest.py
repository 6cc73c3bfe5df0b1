from functools import partial

import pytest
from boinc_server import Project

from gridloom.agents.boinc.server.units import USUAL_DETAILS, UnitDetails


@pytest.fixture(params=[False, True], ids=["up", "crashing"])
def project(request):
    """Makes a project. Each test runs twice, the second time with a crash of the server before every call."""
    yield partial(Project, request.param)
    fresh = UnitDetails()
    changed = [name for name in dir(fresh) if name[0] != "_" and getattr(USUAL_DETAILS, name) != getattr(fresh, name)]
    assert not changed, "the details that units share were written to: use own_details()"
