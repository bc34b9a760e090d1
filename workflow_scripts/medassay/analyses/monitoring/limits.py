"""Sets each chart's limit by simulating cases like those of the baseline.

Whole patients are drawn, each with all their cases one after the other, since those cases tend to go wrong together.
"""

import math
from dataclasses import dataclass

import numpy as np

from medassay.analyses.monitoring.options import Monitoring
from medassay.analyses.monitoring.series import FEWER_EVENTS, Series
from medassay.stats.arrays import Floats, Ints
from medassay.stats.cusum import cusum, normal_scores, risk_steps, run_lengths, with_odds_multiplied

HORIZON = 1000  # the cases of one simulated run of a chart that depends on the baseline's own values
MOST_SIMULATED_CASES = 20_000_000

_LIMITS_PER_UNIT = 1000  # a simulated limit has three decimals
_CASES_AT_ONCE = 250_000
_WANTED_SIGNALS, _FEWEST_SIGNALS = 10_000, 400
_FEWEST_RUNS, _FEWEST_RUNS_WITH_A_SIGNAL = 4000, 200
_MOST_REFERENCE_VALUES = 1000
_MOST_REDRAWN_PATIENTS = 5000  # a larger baseline's own error is negligible
_CASES_FOR_THE_DELAY, _FEWEST_SIGNALS_FOR_A_FIGURE = 200_000, 10


@dataclass(frozen=True)
class FixedChart:
    """All that is fixed about one chart before it is watched.

    Attributes:
        run_length: The average number of cases to a false alarm. None where a stated limit gave too few to tell.
        delay: The average number of cases to a signal, after the change that the chart looks for.
        reference: The baseline's sorted errors, or its one rate of wrong calls. Empty for a chart of risks.
    """

    chart: str
    target: str
    limit: float
    run_length: int | None
    delay: int | None
    reference: list[float]


def fix_chart(baseline: Series, options: Monitoring, seed: int, *, n_targets: int = 1) -> FixedChart:
    """Returns the limit for this baseline.

    Args:
        n_targets: The number of classes that have charts. Each chart's run length is multiplied by it, so that all
            together give false alarms no more often than those of one class would.
    """
    simulation = _Simulation(baseline, options, np.random.default_rng(seed))
    wanted = options.run_length * n_targets
    limit, run_length = simulation.of_risks(wanted) if baseline.kind == "risks" else simulation.of_errors(wanted)
    reference = reference_of(baseline, baseline.values)
    delay = simulation.delay(limit, reference)
    return FixedChart(baseline.chart, baseline.target, limit, run_length, delay, reference.tolist())


def steps_of(series: Series, reference: Floats, options: Monitoring) -> Floats:
    """Returns what each case adds to its chart."""
    if series.risks is not None:
        return risk_steps(series.values, series.risks, odds_ratio_of(series.chart, options))
    return _steps_against(reference, series, series.values, options)


def odds_ratio_of(chart: str, options: Monitoring) -> float:
    return 1 / options.odds_ratio if chart == FEWER_EVENTS else options.odds_ratio


def _steps_against(reference: Floats, series: Series, values: Floats, options: Monitoring) -> Floats:
    if series.kind == "calls":
        return risk_steps(values, float(reference[0]), options.odds_ratio)
    return normal_scores(values, reference) - options.shift / 2


def reference_of(series: Series, values: Floats) -> Floats:
    """Returns what later cases are compared with, if a baseline of this series has these values."""
    if series.kind == "risks":
        return np.empty(0)
    if series.kind == "calls":
        return np.array([(values.sum() + 0.5) / (len(values) + 1)])  # never 0, even without a wrong call
    n_kept = min(len(values), _MOST_REFERENCE_VALUES)
    evenly_spaced = ((np.arange(n_kept) + 0.5) * len(values) / n_kept).astype(np.intp)
    return np.sort(values)[evenly_spaced]


def shared_outcome_chance(baseline: Series) -> float:
    """Returns how often a simulated patient must have one outcome for all their cases, to be as alike as observed.

    It is 1 less the pairs of one patient's cases whose outcomes differ, over the number that independence would give.
    """
    assert baseline.risks is not None
    patients, risks = baseline.patients, baseline.risks
    n_differing = np.bincount(patients, baseline.values) * np.bincount(patients, 1 - baseline.values)
    if_independent = np.bincount(patients, risks) * np.bincount(patients, 1 - risks)
    if_independent -= np.bincount(patients, risks * (1 - risks))  # a case is no pair with itself
    expected = float(if_independent[np.bincount(patients) > 1].sum())
    return max(0.0, 1 - float(n_differing.sum()) / expected) if expected > 0 else 0.0


class _Simulation:
    def __init__(self, baseline: Series, options: Monitoring, rng: np.random.Generator) -> None:
        self._baseline, self._options, self._rng = baseline, options, rng
        self._by_patient = np.argsort(baseline.patients, kind="stable")
        _, self._starts, self._sizes = np.unique(
            baseline.patients[self._by_patient], return_index=True, return_counts=True
        )
        self._shared_chance = shared_outcome_chance(baseline) if baseline.kind == "risks" else 0.0
        _, self._ranks, n_equal = np.unique(baseline.values, return_inverse=True, return_counts=True)
        self._is_untied = n_equal[self._ranks] == 1

    def of_risks(self, wanted: int) -> tuple[float, int | None]:
        """Returns the limit and its run length, where outcomes happen with the predicted risks."""
        n_cases = min(MOST_SIMULATED_CASES, _WANTED_SIGNALS * wanted)
        lengths, n_signals = self._run_length_at_each_limit(n_cases)
        if self._options.limit:
            at = min(int(self._options.limit * _LIMITS_PER_UNIT), len(lengths) - 1)
            return self._options.limit, round(lengths[at]) if n_signals[at] >= _FEWEST_SIGNALS_FOR_A_FIGURE else None

        def lowest_limit_for(run_length: float) -> float:
            return max(1, int(np.argmax(lengths >= run_length))) / _LIMITS_PER_UNIT

        longest = n_cases / _FEWEST_SIGNALS
        if wanted <= longest:
            return lowest_limit_for(wanted), wanted
        # Too few simulated signals are that rare. From here on, the limit grows with the run length's logarithm.
        last = lowest_limit_for(longest)
        per_quadrupling = last - lowest_limit_for(longest / 4)
        return round(last + per_quadrupling * math.log(wanted / longest, 4), 3), wanted

    def _run_length_at_each_limit(self, n_cases: int) -> tuple[Floats, Ints]:
        """Returns the average run length and the number of signals at the limits 0, 0.001, 0.002 and so on.

        A chart starts afresh whenever it is back at 0. So one long path serves every limit: an excursion from 0 that
        exceeds the limit is a signal, and its cases after the signal are not counted.
        """
        cases_by_height = excursions_by_peak = np.zeros(1, dtype=np.intp)
        for _ in range(math.ceil(n_cases / _CASES_AT_ONCE)):
            heights = np.ceil(cusum(self._risk_steps(_CASES_AT_ONCE)) * _LIMITS_PER_UNIT).astype(np.intp)
            is_first = np.r_[True, heights[:-1] == 0]
            offsets = np.cumsum(is_first) * (heights.max() + 1)  # so that each excursion has its own maximum
            highest_so_far = np.maximum.accumulate(heights + offsets) - offsets
            highest_before = np.where(is_first, 0, np.roll(highest_so_far, 1))
            cases_by_height = _added(cases_by_height, np.bincount(highest_before))
            excursions_by_peak = _added(excursions_by_peak, np.bincount(highest_so_far[np.roll(is_first, -1)]))
        n_signals = excursions_by_peak.sum() - np.cumsum(excursions_by_peak)
        n_counted = np.cumsum(_added(cases_by_height, np.zeros_like(n_signals)))
        with np.errstate(divide="ignore"):
            return n_counted / n_signals, n_signals

    def of_errors(self, wanted: int) -> tuple[float, int | None]:
        """Returns the limit and its run length, for a chart that compares cases with the baseline's own values.

        A baseline that is better than usual by chance makes every later case look worse. So each simulated run draws
        a baseline of its own, of the same number of patients.
        """
        horizon = min(wanted, HORIZON)
        chance = -math.expm1(-horizon / wanted)  # of a false alarm within the horizon, at the wanted run length
        peaks = np.empty(max(_FEWEST_RUNS, math.ceil(_FEWEST_RUNS_WITH_A_SIGNAL / chance)))
        n_patients = min(len(self._sizes), _MOST_REDRAWN_PATIENTS)
        for run in range(len(peaks)):
            reference = reference_of(self._baseline, self._values_of(self._draw_patients(n_patients)[0]))
            values = self._values_of(self._draw_cases(horizon)[0])
            peaks[run] = cusum(_steps_against(reference, self._baseline, values, self._options)).max()
        if not self._options.limit:
            limit = math.floor(np.quantile(peaks, 1 - chance) * _LIMITS_PER_UNIT + 1) / _LIMITS_PER_UNIT
            return limit, wanted
        n_signals = int((peaks > self._options.limit).sum())
        if n_signals < _FEWEST_SIGNALS_FOR_A_FIGURE:
            return self._options.limit, None
        return self._options.limit, round(-horizon / math.log1p(-n_signals / (len(peaks) + 1)))

    def delay(self, limit: float, reference: Floats) -> int | None:
        """Returns the average number of cases to a signal, from 0, after the change that the chart looks for."""
        baseline, options = self._baseline, self._options
        if baseline.kind == "risks":
            steps = self._risk_steps(_CASES_FOR_THE_DELAY, odds_ratio_of(baseline.chart, options))
        elif baseline.kind == "calls":
            is_wrong = self._rng.random(_CASES_FOR_THE_DELAY) < with_odds_multiplied(reference, options.odds_ratio)
            steps = _steps_against(reference, baseline, is_wrong.astype(float), options)
        else:
            values = baseline.values[self._draw_cases(_CASES_FOR_THE_DELAY // 10)[0]]
            steps = _steps_against(reference, baseline, values, options) + options.shift
        lengths = run_lengths(steps, limit)
        return round(lengths.mean()) if len(lengths) >= _FEWEST_SIGNALS_FOR_A_FIGURE else None

    def _values_of(self, cases: Ints) -> Floats:
        baseline = self._baseline
        if baseline.kind == "calls" and baseline.values.any():
            return baseline.values[cases]
        if baseline.kind == "calls":  # a baseline without a wrong call does not show that there never is one
            return (self._rng.random(len(cases)) < reference_of(baseline, baseline.values)).astype(float)
        # Only ranks matter. Two draws of one case stand for two similar cases, which would not tie.
        values: Floats = self._ranks[cases] + self._is_untied[cases] * self._rng.uniform(-0.5, 0.5, len(cases))
        return values

    def _risk_steps(self, n_cases: int, true_odds_ratio: float = 1.0) -> Floats:
        assert self._baseline.risks is not None
        cases, patients = self._draw_cases(n_cases)
        risks = self._baseline.risks[cases]
        outcomes = (self._rng.random(n_cases) < with_odds_multiplied(risks, true_odds_ratio)).astype(float)
        if self._shared_chance:
            mean_risks = np.bincount(patients, risks) / np.bincount(patients)
            shared = self._rng.random(len(mean_risks)) < with_odds_multiplied(mean_risks, true_odds_ratio)
            is_shared = self._rng.random(len(mean_risks)) < self._shared_chance
            outcomes = np.where(is_shared[patients], shared[patients], outcomes)
        return risk_steps(outcomes, risks, odds_ratio_of(self._baseline.chart, self._options))

    def _draw_cases(self, n_cases: int) -> tuple[Ints, Ints]:
        """Draws patients until they have this many cases."""
        n_patients = math.ceil(1.1 * n_cases * len(self._sizes) / len(self._by_patient))
        while True:
            cases, patients = self._draw_patients(n_patients)
            if len(cases) >= n_cases:
                return cases[:n_cases], patients[:n_cases]
            n_patients *= 2

    def _draw_patients(self, n_patients: int) -> tuple[Ints, Ints]:
        """Returns the drawn patients' cases as positions in the baseline, and the number of each case's draw."""
        drawn = self._rng.integers(len(self._sizes), size=n_patients)
        if len(self._sizes) == len(self._by_patient):
            return drawn, np.arange(n_patients)
        sizes = self._sizes[drawn]
        draws = np.repeat(np.arange(n_patients), sizes)
        within_patient = np.arange(len(draws)) - (np.cumsum(sizes) - sizes)[draws]
        return self._by_patient[self._starts[drawn][draws] + within_patient], draws


def _added(first: Ints, second: Ints) -> Ints:
    """Adds two lists of counts, of which one may be shorter."""
    total = np.zeros(max(len(first), len(second)), dtype=np.intp)
    total[: len(first)] += first
    total[: len(second)] += second
    return total
