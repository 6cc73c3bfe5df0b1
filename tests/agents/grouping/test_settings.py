"""The keys of `[grouping]` and their errors."""

import re

import pytest

import gridloom

pytestmark = pytest.mark.quick


def test_a_group_overrides_a_key_however_the_section_spells_it(run_grid):
    result = run_grid("a", hosts={"a": {"grouping": {"errors": 0}}}, tasks=1, Errors=1)
    assert result.figures("accepted", "wrong_accepted") == (1, 0)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"votes": 4}, "4 votes can tie"),
        ({"votes": 3}, "fewer volunteers than votes"),
        ({"reliability": 1}, "above 0 and below 1"),
        ({"copies": 2, "reliability": 0.9}, "Keep one"),
        ({"copies": 6}, "grouping.copies: it is above max_copies"),
        ({"lease": 9}, "Make lease shorter than dead"),
        ({"pairing": "AD-BC"}, "Did you mean 'AD-CB'"),
        ({"task": 16}, "has no unit"),
    ],
)
def test_a_bad_setting_is_refused(run_grid, keys, complaint):
    with pytest.raises(gridloom.InputError, match=re.escape(complaint)):
        run_grid("a", **keys)
