"""Where a split's values are. The uncertainty analysis gives conformal intervals to any task that has this module."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the config's validation imports this module, and is not to wait for NumPy
    from medassay.evaluation.task import Scored
    from medassay.stats.arrays import Floats


def reference_and_prediction(scored: "Scored") -> tuple["Floats", "Floats"]:
    return scored.values[:, 0], scored.values[:, 1]
