"""The one bootstrap. A task states its metrics as a function of patient weights; the rest happens here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from medassay.progress import Progress
from medassay.settings import Bootstrap
from medassay.stats.arrays import Floats, Ints, Weights
from medassay.stats.estimates import Measure, Value
from medassay.stats.intervals import Spread, value_of

_CELLS_A_BLOCK = 16_000_000
_FEWEST_RESAMPLES_A_BLOCK, _MOST_RESAMPLES_A_BLOCK = 128, 512
_MOST_GROUPS = 250


@dataclass(frozen=True)
class Statistic:
    """`compute` maps weights to a row a measure and a column a resample, with NaN where a value is undefined."""

    measures: list[Measure]
    compute: Callable[[Weights], Floats]

    def only(self, wanted: Callable[[Measure], bool]) -> "Statistic":
        rows = [row for row, measure in enumerate(self.measures) if wanted(measure)]
        return Statistic([self.measures[row] for row in rows], lambda weights: self.compute(weights)[rows])


def index_patients(patients: Sequence[str]) -> tuple[Ints, int]:
    """Each case's row in the weights, and the number of rows. Sorting makes it independent of the cases' order."""
    ordered = sorted(set(patients), key=lambda patient: (len(patient), patient))  # numbers come in their own order
    rows = {patient: row for row, patient in enumerate(ordered)}
    return np.array([rows[patient] for patient in patients], dtype=np.intp), len(rows)


def everyone_once(n_patients: int) -> Weights:
    return np.ones((n_patients, 1), dtype=np.uint8)


def draw_weights(n_patients: int, settings: Bootstrap, *, block: int | None = None) -> Iterator[Weights]:
    """Blocks of resamples. They are drawn one by one, so the size of a block changes nothing."""
    rng = np.random.default_rng(settings.seed)
    block = block or _block_size(n_patients)
    for start in range(0, settings.resamples, block):
        counts = np.empty((min(block, settings.resamples - start), n_patients), dtype=np.uint8)
        for row in counts:
            row[:] = np.bincount(rng.integers(n_patients, size=n_patients), minlength=n_patients)
        yield np.ascontiguousarray(counts.T)


def leave_groups_out(n_patients: int, *, block: int | None = None) -> Iterator[Weights]:
    """The jackknife's weights. Beyond 250 patients they are dealt into 250 groups, which bounds its cost."""
    n_groups, block = min(n_patients, _MOST_GROUPS), block or _block_size(n_patients)
    groups = np.arange(n_patients)[:, None] % n_groups
    for start in range(0, n_groups, block):
        yield (groups != np.arange(start, min(n_groups, start + block))).view(np.uint8)


def _block_size(n_patients: int) -> int:
    return min(_MOST_RESAMPLES_A_BLOCK, max(_FEWEST_RESAMPLES_A_BLOCK, _CELLS_A_BLOCK // n_patients))


def resample(statistics: Sequence[Statistic], n_patients: int, settings: Bootstrap) -> list[Floats]:
    """Each statistic's replicates, as `Spread` takes them.

    Equal settings and patients give equal draws, so two models' replicates can be subtracted.
    """
    width = settings.resamples + min(n_patients, _MOST_GROUPS)
    results, done = [np.empty((len(statistic.measures), width)) for statistic in statistics], 0
    progress = Progress("resampling", width)
    for weights in chain(draw_weights(n_patients, settings), leave_groups_out(n_patients)):
        for statistic, result in zip(statistics, results, strict=True):
            result[:, done : done + weights.shape[1]] = statistic.compute(weights)
        done += weights.shape[1]
        progress.advance(weights.shape[1])
    return results


def estimate(statistics: Sequence[Statistic], n_patients: int, settings: Bootstrap) -> list[list[Value]]:
    return intervals(statistics, resample(statistics, n_patients, settings), n_patients, settings)


def intervals(
    statistics: Sequence[Statistic], replicates: Sequence[Floats], n_patients: int, settings: Bootstrap
) -> list[list[Value]]:
    found = []
    for statistic, rows in zip(statistics, replicates, strict=True):
        points = statistic.compute(everyone_once(n_patients))[:, 0].tolist()
        spreads = (Spread(point, row, settings.resamples) for point, row in zip(points, rows, strict=True))
        found.append([value_of(*pair, settings.level) for pair in zip(statistic.measures, spreads, strict=True)])
    return found
