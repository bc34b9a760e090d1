"""The units of analysis in one slice: cases, or groups of them such as patients, with their cases combined."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from medassay.evaluation.slices import Slice
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.phrases import count, listing
from medassay.stats.arrays import Bools, Floats, Ints, sigmoid
from medassay.stats.clusters import Clusters
from medassay.stats.estimates import MIN_PATIENTS, Support
from medassay.tasks.classification import aggregation
from medassay.tasks.classification.aggregation import Groups, one_hot
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS, Reference
from medassay.tasks.classification.grades import cut, cut_points_of, grade_values
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.scores import scale_of

_WHY_UNRANKED = {
    "call": "this model gives only the predicted class, and no score by which to rank cases",
    "grade": "this model gives one number per case, and no score for a single grade",
    "unsummed": "the scores of the grades are not probabilities, so they cannot be added up",
}


@dataclass(frozen=True)
class Sample:
    """One model's scores and the labels, with a row for each unit and a column for each target."""

    task: str
    targets: list[str]
    labels: Bools  # shape (n_units, n_targets)
    scores: Floats  # the same shape
    # probability, logit, score, or votes for the proportions of a unit's cases that are classified as each class. With
    # call or grade, the scores are 1 for a predicted class and 0 for the others.
    scale: str
    patients: Ints  # each unit's row in the weights
    n_drawn: int  # the number of rows in the weights
    n_cases: int
    unit: str = "case"
    target_names: Mapping[str, str] = field(default_factory=dict)  # as in the cohort
    known: Bools | None = None  # the shape of the labels; False where a unit is left out of that target
    cases_per_unit: Ints | None = None  # None where the unit is the case
    grades: Floats | None = None  # each unit's one number, with the scale `grade`
    called: Bools | None = None  # the shape of the labels, where the calls do not follow from these scores
    folds: Ints | None = None  # each unit's fold, where the split is divided into folds

    @property
    def exclusive(self) -> bool:
        """Whether each unit has exactly one class."""
        return self.task in EXCLUSIVE_TASKS

    @property
    def has_probabilities(self) -> bool:
        return self.scale in ("probability", "logit")

    @property
    def why_unranked(self) -> str:
        """Why the scores do not rank the units for a class, so that it has no AUROC, or "" where they do."""
        return _WHY_UNRANKED.get(self.scale, "")

    def rows_of(self, target: int) -> Bools | slice:
        """Returns an index of the units that count for a target: all but those whose label for it is ignored."""
        return slice(None) if self.known is None else self.known[:, target]

    def one_class(self, target: int) -> "Sample":
        """Returns one target against the rest, without the units whose label for it is ignored."""
        rows, column = self.rows_of(target), slice(target, target + 1)
        cases_per_unit = None if self.cases_per_unit is None else self.cases_per_unit[rows]
        labels = self.labels[rows, column]
        return replace(
            self,
            task="binary",
            targets=self.targets[column],
            labels=labels,
            scores=self.scores[rows, column],
            patients=self.patients[rows],
            n_cases=len(labels) if cases_per_unit is None else int(cases_per_unit.sum()),
            known=None,
            cases_per_unit=cases_per_unit,
            grades=None,
            called=None if self.called is None else self.called[rows, column],
            folds=None if self.folds is None else self.folds[rows],
        )

    @property
    def probabilities(self) -> Floats:
        """The scores as probabilities. This means nothing for scores that only rank."""
        if self.scale == "logit":
            return sigmoid(self.scores)
        if self.exclusive and self.unit != "case":  # the classes' maxima need not add up to 1
            shares: Floats = self.scores / self.scores.sum(axis=1, keepdims=True)
            return shares
        return self.scores

    @cached_property
    def supports(self) -> list[Support]:
        """What each target's estimates rest on."""
        if self.known is not None:
            return [self.one_class(target).supports[0] for target in range(len(self.targets))]
        return [
            self._sided_support(int(labels.sum()), sides, Clusters.of(self.patients, labels, ~labels))
            for labels, sides in zip(self.labels.T, self.sides, strict=True)
        ]

    @cached_property
    def sides(self) -> list[tuple[int, int]]:
        """For each target, the number of patients with a positive unit, and the number with a negative one."""
        return [self._count_sides(slice(target, target + 1)) for target in range(len(self.targets))]

    @cached_property
    def n_patients(self) -> int:
        return int(np.count_nonzero(np.bincount(self.patients)))

    def pooled_support(self) -> Support:
        """Returns what a micro average rests on."""
        clusters = Clusters.of(self.patients, np.asarray(self.labels.any(axis=1)))
        return self._sided_support(int(self.labels.sum()), self._count_sides(slice(None)), clusters)

    def overall_support(self) -> Support:
        """Returns what a metric with no positive side rests on, such as the accuracy over all classes."""
        too_few = f"the data have only {count(self.n_patients, 'patient')}" if self.n_patients < MIN_PATIENTS else ""
        return self._support(None, too_few, None, Clusters.of(self.patients))

    def mean_support(self, included: Ints) -> Support:
        """Returns what a mean over the `included` targets rests on.

        It gets no interval if any of them has too few patients for its own, since that interval would look too narrow.
        """
        small_classes = [self._name_of(target) for target in included if self.supports[target].no_interval]
        too_few = ""
        if small_classes:
            too_few = f"there are fewer than {MIN_PATIENTS} positive or negative patients for {listing(small_classes)}"
        n_events = None if self.exclusive else int(self.labels[:, included].any(axis=1).sum())
        support = self._support(n_events, too_few, None, Clusters.of(self.patients))
        return support.for_mean_of([self.supports[target] for target in included])

    def support_of_negatives(self, target: int) -> Support:
        """Returns what a metric of one target's negative units rests on, such as its specificity."""
        rows = self.rows_of(target)
        clusters = Clusters.of(self.patients[rows], ~self.labels[rows, target])
        return replace(self.supports[target], n_fewest=self.sides[target][1], clusters=clusters)

    def lacks(self, target: int) -> str:
        """Returns why a metric that needs both positives and negatives is undefined, or "" where there are both."""
        n_positive, n_negative = self.sides[target]
        if not n_positive:
            return f"there are no positive {self.unit}s"
        if not n_negative:
            return f"there are no negative {self.unit}s"
        return ""

    def notes_on_left_out(self, included: Ints) -> tuple[Note, ...]:
        """Returns a note that names the classes which a summary over the `included` ones leaves out, if any."""
        left_out = np.setdiff1d(np.arange(len(self.targets)), included)
        if not len(left_out):
            return ()
        note = Note(
            "CLASSES_LEFT_OUT",
            "This covers {n_included} of {n_classes} classes. It leaves out {classes}, for which it is undefined.",
            n_included=len(included),
            n_classes=len(self.targets),
            classes=listing((self._name_of(target) for target in left_out), most=20),
        )
        return (note,)

    def _name_of(self, target: int) -> str:
        return self.target_names.get(self.targets[target], self.targets[target])

    def _support(self, n_events: int | None, no_interval: str, n_fewest: int | None, clusters: Clusters) -> Support:
        return Support(self.unit, self.n_patients, self.n_cases, n_events, no_interval, n_fewest, clusters)

    def _sided_support(self, n_events: int, sides: tuple[int, int], clusters: Clusters) -> Support:
        n_positive, n_negative = sides
        too_few = ""
        if n_positive < MIN_PATIENTS:
            too_few = f"the data have {count(n_positive, 'positive patient')}, and at least {MIN_PATIENTS} are needed"
        elif n_negative < MIN_PATIENTS:
            too_few = f"the data have {count(n_negative, 'negative patient')}, and at least {MIN_PATIENTS} are needed"
        return self._support(n_events, too_few, min(sides), clusters)

    def _count_sides(self, targets: slice) -> tuple[int, int]:
        labels = self.labels[:, targets]
        negatives = ~labels if self.known is None else ~labels & self.known[:, targets]
        is_positive, is_negative = np.asarray(labels.any(axis=1)), np.asarray(negatives.any(axis=1))
        return self._count_patients(is_positive), self._count_patients(is_negative)

    def _count_patients(self, units: Bools) -> int:
        return int(np.count_nonzero(np.bincount(self.patients[units])))


class Sampler:
    """Makes the sample of any slice of one evaluation."""

    def __init__(self, run: Evaluation) -> None:
        reference, n_cases = Reference(**run.cohort.reference), len(run.cohort.case_ids)
        self.targets = reference.targets
        self._labels, self._known = reference.labels(n_cases), reference.known(n_cases)
        self._unit_of_case = np.array(reference.units or (), dtype=np.intp)
        self._names = run.cohort.target_names
        self._task = run.settings.task
        self._options = ClassificationOptions.of(run.settings)
        self._scale = scale_of(run.model, run.settings)
        self._cut_points = cut_points_of(run.model, run.settings, self.targets) if self._task == "ordinal" else []

    def __call__(self, part: Slice) -> Sample:
        cases, scores, grades = part.scored.cases, part.scored.values, None
        if self._scale == "grade":
            grades = scores[:, 0]
            scores = self._calls_of(grades)
        by_case = Sample(
            self._task,
            self.targets,
            self._labels[cases],
            scores,
            self._scale,
            part.patients,
            part.n_drawn,
            len(cases),
            target_names=self._names,
            known=None if self._known is None else self._known[cases],
            grades=grades,
            folds=part.folds,
        )
        groups = self.groups(part)
        return by_case if groups is None else self._by_unit(by_case, groups)

    def groups(self, part: Slice) -> Groups | None:
        """Returns which of the slice's cases form one unit, or None where each case is its own."""
        if self._options.unit == "case":
            return None
        units = part.patients if self._options.unit == "patient" else self._unit_of_case[part.scored.cases]
        return Groups.by(part.within_folds(units))

    def _by_unit(self, cases: Sample, groups: Groups) -> Sample:
        labels = aggregation.combined_labels(groups, cases.labels, are_grades=self._task == "ordinal")
        # One positive case settles a unit's label. Without one, an ignored case could have been that one.
        known = None if cases.known is None else labels | ~groups.any(~cases.known)
        scores, scale, grades = self._combined_outputs(cases, groups)
        return replace(
            cases,
            labels=labels,
            scores=scores,
            scale=scale,
            patients=cases.patients[groups.first_cases],
            unit=self._options.unit,
            known=known,
            cases_per_unit=groups.sizes,
            folds=None if cases.folds is None else cases.folds[groups.first_cases],
            grades=grades,
        )

    def _combined_outputs(self, cases: Sample, groups: Groups) -> tuple[Floats, str, Floats | None]:
        """Returns the units' `scores`, `scale` and `grades`."""
        aggregate, scale, grades = self._options.aggregate, cases.scale, None
        if aggregate == "vote":
            scores = groups.shares(aggregation.votes(cases.scores, scale, are_exclusive=cases.exclusive))
            scale = "call" if scale == "call" else "votes"
        elif self._task == "ordinal" and cases.why_unranked:
            numbers = cases.grades
            if numbers is None:
                numbers = np.array(grade_values(self.targets))[cases.scores.argmax(axis=1)]
            numbers = aggregation.combined_scores(groups, numbers[:, None], aggregate, scale)[:, 0]
            scores, grades = self._calls_of(numbers), numbers if scale == "grade" else None
        elif self._task == "ordinal":
            scores = aggregation.combined_grade_scores(groups, cases.scores, aggregate, scale)
        else:
            scores = aggregation.combined_scores(groups, cases.scores, aggregate, scale)
        if scale == "call":  # what the calls combine to is a call too
            scores = aggregation.votes(scores, scale, are_exclusive=cases.exclusive).astype(float)
        return scores, scale, grades

    def _calls_of(self, numbers: Floats) -> Floats:
        return one_hot(cut(numbers, self._cut_points), len(self.targets)).astype(float)
