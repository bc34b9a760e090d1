"""The interval of |a| - |b|, where a and b are two models' deviations from an ideal value.

The plain bootstrap of that difference is too confident where a or b is near 0, at which the absolute value has a
corner. But |a| - |b| is the larger over t, of the smaller over s, of t a - s b, with t and s each 1 or -1, and those
four contrasts are smooth. A bound on it follows from their bounds. It can be passed by way of either of two signs, so
each gets half of the error rate.
"""

from dataclasses import dataclass

from medassay.stats.intervals import Spread
from medassay.stats.metric import Scale

_SIGNS = (1, -1)


@dataclass(frozen=True)
class DistanceSpread(Spread):
    """How a difference of two distances varies.

    Attributes:
        contrasts: The spread of t a - s b, by t and s.
    """

    contrasts: dict[tuple[int, int], Spread]

    @classmethod
    def between(cls, first: Spread, second: Spread) -> "DistanceSpread":
        """Returns the spread of |first| - |second|. Both must come from the same resamples."""
        contrasts = {
            (t, s): Spread(
                t * first.point - s * second.point, t * first.replicates - s * second.replicates, first.n_resamples
            )
            for t in _SIGNS
            for s in _SIGNS
        }
        replicates = abs(first.replicates) - abs(second.replicates)
        return cls(abs(first.point) - abs(second.point), replicates, first.n_resamples, contrasts)

    def interval(self, level: float, scale: Scale) -> tuple[float, float] | None:
        lows, highs = {}, {}
        for signs, contrast in self.contrasts.items():
            interval = contrast.interval((1 + level) / 2, "difference")
            if interval is None:
                return None
            lows[signs], highs[signs] = interval
        low = max(min(lows[t, s] for s in _SIGNS) for t in _SIGNS)
        high = min(max(highs[t, s] for t in _SIGNS) for s in _SIGNS)
        return low, high

    def chance_beyond(self, bar: float, side: int, *, count_estimate: bool = True) -> float:
        chances = {
            signs: contrast.chance_beyond(bar, side, count_estimate=count_estimate)
            for signs, contrast in self.contrasts.items()
        }
        if side == 1:
            chance = min(max(chances[t, s] for t in _SIGNS) for s in _SIGNS)
        else:
            chance = min(max(chances[t, s] for s in _SIGNS) for t in _SIGNS)
        return min(1.0, 2 * chance)
