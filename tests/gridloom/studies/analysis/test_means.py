import pytest

from gridloom.runs.figures import RunFigures
from gridloom.studies.analysis.means import difference_of, mean_of

pytestmark = pytest.mark.quick


def point(*figures):
    """A run for each response: a number, a lower bound in a list, or None where it does not apply."""
    runs = {}
    for seed, given in enumerate(figures, start=1):
        value, bound = (None, given[0]) if isinstance(given, list) else (given, given)
        reasons = {"r_s": "A job is unfinished."} if isinstance(given, list) else {}
        runs[seed] = RunFigures({"complete": True, "r_s": value, "r_at_least_s": bound, "null_reasons": reasons})
    return runs


@pytest.mark.parametrize(
    ("name", "first", "other", "mean", "difference", "why"),
    [
        ("r_s", [1, 3], [2, 6], 4, 2, None),
        ("r_s", [1, 3], [2, [6]], None, None, "It is unknown in 1 of 2 runs. Seed 2: A job is unfinished."),
        ("r_s", [[1], 3], [2, 6], 4, None, "The baseline has no mean."),
        ("r_s", [1, 3], [2, None], 2, None, "It applies in 1 of 2 runs."),
        ("r_s", [1, None], [2, None], 2, 1, "It applies in 1 of 2 runs."),
        ("r_at_least_s", [1, 3], [2, 6], 4, 2, None),
        ("r_at_least_s", [1, 3], [2, [6]], 4, None, "A difference of bounds says nothing of the figure itself."),
        ("r_at_least_s", [[1], 3], [2, 6], 4, None, "A difference of bounds says nothing of the figure itself."),
    ],
)
def test_which_means_and_differences_are_given(name, first, other, mean, difference, why):
    found = mean_of(name, point(*other))
    paired, why_not = difference_of(mean_of(name, point(*first)), found)
    assert (found.estimate.mean, paired.mean, found.note or why_not) == (mean, difference, why)


def test_a_difference_that_varies_only_by_rounding_has_an_interval_of_no_width():
    paired, _ = difference_of(mean_of("r_s", point(1e6 + 0.1, 3.3)), mean_of("r_s", point(1e6 + 0.2, 3.4)))
    assert paired.low == paired.mean == paired.high == pytest.approx(0.1)


def test_a_difference_that_is_only_rounding_is_0():
    paired, _ = difference_of(mean_of("r_s", point(0.3, 0.3)), mean_of("r_s", point(0.1 + 0.2, 0.1 + 0.2)))
    assert paired == (2, 0, 0, 0)
