from itertools import combinations

import numpy as np
import pytest

import domaingap
from benchmarks.mmd_statistics import NULLS, coverage, dense_test, rejection_rate
from tests.domaingap.reference import kernel, normal_pair, reference_mmd2


@pytest.mark.parametrize("case", NULLS)
def test_p_values_are_calibrated(case):
    # 400 trials at level 0.1 have a deviation of 0.015. Ties can only lower the rate.
    assert 0.05 < rejection_rate(NULLS[case], level=0.1, trials=400, permutations=39) < 0.145


def test_grouped_rows_mislead_unless_declared():
    def undeclared(rng):
        return *NULLS["grouped"](rng)[:2], None

    assert rejection_rate(undeclared, level=0.1, trials=50, permutations=39) > 0.6


@pytest.mark.parametrize(("shift", "copies"), [(0, 1), (0.3, 1), (1, 1), (1, 3)])
def test_intervals_cover_the_true_value(shift, copies):
    assert coverage(200, shift, copies, trials=200) >= 0.9


def test_the_interval_is_no_wider_than_it_needs_to_be():
    assert coverage(200, 1, 1, trials=200, confidence=0.5) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("labels", [list(range(9)), [0, 0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 5, 5]])
def test_against_every_arrangement(labels):
    labels = np.array(labels)
    rows = normal_pair(len(labels), 2, 2, seed=3)[0] + (labels < 3)[:, None] * 0.8

    def statistic(chosen):
        in_x = np.isin(labels, chosen)
        return reference_mmd2(rows[in_x], rows[~in_x], 1.5)

    null = np.array([statistic(chosen) for chosen in combinations(set(labels), 3)])
    in_x = labels < 3
    result = domaingap.two_sample_test(
        rows[in_x],
        rows[~in_x],
        bandwidth=1.5,
        permutations=20_000,
        groups=(labels[in_x], labels[~in_x]),
    )
    assert result.p_value == pytest.approx((null >= statistic([0, 1, 2]) - 1e-12).mean(), abs=0.012)


@pytest.mark.parametrize(("n", "m"), [(1100, 1301), (40, 2500)])
def test_bundles_give_the_p_value_of_permuting_single_rows(n, m):
    x, y = normal_pair(n, m, 6, shift=0.6 / n**0.5)
    found = domaingap.two_sample_test(x, y, bandwidth=3, permutations=2000).p_value
    assert found == pytest.approx(dense_test(x, y, 3, 2000), abs=0.06)


def test_p_is_never_zero_and_follows_the_seed():
    assert (
        domaingap.two_sample_test(*normal_pair(50, 60, 3, shift=5), permutations=99).p_value == 0.01
    )
    x, y = normal_pair(50, 60, 3, shift=0)
    first, again, other = (domaingap.two_sample_test(x, y, seed=seed).p_value for seed in (1, 1, 2))
    assert first == again != other


def test_one_group_a_side_shows_nothing():
    x, y = normal_pair(20, 20, 3, shift=5)
    result = domaingap.two_sample_test(x, y, groups=(["a"] * 20, ["b"] * 20))
    assert result.p_value == 1
    assert result.interval[0] < 0


def test_witness():
    x, y = normal_pair(230, 200, 4, shift=1)
    result = domaingap.two_sample_test(x, y, bandwidth=2, groups=(np.arange(230) % 50, None))
    for found, own, other in ((result.witness_x, x, y), (result.witness_y, y, x)):
        wanted = (kernel(own, own, 2).sum(1) - 1) / (len(own) - 1) - kernel(own, other, 2).mean(1)
        np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"permutations": 0}, "permutations"),
        ({"seed": -1}, "seed"),
        ({"confidence": 95}, "confidence"),
        ({"groups": ([1, 2, 3],)}, "each of 2 datasets"),
        ({"groups": ([1, 2], None)}, "each of x's 3 rows"),
        ({"groups": (None, [1, np.nan, 2])}, "no label for row 1 of y"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        domaingap.two_sample_test(np.eye(3), np.eye(3), **settings)
