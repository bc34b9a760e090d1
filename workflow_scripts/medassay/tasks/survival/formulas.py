"""The metrics as functions of weights. Scores and weights have a row for each case, in the order of a `Timeline`.

Each result has one value for each resample, and is NaN where it is undefined. G is the chance of being uncensored, and
G(T-) is that chance just before the time T.
"""

from typing import NamedTuple

import numpy as np

from medassay.stats.arrays import Floats, Weights, ratio
from medassay.stats.metric import Metric
from medassay.tasks.survival import metrics
from medassay.tasks.survival.kernels import count_pairs, fit_cox
from medassay.tasks.survival.timeline import KaplanMeier, Timeline, weighted_mean

_CLOSEST_TO_0_OR_1 = 1e-10


class Pairs(NamedTuple):
    """For each event and resample, the number of its pairs with a case that outlasted it."""

    concordant: Floats  # a tie in the scores counts half
    comparable: Floats

    def harrell_c(self, n_events: int | None = None) -> Floats:
        """Concordant over comparable pairs, among those of the first `n_events` events or of all."""
        return ratio(self.concordant[:n_events].sum(axis=0), self.comparable[:n_events].sum(axis=0))

    def uno_c(self, inverse_g: Floats) -> Floats:
        """The same with each pair weighted by 1 / G(T-)^2, for the first events, whose 1 / G(T-) is given."""
        weights, n_events = np.square(inverse_g), len(inverse_g)
        concordant, comparable = self.concordant[:n_events] * weights, self.comparable[:n_events] * weights
        return ratio(concordant.sum(axis=0), comparable.sum(axis=0))


class Concordance:
    """One column of scores, ranked once."""

    def __init__(self, timeline: Timeline, scores: Floats) -> None:
        self._timeline = timeline
        self._ranks = np.unique(scores, return_inverse=True)[1] + 1

    def pairs(self, weights: Weights) -> Pairs:
        timeline = self._timeline
        shape = len(timeline.event_rows), weights.shape[1]
        pairs = Pairs(np.empty(shape), np.empty(shape))
        count_pairs(self._ranks, timeline.event_rows, timeline.first_later_rows, weights, *pairs)
        return pairs


class AtHorizon:
    """The metrics of one column of scores at one horizon.

    The *events* are those by the horizon, and the *controls* are the cases that were followed beyond it. A case that
    was censored by then is in neither group, and counts through G.

    Args:
        are_risks: Whether the scores are the risks by this horizon. If not, they give no calibration.
    """

    def __init__(self, timeline: Timeline, scores: Floats, horizon: float, *, are_risks: bool) -> None:
        self._timeline, self._scores, self._horizon, self._are_risks = timeline, scores, horizon, are_risks
        self._n_events = timeline.n_events_by(horizon)
        self._events = timeline.event_rows[: self._n_events]
        first_control = timeline.n_cases_by(horizon)
        self._controls = first_control + np.argsort(scores[first_control:], kind="stable")  # by rising score
        self._n_controls_below = np.searchsorted(scores[self._controls], scores[self._events], "left")
        self._n_controls_not_above = np.searchsorted(scores[self._controls], scores[self._events], "right")

    def values(self, weights: Weights, curves: KaplanMeier, pairs: Pairs) -> Floats:
        """Returns a row for each of `metrics.AT_A_HORIZON`. Without a control, nothing is known about the horizon."""
        timeline = self._timeline
        # G is 0 only for an event that this resample does not hold.
        inverse_g = np.nan_to_num(ratio(1.0, curves.uncensored[timeline.event_steps[: self._n_events]]))
        event_weights, control_weights = weights[self._events] * inverse_g, weights[self._controls]
        observed = timeline.risk_by(self._horizon, weights, curves)
        found: dict[Metric, Floats] = {
            metrics.C_INDEX: pairs.harrell_c(self._n_events),
            metrics.UNO_C: pairs.uno_c(inverse_g),
            metrics.AUROC: self._auroc(event_weights, control_weights),
            metrics.OBSERVED_RISK: observed,
        }
        if self._are_risks:
            g_at_horizon = curves.uncensored[timeline.n_times_by(self._horizon)]
            brier = ratio(self._squared_errors(event_weights, control_weights, g_at_horizon), weights.sum(axis=0))
            predicted = weighted_mean(self._scores, weights)
            found |= {
                metrics.PREDICTED_RISK: predicted,
                metrics.OE_RATIO: ratio(observed, predicted),
                metrics.CALIBRATION_SLOPE: self._calibration_slope(weights),
                metrics.BRIER: brier,
                # Giving everybody the observed risk p has the Brier score p (1 - p).
                metrics.SCALED_BRIER: 1 - ratio(brier, observed * (1 - observed)),
            }
        undefined = np.full(weights.shape[1], np.nan)
        rows = np.vstack([found.get(metric, undefined) for metric in metrics.AT_A_HORIZON])
        return np.where(control_weights.any(axis=0), rows, np.nan)

    def _auroc(self, event_weights: Floats, control_weights: Weights) -> Floats:
        """P(an event scores above a control) + P(they are tied) / 2. Events weigh 1 / G(T-), and controls equally."""
        controls_so_far = np.zeros((len(control_weights) + 1, control_weights.shape[1]), dtype=np.int32)
        np.cumsum(control_weights, axis=0, dtype=np.int32, out=controls_so_far[1:])
        outscored = (controls_so_far[self._n_controls_below] + controls_so_far[self._n_controls_not_above]) / 2
        n_controls = controls_so_far[-1]
        return ratio((event_weights * outscored).sum(axis=0), (event_weights * n_controls).sum(axis=0))

    def _squared_errors(self, event_weights: Floats, control_weights: Weights, g_at_horizon: Floats) -> Floats:
        """The sum of (1 - risk)^2 / G(T-) over the events, and of risk^2 / G(horizon) over the controls."""
        of_events = (np.square(1 - self._scores[self._events])[:, None] * event_weights).sum(axis=0)
        of_controls = (np.square(self._scores[self._controls])[:, None] * control_weights).sum(axis=0)
        total: Floats = of_events + ratio(of_controls, g_at_horizon)
        return total

    def _calibration_slope(self, weights: Weights) -> Floats:
        """The Cox coefficient of log(-log(1 - risk)), which is a Cox model's own linear predictor plus a constant."""
        predictor = np.log(-np.log1p(-self._scores.clip(_CLOSEST_TO_0_OR_1, 1 - _CLOSEST_TO_0_OR_1)))
        slopes = np.full(weights.shape[1], np.nan)
        if np.ptp(predictor) == 0:
            return slopes
        outcomes, spread = self._timeline.outcomes, float(predictor.std())
        starts_time = np.diff(outcomes.times, prepend=-1.0) > 0
        standardised = (predictor - predictor.mean()) / spread
        start = min(spread, 1.0)  # a slope of 1, unless that is so steep that the fit could not find its way back
        fit_cox(standardised, outcomes.event_by(self._horizon), starts_time, weights, start, slopes)
        slopes /= spread
        return slopes
