"""The numbers of a paper's Table 1: each split's labels and subgroups, counted in the unit of analysis.

The result is plain JSON, which the cohort carries to the report. It holds no id and no factor that identifies patients.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from medassay.cohort.columns import require_named
from medassay.cohort.factors import MISSING_LEVEL, Factor, identifying, read_factor
from medassay.cohort.partitions import EXCLUDED, split_order
from medassay.cohort.selection import Selection
from medassay.errors import InputError
from medassay.formats.values import read_number_array

Rows = NDArray[np.intp]
Summary = dict[str, Any]


@dataclass(frozen=True)
class RowLabels:
    """The classes of every row of the cases table, scored or not.

    Attributes:
        has_class: For each row and class, whether the row has that class.
        is_known: False for a row whose label is absent or could not be read.
        kind: A `binary` label has its positive class alone. Of a patient's `grades`, only the highest counts.
    """

    classes: list[str]
    has_class: NDArray[np.bool_]
    is_known: NDArray[np.bool_]
    kind: Literal["binary", "classes", "grades"]


@dataclass(frozen=True)
class _Units:
    """One split's cases, grouped into its units of analysis."""

    rows: Rows  # of the cases table
    unit_of_row: Rows  # for each of those rows, the number of its unit
    size: int


def describe_splits(selection: Selection, labels: RowLabels | None, scored_factors: Mapping[str, Factor]) -> Summary:
    """Returns the size, the labels and the factors of each split. A split lacks what could not be read for it.

    Args:
        scored_factors: The subgroups as they were read for the scored cases.
    """
    cases, settings = selection.cases, selection.settings
    by_patient = settings.unit == "patient" and cases.all_cases.patient_level
    units = {
        split: _units(selection.rows[split], selection.patients if by_patient else None)
        for split in sorted(selection.rows, key=split_order)
        if split != EXCLUDED and selection.rows[split]
    }
    scored = {split: units[split] for split in units if split in selection.plan.scored}

    factors = {}
    for name, setting in settings.subgroups.items():
        if scored_factors[name].is_identifying:
            continue
        try:
            summaries = _describe_factor(selection, units, name, setting)
        except InputError:  # a row that is not scored may hold anything
            summaries = {}
        if summaries := summaries or _describe_factor(selection, scored, name, setting):
            factors[name] = summaries
    return {
        "unit": "patient" if by_patient else "case",
        "sizes": {split: units[split].size for split in units},
        "label_kind": labels.kind if labels else "",
        "labels": _describe_labels(labels, units) if labels else {},
        "factors": factors,
    }


def _units(split_rows: Collection[int], patients: Sequence[str] | None) -> _Units:
    rows = np.sort(np.fromiter(split_rows, dtype=np.intp, count=len(split_rows)))
    if patients is None:
        return _Units(rows, np.arange(len(rows)), len(rows))
    numbers: dict[str, int] = {}
    unit_of_row = [numbers.setdefault(patients[row], len(numbers)) for row in rows.tolist()]
    return _Units(rows, np.array(unit_of_row, dtype=np.intp), len(numbers))


def _any_in_unit(units: _Units, is_true: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.bincount(units.unit_of_row[is_true], minlength=units.size) > 0


def _describe_labels(labels: RowLabels, units_by_split: Mapping[str, _Units]) -> dict[str, Summary]:
    """A patient's label is known only if that of each of their cases is, as in the analysis.

    A class that was recognised in no row has no count in a split with unrecognised labels, which may be that class.
    """
    summaries, is_recognised = {}, np.asarray(labels.has_class.any(axis=0))
    for split, units in units_by_split.items():
        is_known = ~_any_in_unit(units, ~labels.is_known[units.rows])
        n_known = int(is_known.sum())
        if not n_known:
            continue
        counts: dict[str, int | None] = {}
        has_any = np.zeros(units.size, dtype=bool)
        for position in reversed(range(len(labels.classes))):  # from the highest grade down
            has_class = is_known & _any_in_unit(units, labels.has_class[units.rows, position])
            if labels.kind == "grades":
                has_class &= ~has_any
            is_counted = is_recognised[position] or n_known == units.size
            counts[labels.classes[position]] = int(has_class.sum()) if is_counted else None
            has_any |= has_class
        summaries[split] = {
            "counts": dict(reversed(counts.items())),
            "n_without_class": n_known - int(has_any.sum()),
            "n_missing": units.size - n_known,
        }
    return summaries


def _describe_factor(
    selection: Selection, units_by_split: Mapping[str, _Units], name: str, setting: Mapping[str, Any]
) -> dict[str, Summary]:
    """Returns each split's summary, and none if the levels of these splits identify patients."""
    cases = selection.cases
    rows = np.flatnonzero(np.bincount(np.concatenate([units.rows for units in units_by_split.values()])))
    if "bins" in setting:
        column = require_named(cases.table, setting["column"], f"the subgroup {name!r}")
        numbers = read_number_array(cases.table, column, rows, allow_missing=True)
        return {
            split: _describe_numbers(units, numbers[np.searchsorted(rows, units.rows)])
            for split, units in units_by_split.items()
        }
    factor = read_factor(cases.table, rows.tolist(), name, setting)
    patients = [selection.patients[row] for row in rows.tolist()]
    if identifying(factor, setting["column"], patients, cases.all_ids).is_identifying:
        return {}
    codes = np.array(factor.codes, dtype=np.intp)
    levels = [level for level in factor.levels if level != MISSING_LEVEL]  # that level is the last
    return {
        split: _describe_levels(units, codes[np.searchsorted(rows, units.rows)], levels)
        for split, units in units_by_split.items()
    }


def _describe_numbers(units: _Units, numbers: NDArray[np.float64]) -> Summary:
    """A patient's value is the mean over those of their cases that have one."""
    is_known = ~np.isnan(numbers)
    n_known = np.bincount(units.unit_of_row[is_known], minlength=units.size)
    totals = np.bincount(units.unit_of_row[is_known], weights=numbers[is_known], minlength=units.size)
    values = totals[n_known > 0] / n_known[n_known > 0]
    quartiles = np.percentile(values, [25, 50, 75]) if len(values) else np.array([])
    return {
        "quartiles": quartiles.tolist() if np.isfinite(quartiles).all() else [],
        "n_missing": units.size - len(values),
    }


def _describe_levels(units: _Units, codes: Rows, levels: Sequence[str]) -> Summary:
    """A patient whose cases have different levels is counted apart, so that the counts add up to the split's size."""
    is_known = codes < len(levels)
    lowest, highest = np.full(units.size, len(levels)), np.full(units.size, -1)
    np.minimum.at(lowest, units.unit_of_row[is_known], codes[is_known])
    np.maximum.at(highest, units.unit_of_row[is_known], codes[is_known])
    counts = np.bincount(lowest[lowest == highest], minlength=len(levels))
    return {
        "counts": dict(zip(levels, counts.tolist(), strict=True)),
        "n_mixed": int((highest > lowest).sum()),
        "n_missing": int((highest < 0).sum()),
    }
