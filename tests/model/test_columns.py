import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridloom.model.sequences import Chained, Mapped, Repeated


@given(st.lists(st.integers(0, 4), max_size=4), st.slices(12))
def test_columns_behave_as_the_list_that_they_stand_for(counts, part):
    column = Chained([Mapped(complex, Repeated(group, count), range(count)) for group, count in enumerate(counts)])
    plain = [complex(group, place) for group, count in enumerate(counts) for place in range(count)]
    assert (list(column), len(column), column[part]) == (plain, len(plain), plain[part])
    assert [column[k] for k in range(-len(plain), len(plain))] == 2 * plain
    with pytest.raises(IndexError):
        column[len(plain)]
