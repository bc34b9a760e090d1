"""The lesion-wise statistics of one split or subgroup, for each structure and as a mean over the structures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from medassay.cohort.factors import SIZE_FACTOR, bin_names
from medassay.evaluation.averages import Rows, counts, median_of
from medassay.evaluation.slices import EVERYONE, Slice
from medassay.evaluation.task import Evaluation
from medassay.masks.lesions import Outcome
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.arrays import Bools, Floats, Weights, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.metric import SIZE_UNIT, Metric
from medassay.stats.shares import Share
from medassay.stats.summaries import mean_of_defined
from medassay.stats.totals import Totals
from medassay.tasks.segmentation.lesions import metrics
from medassay.tasks.segmentation.lesions.metrics import LesionCounts
from medassay.tasks.segmentation.lesions.options import BRATS_PENALTY_MM, LesionKeys, LesionRule
from medassay.tasks.segmentation.lesions.tables import LesionTable, is_annotated
from medassay.tasks.segmentation.macro import macro_of
from medassay.tasks.segmentation.options import MaskOptions
from medassay.tasks.segmentation.structures import MACRO

_NO_LESIONS = "there is no lesion in the reference masks or the predictions"
_WHY_UNDEFINED = {
    metrics.LESION_SENSITIVITY: "the reference masks have no such lesion",
    metrics.LESION_PRECISION: "the model predicted no lesion",
}


def lesion_statistics(run: Evaluation, part: Slice, rule: LesionRule, *, paired: bool = False) -> list[Statistic]:
    """Returns every lesion-wise statistic of one slice.

    Args:
        paired: Whether the means over a case's lesions take only the cases whose reference has a lesion, so that they
            rest on the same cases for every model.
    """
    sample = _Sample(run, part, rule)
    statistics = [sample.pooled(metric, sample.counts) for metric in metrics.POOLED]
    statistics += [sample.averaged(metric, values) for metric, values in sample.case_values(paired=paired).items()]
    statistics += [*sample.false_lesion_rates(), sample.totals()]
    if part.subgroup == EVERYONE:
        statistics += sample.sensitivity_by_size(LesionKeys.of(run.settings).size_bins)
    return statistics


def unit_note(run: Evaluation, rule: LesionRule, metric: Metric) -> Note | None:
    """Returns the note that gives a metric's unit, if it has one."""
    if metric == metrics.LESION_HD95:
        return Note(
            "LESION_DISTANCE_UNIT",
            "In {unit}, computed with the `{surface}` surface convention. A missed or false lesion is given {penalty}.",
            unit=metric.unit_in(run.about),
            surface=rule.surface(MaskOptions.of(run.settings).surface),
            penalty=f"{BRATS_PENALTY_MM} mm" if rule.challenge else "the image diagonal",
        )
    if metric.unit == SIZE_UNIT:
        return Note("SIZE_UNIT", "In {unit}.", unit=metric.unit_in(run.about))
    return None


class _Sample:
    """The lesions of one slice. Its arrays have a row for each case and a column for each structure."""

    def __init__(self, run: Evaluation, part: Slice, rule: LesionRule) -> None:
        self._run = run
        self._part = part
        self._rule = rule
        self._names: list[str] = list(run.about["structures"])
        self._lesions = LesionTable.of(part.scored)
        self.counts = LesionCounts.of(self._lesions)

    def pooled(self, metric: Metric, lesion_counts: LesionCounts) -> Statistic:
        """Returns a ratio of two counts, each of which is summed over all cases."""
        numerators, denominators = lesion_counts.fractions()[metric]
        patients = self._part.patients
        rows = self._rows(denominators, unit="lesion")
        n_lesions = lesion_counts.in_reference
        is_counted = denominators > 0

        measures = []
        for position, name in enumerate(self._names):
            support = rows.support(is_counted[:, position], int(n_lesions[:, position].sum()))
            measure = Measure(name, metric, support, _WHY_UNDEFINED.get(metric, _NO_LESIONS)).as_share()
            if metric.is_counted:
                successes = numerators[:, position].astype(np.intp)
                failures = denominators[:, position].astype(np.intp) - successes
                lesion_patients = np.concatenate([patients.repeat(successes), patients.repeat(failures)])
                hits = np.arange(len(lesion_patients)) < successes.sum()
                measure = replace(measure, share=Share.of(hits, lesion_patients))
            measures.append(measure)
        macro = macro_of(measures, rows.support(np.asarray(is_counted.any(axis=1)), int(n_lesions.sum())))

        totals = Totals.of_columns(np.hstack([numerators, denominators]), patients, self._part.n_drawn)

        def compute(weights: Weights) -> Floats:
            by_structure = ratio(*np.split(totals(weights), 2))
            return np.vstack([by_structure, mean_of_defined(by_structure)])

        return Statistic([*measures, macro.as_share()], compute)

    def sensitivity_by_size(self, edges: Sequence[float]) -> list[Statistic]:
        """Returns the sensitivity for each group of sizes that has a reference lesion."""
        in_reference = self._lesions.only(self._lesions.has(Outcome.FOUND, Outcome.MISSED))
        groups = np.searchsorted(edges, in_reference.column("size"), "right")
        statistics = []
        for group in np.unique(groups).tolist():
            statistic = self.pooled(metrics.LESION_SENSITIVITY, LesionCounts.of(in_reference.only(groups == group)))
            subgroup = f"{SIZE_FACTOR}={bin_names(edges)[group]}"
            measures = [replace(measure, subgroup=subgroup) for measure in statistic.measures]
            statistics.append(replace(statistic, measures=measures))
        return statistics

    def case_values(self, *, paired: bool) -> dict[Metric, Floats]:
        values = metrics.case_values(self._part.scored, self._rule)
        if paired:
            for metric in metrics.OVER_LESIONS:
                values[metric] = np.where(self.counts.in_reference > 0, values[metric], np.nan)
        return values

    def averaged(self, metric: Metric, values: Floats, *, medians: bool = True) -> Statistic:
        """Returns the mean of a value that each case has and then, with `medians`, its median."""
        rows = self._rows(values, unit=self._run.settings.unit)
        is_defined = ~np.isnan(values)
        n_lesions = self.counts.in_reference

        def describe(target: str, columns: slice) -> Measure:
            support = rows.support(np.asarray(is_defined[:, columns].any(axis=1)), int(n_lesions[:, columns].sum()))
            return Measure(target, metric, support, _NO_LESIONS, self._notes(metric, is_defined, columns))

        measures = [describe(name, slice(position, position + 1)) for position, name in enumerate(self._names)]
        by_structure = rows.statistic(measures, medians=medians)
        of_all = describe(MACRO, slice(None))
        macro = macro_of(by_structure.measures[: len(measures)], of_all.support, of_all.notes)
        macros = [macro, median_of(macro)] if medians else [macro]

        def compute(weights: Weights) -> Floats:
            estimates = by_structure.compute(weights)
            return np.vstack([estimates, *map(mean_of_defined, np.split(estimates, len(macros)))])

        return Statistic([*by_structure.measures, *macros], compute)

    def false_lesion_rates(self) -> list[Statistic]:
        has_only_false_lesions = (self.counts.in_reference == 0) & (self.counts.false > 0)
        by_case = {
            metrics.FALSE_LESIONS_PER_CASE: self.counts.false,
            metrics.FALSE_LESION_CASE_RATE: has_only_false_lesions,
        }
        is_known = is_annotated(self._part.scored)
        return [
            self.averaged(metric, np.where(is_known, values, np.nan), medians=False)
            for metric, values in by_case.items()
        ]

    def totals(self) -> Statistic:
        """Returns the numbers of found, missed and false lesions. Those of `macro` are sums over the structures."""
        by_structure = np.stack(self.counts, axis=-1).sum(axis=0)
        support = self._rows(self.counts.found, unit="lesion").support(np.ones(len(self._part.patients), dtype=bool))
        measures = [Measure(target, metric, support) for target in (*self._names, MACRO) for metric in metrics.COUNTS]
        return counts(measures, [*by_structure.ravel(), *by_structure.sum(axis=0)])

    def _rows(self, values: Floats, *, unit: str) -> Rows:
        return Rows(self._part, self._part.scored.cases, values, unit)

    def _notes(self, metric: Metric, is_defined: Bools, columns: slice) -> tuple[Note, ...]:
        """Returns those of a mean over the cases of the structures in `columns`."""
        notes = []
        if note := unit_note(self._run, self._rule, metric):
            notes.append(note)
        is_perfect = is_defined & (self.counts.in_reference + self.counts.false == 0)
        n_perfect = int(is_perfect[:, columns].any(axis=1).sum())
        if n_perfect and metric in metrics.OVER_LESIONS:
            template = (
                "Includes {cases} in which a structure has no reference lesion and no false lesion, which BraTS scores "
                "as perfect."
            )
            notes.append(Note("NO_LESIONS_SCORED_PERFECT", template, cases=count(n_perfect, "case")))
        return tuple(notes)
