"""The rows of `subgroup_differences.csv`, their correction for multiple testing, and which are clear gaps.

The stages that measure a model each leave their rows among its `figures`. They are corrected together when read.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from medassay.analyses.subgroups.contrasts import Contrast
from medassay.analyses.subgroups.smallest_gaps import smallest_gap_of
from medassay.stats.estimates import Estimate
from medassay.stats.gaps import Group, gap_between
from medassay.stats.significance import holm

COLUMNS = (
    "cohort",
    "factor",
    "level",
    "against",
    "target",
    "metric",
    "difference",
    "ci_low",
    "ci_high",
    "p_value",
    "p_holm",
)
# The keys in a split's `figures`.
OF_THE_TASK, OF_CALIBRATION = "subgroup_differences", "subgroup_differences_in_calibration"

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Difference:
    """A level's estimate minus that of the rest, or of the reference level. What is undefined is None.

    Attributes:
        other_level: The one level on the other side, or None where that is several levels together.
        estimate: The level's own.
        other_estimate: That of the other side.
        is_large: Whether it is large enough to count as a clear gap, if it is significant.
        why_untested: Why it has no p-value, if it has none.
    """

    cohort: str
    factor: str
    level: str
    against: str
    other_level: str | None
    target: str
    metric: str
    estimate: float | None = None
    other_estimate: float | None = None
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_holm: float | None = None
    is_large: bool = False
    why_untested: str = ""

    @property
    def test(self) -> tuple[object, ...]:
        """The two rows of a factor with two levels mirror each other, and are one test."""
        return self.cohort, self.factor, frozenset([self.level, self.other_level]), self.target, self.metric

    @property
    def is_significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < SIGNIFICANCE

    @property
    def is_clear_gap(self) -> bool:
        return self.is_significant and self.is_large

    def cells(self) -> list[Any]:
        return [getattr(self, column) for column in COLUMNS]


@dataclass(frozen=True)
class Side:
    """One side of a comparison. `group` is None where too few patients stand behind the row for a test."""

    row: Estimate
    group: Group | None


def untested(contrast: Contrast, row: Estimate, reason: str) -> Difference:
    """Returns a row without any number. `row` is the level's own estimate."""
    where = contrast.split, contrast.factor, contrast.level, contrast.against, contrast.other_level
    return Difference(*where, row.target, row.metric, why_untested=reason)


def difference_between(contrast: Contrast, side: Side, other: Side | None, level: float) -> Difference:
    """Returns the row for one metric of one target, with an interval at the confidence `level`."""
    estimate, other_estimate = side.row.estimate, other.row.estimate if other else None
    if other is None or estimate is None or other_estimate is None or not math.isfinite(estimate - other_estimate):
        return untested(contrast, side.row, "the metric is undefined or infinite on one side")
    row = replace(
        untested(contrast, side.row, "one side has too few patients"),
        estimate=estimate,
        other_estimate=other_estimate,
        difference=estimate - other_estimate,
        is_large=smallest_gap_of(side.row.definition).is_reached(estimate, other_estimate),
    )
    if side.group is None or other.group is None:
        return row
    gap = gap_between(side.group, other.group, side.row.definition, level, share_patients=contrast.share_patients)
    ci_low, ci_high = gap.interval or (None, None)
    return replace(row, ci_low=ci_low, ci_high=ci_high, p_value=gap.p_value, why_untested="")


def to_json(rows: Iterable[Difference]) -> list[dict[str, Any]]:
    return [vars(row) for row in rows]


def differences_in(figures: Mapping[str, Mapping[str, Any]]) -> list[Difference]:
    """Returns one model's rows, with Holm's correction over every split, factor, level, target and metric at once."""
    rows = [
        Difference(**row)
        for of_split in figures.values()
        for key in (OF_THE_TASK, OF_CALIBRATION)
        for row in of_split.get(key, ())
    ]
    p_values = {row.test: row.p_value for row in rows if row.p_value is not None}
    corrected = dict(zip(p_values, holm(list(p_values.values())), strict=True))

    first_row: dict[tuple[str, str, str], int] = {}
    for position, row in enumerate(rows):
        first_row.setdefault((row.cohort, row.factor, row.level), position)
    rows.sort(key=lambda row: first_row[row.cohort, row.factor, row.level])
    return [replace(row, p_holm=corrected.get(row.test)) for row in rows]
