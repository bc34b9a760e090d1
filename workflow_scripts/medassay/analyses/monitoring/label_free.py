"""What can be seen without labels: a shift in the scores or the case mix, and labels that are given selectively.

These only ever warn. That the scores look as before does not show that they are still right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.analyses.monitoring.periods import BASELINE, MONITORED
from medassay.analyses.monitoring.plan import FEWEST_PATIENTS
from medassay.analyses.uncertainty.quantities import quantity_of
from medassay.cohort.timeline import Timeline
from medassay.evaluation.task import Evaluation, Request, Scored, Task
from medassay.stats.arrays import Bools, Floats, Ints, sigmoid
from medassay.stats.special import stdtrit
from medassay.tasks import task_options
from medassay.tasks.classification.scores import scale_of

SMALLEST_DIFFERENCE = 0.1  # in a share of the cases, or in the scores' mean percentile
ALPHA = 0.001  # for all the traits of one comparison together


@dataclass(frozen=True)
class Trait:
    """Something that is known of a case before its label: a score, or whether it is in a subgroup.

    Attributes:
        values: For each case of the timeline, and NaN where it is not known.
    """

    name: str
    values: Floats
    is_share: bool = False


@dataclass(frozen=True)
class Difference:
    """A trait's mean in the cases of interest, such as one period's, and in those that they are compared with."""

    trait: str
    is_share: bool
    period: str
    mean: float
    other_mean: float


def subgroup_traits(timeline: Timeline) -> list[Trait]:
    return [
        Trait(f"{name} {level}", (np.array(factor.codes) == code).astype(float), is_share=True)
        for name, factor in timeline.factors.items()
        if not factor.is_identifying
        for code, level in enumerate(factor.levels)
    ]


def score_traits(run: Evaluation, timeline: Timeline, unlabelled: Scored | None) -> list[Trait]:
    """Returns the model's outputs. There are none for masks, which are read only beside their reference.

    Args:
        unlabelled: The result of `unlabelled_scores`.
    """
    if task_options(run.settings).has_case_files:
        return []
    labelled = run.scored[run.cohort.evaluate_on[0]]
    place = {key: position for position, key in enumerate(timeline.case_keys)}
    outputs = _outputs(run, labelled)
    values = np.full((len(place), outputs.shape[1]), np.nan)
    values[[place[run.cohort.case_keys[case]] for case in labelled.cases.tolist()]] = outputs
    if unlabelled is not None:
        values[unlabelled.cases] = _outputs(run, unlabelled)
    if values.shape[1] == 1:
        return [Trait("prediction" if quantity_of(run.settings.task) else "score", values[:, 0])]
    names = [f"score for {run.cohort.name_of(target)}" for target in run.cohort.reference["targets"]]
    return [Trait(name, column) for name, column in zip(names, values.T, strict=True)]


def _outputs(run: Evaluation, scored: Scored) -> Floats:
    if quantity := quantity_of(run.settings.task):
        return quantity(scored)[1][:, None]
    return sigmoid(scored.values) if scale_of(run.model, run.settings) == "logit" else scored.values


def unlabelled_scores(task: Task, request: Request, timeline: Timeline) -> Scored | None:
    """Reads the predictions of the cases without a label. Their `cases` are positions in the timeline.

    The task reads them as it does any others, from a cohort whose labels are placeholders that nothing looks at.
    """
    waiting = np.flatnonzero(~np.array(timeline.is_labelled))
    if not len(waiting) or task_options(request.settings).has_case_files:
        return None
    cohort, n_cases = request.cohort, len(timeline.case_keys)
    split = cohort.evaluate_on[0]
    n_listed = len(cohort.splits[split]) + cohort.partitions[split]["unannotated"]
    stand_in = replace(
        cohort,
        case_ids=timeline.case_ids,
        case_keys=timeline.case_keys,
        patient_ids=timeline.patients,
        patients=timeline.patients,
        splits={split: waiting.tolist()},
        tune_on=None,
        reference=task.placeholder_reference(cohort, n_cases),
        array_rows={split: [timeline.array_rows[case] for case in waiting]},
        table_rows=timeline.table_rows,
        partitions={split: {**cohort.partitions[split], "unannotated": n_listed - len(waiting)}},
    )
    settings = replace(request.settings, missing_predictions="exclude").with_options(threshold=None)
    scored = task.score_cases(replace(request, cohort=stand_in, settings=settings), lambda jobs: [])
    return scored.splits[split]


def shifts(traits: Sequence[Trait], timeline: Timeline, periods: Sequence[str]) -> list[Difference]:
    """Compares the newest period with the baseline and, if nothing differs there, all monitored cases."""
    of_case, patients = np.array(periods), np.unique(timeline.patients, return_inverse=True)[1]
    in_baseline = of_case == BASELINE
    if in_baseline.all():
        return []
    newest = max(set(periods) - {BASELINE})
    for period, chosen in ((newest, of_case == newest), (MONITORED, ~in_baseline)):
        if found := list(_clear_differences(traits, chosen, in_baseline, patients, np.zeros_like(patients), period)):
            return found
    return []


def selective_labelling(traits: Sequence[Trait], timeline: Timeline, periods: Sequence[str]) -> list[Difference]:
    """Compares labelled with unlabelled cases of the same periods, so that labels that are merely late do not count."""
    of_case, is_labelled = np.array(periods), np.array(timeline.is_labelled)
    has_both = np.isin(of_case, np.intersect1d(of_case[is_labelled], of_case[~is_labelled]))
    patients, strata = (np.unique(texts, return_inverse=True)[1] for texts in (timeline.patients, periods))
    for period, among in ((MONITORED, has_both & (of_case != BASELINE)), (BASELINE, has_both & (of_case == BASELINE))):
        labelled, unlabelled = among & is_labelled, among & ~is_labelled
        if found := list(_clear_differences(traits, labelled, unlabelled, patients, strata, period)):
            return found
    return []


def _clear_differences(
    traits: Sequence[Trait], chosen: Bools, others: Bools, patients: Ints, strata: Ints, period: str
) -> Iterator[Difference]:
    for trait in traits:
        kept = (chosen | others) & ~np.isnan(trait.values)
        values, is_chosen = trait.values[kept], chosen[kept]
        n_patients = min(len(np.unique(patients[kept][side])) for side in (is_chosen, ~is_chosen))
        if n_patients < FEWEST_PATIENTS:
            continue
        compared = values if trait.is_share else _percentiles(values)
        difference, error = _difference_within(strata[kept], compared, is_chosen, patients[kept])
        critical = stdtrit(n_patients - 1, 1 - ALPHA / 2 / len(traits))
        if abs(difference) >= SMALLEST_DIFFERENCE and abs(difference) > critical * error:
            means = float(values[is_chosen].mean()), float(values[~is_chosen].mean())
            yield Difference(trait.name, trait.is_share, period, *means)


def _percentiles(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / (2 * len(values))


def _difference_within(strata: Ints, values: Floats, is_chosen: Bools, patients: Ints) -> tuple[float, float]:
    """Returns the least-squares difference between the two groups within strata, and its standard error by patient."""
    sizes = np.bincount(strata).clip(1)
    group, centred = (x - (np.bincount(strata, x) / sizes)[strata] for x in (is_chosen.astype(float), values))
    information = float(np.square(group).sum())
    if not information:
        return 0.0, 0.0
    difference = float((group * centred).sum()) / information
    influence = np.bincount(patients, group * (centred - difference * group)) / information
    return difference, float(np.sqrt(np.square(influence).sum()))
