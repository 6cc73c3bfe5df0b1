"""setup.py binds the C primitives through a private table of mypyc's, so a new mypy could ignore it in silence."""

import pytest

from gridloom.kernel.events import clock, event, primitives

pytestmark = pytest.mark.quick


def test_a_compiled_install_calls_the_c_versions_and_any_other_the_python_ones(monkeypatch):
    compiled = not clock.__file__.endswith(".py")
    assert compiled == event.COMPILED
    calls = []
    for name in ("new_queue", "push", "pop"):
        real = getattr(primitives, name)
        monkeypatch.setattr(primitives, name, lambda *given, name=name, real=real: calls.append(name) or real(*given))
    fired = []

    class Alarm(event.Event):
        def fire(self):
            fired.append(self.time)

    own = clock.Clock()
    own.schedule(Alarm(), 2.5)
    assert own.advance(10, 100)
    assert fired == [2.5]
    assert calls == ([] if compiled else ["new_queue", "push", "pop"])
