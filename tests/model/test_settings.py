import pytest

from gridloom import InputError
from gridloom.model.settings import Period, Settings, read_table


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
