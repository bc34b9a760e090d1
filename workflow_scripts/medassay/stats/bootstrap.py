"""The one bootstrap. A task states its metrics as a function of patient weights; the rest happens here.

A patient's weight in a resample is the number of times that the patient was drawn. After the resamples, each metric
is also computed with patients left out in turn (the jackknife). The resamples show how much an estimate varies, but not
whether that variance comes from many patients or from a few influential ones. The jackknife shows this, and so gives
the degrees of freedom with which `intervals.py` widens an interval that depends on few patients.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np

from medassay.progress import Progress
from medassay.settings import Bootstrap
from medassay.stats.arrays import Floats, Ints, Weights
from medassay.stats.clusters import MOST_JACKKNIFE_GROUPS
from medassay.stats.estimates import Measure, Value
from medassay.stats.intervals import Spread, value_of
from medassay.stats.threads import map_in_threads

_RESAMPLES_PER_BLOCK = 256
_MOST_WEIGHTS_KEPT = 50_000_000
_CACHE_LINE = 64  # bytes


@dataclass(frozen=True)
class Statistic:
    """Several measures that are computed together.

    Attributes:
        measures: What each row of the result is.
        compute: Maps weights of shape (n_patients, n_resamples) to values of shape (n_measures, n_resamples), with NaN
            where a value is undefined. It must not change the weights, and may run beside other statistics in a thread.
    """

    measures: list[Measure]
    compute: Callable[[Weights], Floats]

    def only(self, wanted: Callable[[Measure], bool]) -> "Statistic":
        """Returns the same statistic with only the wanted measures. The others are still computed."""
        rows = [row for row, measure in enumerate(self.measures) if wanted(measure)]
        return Statistic([self.measures[row] for row in rows], lambda weights: self.compute(weights)[rows])


def index_patients(patients: Sequence[str]) -> tuple[Ints, int]:
    """Returns each case's row in the weights, and the number of rows.

    The ids are sorted, so that the draw does not depend on the order of the cases.
    """
    rows, n_rows = _index_patients(tuple(patients))
    return rows.copy(), n_rows


@lru_cache(maxsize=1)  # a stage asks for the same split's patients many times
def _index_patients(patients: tuple[str, ...]) -> tuple[Ints, int]:
    # Shorter ids come first, so that numeric ids are in numeric order: "9" before "10".
    ordered = sorted(sorted(set(patients)), key=len)
    rows = {patient: row for row, patient in enumerate(ordered)}
    return np.array([rows[patient] for patient in patients], dtype=np.intp), len(rows)


def everyone_once(n_patients: int) -> Weights:
    """Returns the weights of the observed sample, which give the point estimate."""
    return np.ones((n_patients, 1), dtype=np.uint8)


def draw_weights(n_patients: int, settings: Bootstrap, *, block: int = _RESAMPLES_PER_BLOCK) -> Iterator[Weights]:
    """Yields the resamples' weights, `block` resamples at a time.

    Each resample takes its own draw from the random generator, in order, so the weights are the same for any `block`.
    The default `block` limits the memory that the weights take.
    """
    rng = np.random.default_rng(settings.seed)
    for start in range(0, settings.resamples, block):
        yield _draw_block(rng, n_patients, min(block, settings.resamples - start))


def _drawn_or_kept(n_patients: int, settings: Bootstrap) -> Iterable[Weights]:
    """A stage resamples the same patients several times. Where the draw takes little memory, it is made only once."""
    if n_patients * settings.resamples > _MOST_WEIGHTS_KEPT:
        return draw_weights(n_patients, settings)
    return _kept_draw(n_patients, settings)


@lru_cache(maxsize=2)
def _kept_draw(n_patients: int, settings: Bootstrap) -> list[Weights]:
    return list(draw_weights(n_patients, settings))


def _draw_block(rng: np.random.Generator, n_patients: int, n_resamples: int) -> Weights:
    weights = _empty_weights(n_patients, n_resamples)
    # A resample is a column of the weights. Writing each one there by itself would take longer than drawing it.
    for start in range(0, n_resamples, _CACHE_LINE):
        counts = np.empty((min(_CACHE_LINE, n_resamples - start), n_patients), dtype=np.uint8)
        for row in counts:
            row[:] = np.bincount(rng.integers(n_patients, size=n_patients), minlength=n_patients)
        weights[:, start : start + _CACHE_LINE] = counts.T
    return weights


def _empty_weights(n_patients: int, n_resamples: int) -> Weights:
    """They start at a line of the processor's cache, so that a patient's weights lie in as few lines as can be."""
    size = n_patients * n_resamples
    memory = np.empty(size + _CACHE_LINE, dtype=np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].reshape(n_patients, n_resamples)


def leave_groups_out(n_patients: int, *, block: int = _RESAMPLES_PER_BLOCK) -> Iterator[Weights]:
    """Yields the jackknife's weights, `block` columns at a time. Each column leaves out one patient.

    More than 250 patients are divided into 250 groups, and a column leaves out one group, which limits the cost.
    """
    n_groups = min(n_patients, MOST_JACKKNIFE_GROUPS)
    for start in range(0, n_groups, block):
        left_out_groups = range(start, min(n_groups, start + block))
        weights = _empty_weights(n_patients, len(left_out_groups))
        weights.fill(1)
        for column, group in enumerate(left_out_groups):
            weights[group::n_groups, column] = 0
        yield weights


def resample(statistics: Sequence[Statistic], n_patients: int, settings: Bootstrap) -> list[Floats]:
    """Returns each statistic's replicates: a row for each measure, with the resamples and then the jackknife's values.

    Equal settings and patients give equal draws, so two models' replicates can be subtracted.
    """
    n_replicates = settings.resamples + min(n_patients, MOST_JACKKNIFE_GROUPS)
    results = [np.empty((len(statistic.measures), n_replicates)) for statistic in statistics]
    progress = Progress("resampling", n_replicates)
    blocks = chain(_drawn_or_kept(n_patients, settings), leave_groups_out(n_patients))
    start, weights = 0, next(blocks, None)
    while weights is not None:
        end = start + weights.shape[1]
        # The draw cannot be divided among threads, so the next block is drawn beside the work on this one.
        work: list[Callable[[], Any]] = [partial(next, blocks, None)]
        work += [partial(statistic.compute, weights) for statistic in statistics]
        weights, *values = map_in_threads(operator.call, work)
        for result, its_values in zip(results, values, strict=True):
            result[:, start:end] = its_values
        progress.advance(end - start)
        start = end
    return results


def estimate(statistics: Sequence[Statistic], n_patients: int, settings: Bootstrap) -> list[list[Value]]:
    """Returns, for each statistic, each measure's estimate with its confidence interval."""
    return intervals(statistics, resample(statistics, n_patients, settings), n_patients, settings)


def intervals(
    statistics: Sequence[Statistic], replicates: Sequence[Floats], n_patients: int, settings: Bootstrap
) -> list[list[Value]]:
    """Does what `estimate` does, for a caller that keeps the `replicates` which `resample` gave."""
    observed = everyone_once(n_patients)
    estimates = map_in_threads(lambda statistic: statistic.compute(observed)[:, 0].tolist(), statistics)
    values_by_statistic = []
    for statistic, points, rows in zip(statistics, estimates, replicates, strict=True):
        values = [
            value_of(measure, Spread(point, row, settings.resamples), settings.level)
            for measure, point, row in zip(statistic.measures, points, rows, strict=True)
        ]
        values_by_statistic.append(values)
    return values_by_statistic
