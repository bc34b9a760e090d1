"""The test of a difference between two groups, against the textbook tests that it reduces to."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportions_ztest

from medassay.stats.gaps import Group, Size, gap_between
from medassay.stats.metric import Metric

SHARE = Metric(name="share", label="Share", better="higher", lowest=0, highest=1)
NUMBER = Metric(name="number", label="Number", better=None)


def mean_of(values, ddof=1):
    values, n = np.asarray(values, dtype=float), len(values)
    return Group(values.mean(), values.var(ddof=ddof) / n, n - 1, Size(n, n), values)


def share_of(hits, n):
    return mean_of(np.arange(n) < hits, ddof=0)


def test_a_small_group_without_failures_gets_the_pooled_test_of_two_proportions():
    gap = gap_between(share_of(20, 20), share_of(160, 200), SHARE, 0.95, share_patients=False)
    z, _ = proportions_ztest([20, 160], [20, 200])
    assert gap.p_value == pytest.approx(2 * stats.t.sf(z, 2 * 20 - 2))


def test_a_small_group_that_varies_more_gets_welchs_standard_error():
    rng = np.random.default_rng(0)
    few, many = rng.normal(2, 4, 15), rng.normal(0, 1, 300)
    gap = gap_between(mean_of(few), mean_of(many), NUMBER, 0.95, share_patients=False)
    welch = stats.ttest_ind(few, many, equal_var=False)
    assert gap.p_value == pytest.approx(welch.pvalue, rel=0.01)
    assert gap.interval == pytest.approx(tuple(welch.confidence_interval()), abs=0.01)


def test_the_same_patients_on_both_sides_get_the_paired_test():
    rng = np.random.default_rng(0)
    before = rng.normal(size=200)
    after = before + rng.normal(0.15, 0.6, 200)
    gap = gap_between(mean_of(after), mean_of(before), NUMBER, 0.95, share_patients=True)
    assert gap.p_value == pytest.approx(stats.ttest_rel(after, before).pvalue, rel=0.05)
    assert gap_between(mean_of(after), mean_of(before), NUMBER, 0.95, share_patients=False).p_value > 3 * gap.p_value


def test_two_perfect_groups_still_have_an_interval():
    gap = gap_between(share_of(10, 10), share_of(40, 40), SHARE, 0.95, share_patients=False)
    lowest = [stats.binomtest(n, n).proportion_ci().low for n in (10, 40)]
    assert (gap.p_value, *gap.interval) == pytest.approx((1, lowest[0] - 1, 1 - lowest[1]))


def test_all_wrong_against_all_right_is_found_though_neither_side_varies():
    gap = gap_between(share_of(0, 12), share_of(60, 60), SHARE, 0.95, share_patients=False)
    assert stats.fisher_exact([[0, 12], [60, 0]]).pvalue < gap.p_value < 1e-5
    assert gap.interval[0] == -1


@pytest.mark.parametrize(("n_few", "n_many", "truth"), [(8, 80, 0.8), (12, 100, 0.98), (30, 30, 0.9), (25, 100, 0.5)])
def test_the_far_tail_is_safe_over_every_possible_pair_of_counts(n_few, n_many, truth):
    chance = 0
    weights = np.outer(*(stats.binom.pmf(np.arange(n + 1), n, truth) for n in (n_few, n_many)))
    for few, many in np.argwhere(weights > 1e-10):
        gap = gap_between(share_of(few, n_few), share_of(many, n_many), SHARE, 0.95, share_patients=False)
        chance += weights[few, many] * (gap.p_value < 0.001)
    assert chance <= 0.001


def test_swapping_the_groups_mirrors_the_interval_and_keeps_the_p_value():
    rng = np.random.default_rng(1)
    for _ in range(50):
        first, second = (mean_of(rng.exponential(rng.uniform(0.5, 2), rng.integers(5, 60))) for _ in range(2))
        gap = gap_between(first, second, NUMBER, 0.95, share_patients=False)
        mirrored = gap_between(second, first, NUMBER, 0.95, share_patients=False)
        assert (mirrored.p_value, *mirrored.interval) == pytest.approx(
            (gap.p_value, -gap.interval[1], -gap.interval[0])
        )
        assert (gap.p_value < 0.05) == (gap.interval[0] * gap.interval[1] > 0)


def test_a_patient_with_most_of_the_cases_lowers_the_effective_size():
    assert Size.of(np.array([0, 1, 5])) == Size(3, 3)
    assert Size.of(np.array([0] * 8 + [1, 2])) == Size(3, 100 / 66)
