import math

import pytest

from gridloom.studies.analysis.equilibria import Payoff
from gridloom.studies.analysis.payoffs import findings, tables_of

pytestmark = pytest.mark.quick


def analysed(bound):
    """A row has what each deviation gives against one strategy. `bound` is the most that an unknown one can give."""

    def payoffs(unknown):
        rows = [[5, 6, unknown], [1, 4, unknown], [1, 2, 3]]
        table = {(s, d): Payoff(own, 1, None) for s, row in enumerate(rows) for d, own in enumerate(row)}
        return table | {(2, 2): Payoff(3, unknown, None)}

    known, bounds = payoffs(math.nan), payoffs(bound)
    tables = tables_of(known, bounds, known, [1, 2, 3], 2, 0.02)
    assert {row[-1] for row in tables["profiles"][1]} == {None}
    return findings(known, [1, 2, 3], 2, 0, 0.02, bounds), [(row[3], row[-1]) for row in tables["strategies"][1]]


def test_a_game_has_no_finding_that_depends_on_a_missing_payoff():
    # Against 1, 2 gains whatever 3 gives. Against 2, nothing known gains. Against 3, all is known.
    found, responses = analysed(math.inf)
    assert responses == [(None, False), (None, None), (3, True)]
    assert [(state["strategy"], state["players_inefficiency"]) for state in found["equilibria"]] == [(3, None)]
    assert (found["best_consensus"], found["undecided"], found["path"], found["cycle"]) == (None, [2], [1], [])


def test_a_game_keeps_findings_that_hold_for_any_payoff_up_to_the_bound():
    found, responses = analysed(2)
    assert responses == [(2, False), (2, True), (3, True)]
    assert (found["best_consensus"]["strategy"], found["undecided"], found["path"]) == (1, [], [1, 2])
    assert analysed(4.05)[1][1] == (None, True)
