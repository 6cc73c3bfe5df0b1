from random import Random

import pytest

from gridloom.agents.boinc.numbered import Numbered

pytestmark = pytest.mark.quick


def test_it_holds_what_a_dict_would():
    random, table, expected = Random(1), Numbered(), {}
    for step in range(3000):
        number = random.choice((-40, 0, 10**12)) + random.randrange(80)
        assert (table.get(number), number in table) == (expected.get(number), number in expected)
        if random.random() < (0.7 if step < 1000 else 0.03):
            expected[number] = step
            table.put(number, step)
            assert table[number] == step
        else:
            assert table.pop(number) == expected.pop(number, None)
        assert len(table) == len(expected)
        assert table.values() == [expected[key] for key in sorted(expected)]
    with pytest.raises(KeyError):
        table[500]
