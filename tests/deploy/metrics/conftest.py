import pytest
from dashboards import Dashboard
from outside import program


@pytest.fixture
def dashboard(background):
    program("prometheus")

    def start(*words):
        server = background("dashboard", *words, "--no-browser")
        return Dashboard(server.stdout.readline() or server.errors()), server

    return start
