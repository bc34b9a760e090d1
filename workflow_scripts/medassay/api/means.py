"""The mean of a value that each case has, with its patient-level interval."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from medassay.api.arguments import bootstrap_of, refuse
from medassay.api.arrays import numbers, patient_rows, refuse_rows
from medassay.stats import bootstrap
from medassay.stats.estimates import Estimate, Measure, to_estimate
from medassay.stats.vocabulary import scale_of
from medassay.tasks.averages import Rows
from medassay.tasks.base import Scored
from medassay.tasks.slices import EVERYONE, Slice

_RANGES = {"share": (1, "from 0 to 1"), "amount": (np.inf, "from 0 up")}


def mean_with_interval(
    values: ArrayLike,
    *,
    patients: Iterable[object],
    metric: str,
    resamples: int = 2000,
    seed: int = 0,
    level: float = 0.95,
) -> Estimate:
    """The mean over cases. A `metric` that medassay knows, such as "dice" or "hd95", gets an interval for its range."""
    settings, table = bootstrap_of(resamples, seed, level), numbers("values", values)
    if table.shape[1] != 1:
        raise refuse("values", f"its shape is {table.shape}", "Give one number a case.")
    if not isinstance(metric, str) or scale_of(metric := metric.lower()) == "median":
        raise refuse("metric", f"{metric!r} is not the name of a mean", 'Give a name such as "dice".')
    if bounds := _RANGES.get(scale_of(metric)):
        refuse_rows("values", (table < 0) | (table > bounds[0]), f"{metric} runs {bounds[1]}", "Mend it, or its name.")
    (drawn, n_patients), cases = patient_rows(patients, len(table)), np.arange(len(table))
    rows = Rows(Slice("", EVERYONE, Scored(cases, table), drawn, n_patients), cases, table)
    measure = Measure("all", metric, rows.support(np.ones(len(table), dtype=bool)))
    ((value,),) = bootstrap.estimate([rows.statistic([measure], medians=False)], n_patients, settings)
    return to_estimate("", EVERYONE, measure, value)
