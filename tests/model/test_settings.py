from typing import Literal

import pytest

from gridloom import InputError
from gridloom.model.settings import Period, Settings, read_table

pytestmark = pytest.mark.quick


class Retry(Settings):
    after: Period = "1min"


class Outer(Settings):
    retry: Retry | None = None


def test_a_default_can_have_a_unit():
    assert read_table(Retry, {}).after == 60


def test_a_nested_table_has_units_and_refuses_unknown_keys():
    assert read_table(Outer, {"retry": {"after": "2h"}}).retry.after == 7200
    with pytest.raises(InputError, match=r"retry\.aftr.*unknown key.*after"):
        read_table(Outer, {"retry": {"aftr": "2h"}})


class Modes(Settings):
    mode: Literal["push", "pull"] | None = None
    limit: Literal["auto"] | int = 1


def test_a_literal_names_its_choices_unless_other_types_are_allowed_too():
    assert read_table(Modes, {"mode": "Pull", "limit": 3}) == Modes(mode="pull", limit=3)
    with pytest.raises(InputError, match=r"mode: 'gossip' is not known\. Choose from push, pull"):
        read_table(Modes, {"mode": "gossip"})
