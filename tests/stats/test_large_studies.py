"""The paths that only a large study takes give the bits that the plain ones do."""

import numpy as np
import pytest

from medassay.settings import Bootstrap
from medassay.stats import bootstrap, threads, totals
from medassay.stats.estimates import Measure, Support
from medassay.stats.metric import Metric

N_PATIENTS, N_CASES = 1500, 4000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_draw_is_one_count_of_uniform_picks_for_each_resample():
    generator = np.random.default_rng(3)
    expected = [np.bincount(generator.integers(90, size=90), minlength=90) for _ in range(330)]
    assert (expected == np.hstack(list(bootstrap.draw_weights(90, Bootstrap(resamples=330, seed=3)))).T).all()


@pytest.mark.parametrize("kind", ["flags", "large counts", "amounts"])
def test_compiled_totals_built_in_parts_equal_scipys_product_to_the_bit(kind, rng, monkeypatch):
    shape = (N_CASES, 3)
    values = {
        "flags": rng.random(shape) < 0.3,
        "large counts": rng.integers(100_000, size=shape),
        "amounts": rng.normal(size=shape) * (rng.random(shape) < 0.5),
    }[kind]
    sums, patients = rng.integers(5, size=shape), rng.integers(N_PATIENTS - 100, size=(N_CASES, 1))
    weights = rng.integers(256, size=(N_PATIENTS, 9), dtype=np.uint8)

    def computed(*, worth_compiling, at_once):
        for name in ("_WORTH_AN_IMPORT", "_WORTH_COMPILED_CODE"):
            monkeypatch.setattr(totals, name, worth_compiling)
        monkeypatch.setattr(totals, "_ENTRIES_AT_ONCE", at_once)
        return totals.Totals(sums, patients, values, n_sums=6, n_patients=N_PATIENTS)(weights)

    plain = computed(worth_compiling=10**9, at_once=10**9)
    assert plain == pytest.approx(
        np.array([(values * (sums == s)).sum(axis=1) for s in range(6)]) @ weights[patients[:, 0]].astype(float)
    )
    assert (computed(worth_compiling=1, at_once=700) == plain).all()


def test_replicates_depend_neither_on_the_threads_nor_on_keeping_the_draw(rng, monkeypatch):
    measure = Measure("all", Metric(name="sum", label="Sum", better=None), Support("case", N_PATIENTS, N_CASES, None))
    patients = rng.integers(N_PATIENTS, size=N_CASES)
    statistics = [
        bootstrap.Statistic([measure], totals.Totals.of_columns(rng.random((N_CASES, 1)), patients, N_PATIENTS))
        for _ in range(5)
    ]
    expected = bootstrap.resample(statistics, N_PATIENTS, Bootstrap(resamples=600))
    monkeypatch.setattr(threads, "_n_threads", 3)
    monkeypatch.setattr(bootstrap, "_MOST_WEIGHTS_KEPT", 0)
    assert np.array_equal(bootstrap.resample(statistics, N_PATIENTS, Bootstrap(resamples=600)), expected)
