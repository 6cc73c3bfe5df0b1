import pytest

from gridloom.studies.analysis.equilibria import Payoff, best_response, pareto_front, response_path

pytestmark = pytest.mark.quick


def symmetric_game(rows):
    """`rows[s][d]` is what a player gets by d against s. The other, who plays s against d, gets `rows[d][s]`."""
    return {(s, d): Payoff(own, rows[d][s], None) for s, row in enumerate(rows) for d, own in enumerate(row)}


def test_the_prisoners_dilemma():
    payoffs = symmetric_game([[3, 5], [0, 1]])
    responses = [best_response(payoffs, s, 2) for s in (0, 1)]
    assert responses == [(1, pytest.approx(2 / 3)), (1, 0)]
    assert response_path(responses, 0, 0.02) == ([0, 1], [1])
    assert response_path(responses, 0, 0.7) == ([0], [0])
    assert pareto_front(payoffs) == [(0, 0), (0, 1), (1, 0)]


def test_rock_paper_scissors_ends_in_a_cycle():
    payoffs = symmetric_game([[1, 2, 0], [0, 1, 2], [2, 0, 1]])
    assert response_path([best_response(payoffs, s, 3) for s in range(3)], 1, 0.02) == ([1, 2, 0], [1, 2, 0])
