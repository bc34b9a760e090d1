"""The power of a planned reader study, from a pilot's variance components (Hillis et al. 2011).

The planned study is fully crossed, takes readers and cases as random, and has the pilot's mix of patients.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass

from medassay.stats.multireader import Components
from medassay.stats.special import stdtrit

FEWEST_PATIENTS, MOST_PATIENTS = 20, 10_000  # the range that is searched


@dataclass(frozen=True)
class Pilot:
    """What a pilot shows of the readers' differences between two arms, or from a model.

    Attributes:
        components: Those of the differences. Every reader must have read the same patients.
        n_patients: The patients whom each reader read.
    """

    components: Components
    n_patients: int

    @property
    def reader_variance(self) -> float:
        """The variance of the readers' true differences: their observed variance, less what the sample adds to it."""
        parts = self.components
        return max(parts.between_readers - (parts.own - parts.shared), 0.0)

    def power(self, difference: float, n_readers: int, n_patients: int, level: float) -> float:
        """Returns the chance that the two-sided test at the confidence `level` finds a true `difference`."""
        from scipy.stats import ncf  # slow to import

        parts, scale = self.components, self.n_patients / n_patients
        from_readers = (self.reader_variance + scale * (parts.own - parts.shared)) / n_readers
        variance = from_readers + scale * parts.shared
        df = (n_readers - 1) * (variance / from_readers) ** 2
        critical = float(stdtrit(df, (1 + level) / 2)) ** 2
        power = float(ncf.sf(critical, 1, df, difference**2 / variance))
        return 1.0 if math.isnan(power) else power  # SciPy gives up only far out in the tail

    def patients_needed(self, difference: float, n_readers: int, power: float, level: float) -> int | None:
        """Returns the fewest patients that give this power, or None where `MOST_PATIENTS` do not."""
        sizes = range(FEWEST_PATIENTS, MOST_PATIENTS + 1)
        position = bisect_left(sizes, True, key=lambda size: self.power(difference, n_readers, size, level) >= power)
        return sizes[position] if position < len(sizes) else None
