"""Each figure of a short run is null or agrees with a long run. benchmarks/short_runs.py uses more seeds.

tests/support/run_lengths.py says what is compared.
"""

import dataclasses

import pytest
from run_lengths import HOUR, check_case, compare
from stationary_cases import CASES

LONG = [{"waste": 0.09}, {"waste": 0.1}, {"waste": 0.11}]


@pytest.mark.parametrize("name", CASES)
def test_short_runs_agree_with_long_ones_or_give_no_figure(name):
    compared, faults = check_case(CASES[name])
    assert not faults, "\n".join([*faults, f"To repeat it: python benchmarks/short_runs.py {name} --seeds 6"])
    assert {comparison.key for comparison in compared} >= set(CASES[name].headlines)


@pytest.mark.parametrize(
    ("key", "values", "verdicts"),
    [
        # Both variances are 0.0001, so the margin is 4 * sqrt(0.0001 / 3 + 0.0001 / 3) + 0.002 = 0.0347.
        ("waste", (0.06, 0.07, 0.08), [True]),
        ("waste", (0.05, 0.06, 0.07), [False]),
        ("waste", (0.13, 0.14, 0.15), [False]),
        ("waste", (None, None, None), []),
        ("waste_at_least", (0, 0, 0), [True]),
        ("waste_at_least", (0.13, 0.14, 0.15), [False]),
        ("waste_at_most", (1, 1, 1), [True]),
        ("waste_at_most", (0.05, 0.06, 0.07), [False]),
    ],
)
def test_a_figure_disagrees_only_beyond_its_noise(key, values, verdicts):
    short = [{key: value} for value in values]
    assert [comparison.agrees for comparison in compare(short, HOUR, LONG, 10)] == verdicts


def test_a_headline_figure_must_be_given_at_the_usual_length():
    _, faults = check_case(dataclasses.replace(CASES["workload-eager"], short_s=(), usual_s=3 * HOUR))
    assert "workload.makespan_s is null in a run of 3 h" in faults
