"""What a reader must know beside a verdict, which its criteria alone would hide."""

import math
from collections.abc import Sequence

from medassay.analyses.release.differences import Difference
from medassay.analyses.release.evidence import Evidence
from medassay.analyses.release.likeness import give_the_same_results, rank_alike
from medassay.evaluation.pairing import Side
from medassay.evaluation.slices import EVERYONE
from medassay.notes import Note
from medassay.phrases import count, sentences, series
from medassay.report.tables import number
from medassay.stats.estimates import Estimate
from medassay.stats.labels import class_name, is_a_class, split_name

IGNORES_RARE_FAILURES = Note(
    "RARE_FAILURES_IGNORED",
    "The safeguard against rare failures was switched off, so this decision ignores failures too rare to appear in "
    "these data.",
)
_COLLAPSE = "COLLAPSE_AT_OPERATING_POINT"
_CLEAR_LOSS = 0.1  # a collapse where its interval excludes 0
_LARGE_LOSS = 0.25  # a collapse whatever its interval


def likeness(baseline: Side, candidate: Side) -> list[Note]:
    """Remarks on a candidate that is a copy of its baseline, or that ranks the cases as it does."""
    splits = candidate.run.cohort.evaluate_on
    if all(give_the_same_results(baseline, candidate, split) for split in splits):
        template = "{new} and {old} give identical results in every case: check that the right files were supplied."
        return [Note("IDENTICAL_PREDICTIONS", template, new=candidate.name, old=baseline.name)]
    if all(rank_alike(baseline, candidate, split) for split in splits):
        template = "{new} ranks the cases in exactly the same order as {old}, so AUROC cannot distinguish the two."
        return [Note("SAME_RANKING", template, new=candidate.name, old=baseline.name)]
    return []


def collapse(baseline: Side, candidate: Side, rows: Sequence[Difference], target_noun: str) -> list[Note]:
    """Remarks on the largest collapse at the operating point, among the `rows` that are no criterion."""
    collapses = [row for row in rows if _is_watched(row) and _is_a_collapse(row)]
    if not collapses:
        return []
    worst = min(collapses, key=lambda row: row.gain)
    old, new = baseline.estimates[worst.key], candidate.estimates[worst.key]
    figure = worst.name_in(candidate.run.cohort, target_noun)
    moves = "rises" if worst.definition.better == "lower" else "falls"
    fall = f"{figure} {moves} from {old.estimate:.2f} with {baseline.name} to {new.estimate:.2f} with {candidate.name}"
    has_several_classes = len({row.target for row in rows if is_a_class(row.target)}) > 1
    of_class = f"for {class_name(candidate.run.cohort.name_of(worst.target))}" if has_several_classes else ""
    if detected := _detected(worst, old, new, of_class):
        finding, subject = detected, f"{fall}, but it"
    else:
        finding, subject = f"{fall}.", "This"
    others = ""
    if len(collapses) > 1:
        others = f" {count(len(collapses) - 1, 'other result')} also became much worse."
    note = Note(
        _COLLAPSE,
        "{finding} {subject} is not a release criterion, so it did not enter the verdict{blind_spot}.{others}",
        finding=finding,
        subject=subject,
        blind_spot=_blind_spot([row for row in rows if row.verdict]),
        baseline=baseline.name,
        candidate=candidate.name,
        figure=figure,
        moves=moves,
        before=old.estimate,
        after=new.estimate,
        others=others,
    )
    return [note]


def unbounded_loss(criteria: Sequence[Evidence]) -> list[Note]:
    """Remarks on a criterion that was met although its metric has no worst value.

    No allowance covers every failure there. The remark says how much further harm the narrowest such criterion would
    survive.
    """
    limits = []
    for item in criteria:
        if item.allowance and item.allowance.cost_from == "worst_patient":
            room, reach = item.row.gain + item.criterion.margin, item.row.gain - item.lowest_gain
            limits.append((math.sqrt(room**2 - reach**2), item, item.allowance))
    if not limits:
        return []
    harm, item, allowance = min(limits, key=lambda limit: limit[0] / limit[2].loss)
    note = Note(
        "UNBOUNDED_LOSS",
        "{figure} has no worst value, so a rare large error could reverse this result. These data cannot rule out a "
        "failure in 1 of {one_in:,} {counted}s. The criterion holds only if such failures worsen the result by less "
        "than {harm}.",
        figure=item.name,
        one_in=max(1, round(allowance.n_patients / allowance.multiplier)),
        counted=item.counted,
        harm=sentences(number(harm), item.unit),
    )
    return [note]


def collapse_in_brief(remarks: Sequence[Note]) -> str | None:
    """Returns the opening sentence of the remark on a collapse, if there is one."""
    return next((str(note.fields["finding"]) for note in remarks if note.code == _COLLAPSE), None)


def _detected(row: Difference, old: Estimate, new: Estimate, of_class: str) -> str:
    """Gives the sensitivity for one class as counts, and nothing for any other result."""
    if row.metric != "sensitivity" or not is_a_class(row.target) or not new.n_events or old.n_events != new.n_events:
        return ""
    n_old, n_new = (round((side.estimate or 0) * new.n_events) for side in (old, new))
    of_split = "" if row.cohort == "test" else f"in the {split_name(row.cohort)}"
    positives = sentences(count(new.n_events, f"positive {new.unit}"), of_class, of_split)
    found = f"{n_new:,}" if n_new else "none"
    return f"{row.candidate} detects {found} of the {positives} at its threshold; {row.baseline} detects {n_old:,}."


def _blind_spot(criteria: Sequence[Difference]) -> str:
    """A metric of the scores does not depend on the threshold, so it need not move with the operating point."""
    if not criteria or not all(row.definition.needs_scores for row in criteria):
        return ""
    labels = list(dict.fromkeys(row.definition.label for row in criteria))
    return f"; {series(labels)} can miss such a loss"


def _is_watched(row: Difference) -> bool:
    definition = row.definition
    if not definition.warns_of_collapse or definition.is_median or definition.needs_scores:
        return False
    return row.subgroup == EVERYONE and not row.verdict


def _is_a_collapse(row: Difference) -> bool:
    if row.gain_interval is None:
        return False
    excludes_zero = row.gain_interval[1] < 0
    return row.gain <= -_LARGE_LOSS or (row.gain <= -_CLEAR_LOSS and excludes_zero)
