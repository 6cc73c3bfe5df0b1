import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridloom.model.sequences import Chained, Mapped, Repeated

pytestmark = pytest.mark.quick


@given(st.lists(st.integers(0, 4), max_size=4), st.slices(12))
def test_a_lazy_sequence_behaves_as_a_list(counts, part):
    lazy = Chained([Mapped(complex, Repeated(group, count), range(count)) for group, count in enumerate(counts)])
    plain = [complex(group, index) for group, count in enumerate(counts) for index in range(count)]
    assert (list(lazy), len(lazy), lazy[part]) == (plain, len(plain), plain[part])
    assert [lazy[k] for k in range(-len(plain), len(plain))] == 2 * plain
    with pytest.raises(IndexError):
        lazy[len(plain)]
