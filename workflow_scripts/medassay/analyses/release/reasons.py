"""The sentences that say why the deciding criterion gives its verdict.

They stand on the first screen, so they call a margin the limit set for release.
"""

import math
from collections.abc import Sequence

from medassay.analyses.release.evidence import POWER, Evidence
from medassay.analyses.release.wording import signed
from medassay.evaluation.slices import EVERYONE
from medassay.notes import Note
from medassay.phrases import count, sentences, series
from medassay.report.tables import number
from medassay.stats.labels import in_a_sentence, split_name

_MOST_NAMED = 3


def why_invalid(evidence: Evidence) -> Note:
    return evidence.why_invalid or Note(
        "CRITERION_UNDEFINED",
        "{figure} is required for the decision, but it could not be calculated for {candidate} or for {baseline}.",
        figure=evidence.name,
        candidate=evidence.row.candidate,
        baseline=evidence.row.baseline,
    )


def why_replace(evidence: Evidence, met: Sequence[Evidence], level: float) -> Note:
    change, margin = _change(evidence, level), evidence.criterion.margin
    meaning = f"rules out {_loss(evidence)}, the limit set for release" if margin else "shows an improvement"
    code, template = "CRITERION_HOLDS", "{change}, which {meaning}.{losses}"
    if len(met) > 1:
        code = "ALL_CRITERIA_HOLD"
        template = "Of the {n_criteria} criteria, this one was met most narrowly: {change}, which {meaning}.{losses}"
    losses = _tolerated_losses(met)
    return Note(code, template, n_criteria=len(met), change=change, meaning=meaning, margin=margin, losses=losses)


def why_keep(evidence: Evidence, met: Sequence[Evidence], level: float, n_criteria: int) -> Note:
    return Note(
        "LOSS_BEYOND_MARGIN",
        "{change}. The whole interval {meaning}.{other}{losses}",
        other=_other_criteria(evidence, met, n_criteria),
        losses=_tolerated_losses(met),
        change=_change(evidence, level),
        meaning=_beyond_the_margin(evidence),
        margin=evidence.criterion.margin,
    )


def why_inconclusive(
    evidence: Evidence, undecided: Sequence[Evidence], met: Sequence[Evidence], level: float, n_needed: int | None
) -> Note:
    """Says why `evidence` decides nothing. Of the `undecided`, it needs the test set to grow the most."""
    row, margin = evidence.row, evidence.criterion.margin
    change, losses = _change(evidence, level), _tolerated_losses(met)
    if evidence.error_rate == 0:
        cause = " Other comparisons have used up the error budget, so this candidate needs a new test set."
        return Note("ERROR_BUDGET_SPENT", "{change}.{cause}", change=change, cause=cause)
    other = _also_undecided(evidence, undecided, level) + _remaining_criteria(evidence, undecided, met)
    if row.gain_interval is None:
        code, obstacle = "TOO_FEW_TO_COMPARE", f"there are too few {evidence.counted}s for a confidence interval"
        if math.isinf(row.gain):
            code, obstacle = "INFINITE_DIFFERENCE", "an infinite difference has no confidence interval"
        template = "{change}, but {obstacle}.{other}{losses}"
        return Note(code, template, change=change, obstacle=obstacle, other=other, losses=losses)

    lowest_gain, highest_gain = row.gain_interval
    if highest_gain < -margin:
        return Note(
            "LOSS_COULD_BE_CHANCE",
            "{change}. The whole interval {meaning}.{cause}{losses}",
            change=change,
            meaning=_beyond_the_margin(evidence),
            cause=f" With {len(undecided) + len(met)} criteria tested, a loss beyond the limit could be due to chance.",
            margin=margin,
            losses=losses,
        )
    if _fails_only_when_widened(evidence):
        code, template = "RARE_FAILURES_UNSEEN", "{change}. {meaning}.{remedy}{other}{losses}"
        meaning = _widening(evidence)
        if lowest_gain == highest_gain == row.gain == 0:
            change = f"{evidence.name} was identical for the two models"
    else:
        code, template = "MARGIN_IN_INTERVAL", "{change}, which {meaning}.{remedy}{other}{losses}"
        meaning = _shortfall(evidence) + (", the limit set for release" if margin else "")
    remedy = _size_needed(evidence, n_needed)
    return Note(
        code, template, change=change, meaning=meaning, margin=margin, remedy=remedy, other=other, losses=losses
    )


def without_size_needed(reason: Note) -> Note:
    """Returns the reason without its advice to test more patients."""
    if "remedy" not in reason.fields:
        return reason
    return Note(reason.code, reason.template, **{**reason.fields, "remedy": ""})


def beyond_the_numbers(reason: Note) -> str:
    """Returns those of the reason's sentences that a table of the criteria does not replace."""
    return "".join(str(reason.fields.get(name, "")) for name in ("cause", "remedy", "losses")).strip()


def _fails_only_when_widened(undecided: Evidence) -> bool:
    return undecided.row.gain_interval is not None and undecided.row.gain_interval[0] > -undecided.criterion.margin


def _shortfall(evidence: Evidence) -> str:
    if evidence.criterion.margin:
        return f"does not rule out {_loss(evidence)}"
    return "does not show the improvement that is required"


def _widening(evidence: Evidence) -> str:
    """Says why a criterion is undecided although its confidence interval is acceptable."""
    alone, widened = "shows an improvement", "no longer does"
    if evidence.criterion.margin:
        alone, widened = (
            f"rules out {_loss(evidence)}, the limit set for release",
            f"extends to {_widened_limit(evidence)}, beyond that limit",
        )
    causes = ["the number of candidates that this test set may judge"] if evidence.error_rate else []
    if evidence.unseen_loss:
        causes.append(f"failures in rare kinds of {evidence.counted} that a test set of this size may not contain")
    return (
        f"The confidence interval {alone}. But the release rule widens it to allow for {' and for '.join(causes)}, "
        f"and the widened interval {widened}"
    )


def _widened_limit(evidence: Evidence) -> str:
    return sentences(signed(evidence.criterion.sign * evidence.worst_case, evidence.criterion.margin), evidence.unit)


def _size_needed(evidence: Evidence, n_needed: int | None) -> str:
    name, candidate, gain = in_a_sentence(evidence.name), evidence.row.candidate, evidence.criterion.expected_gain
    if not n_needed:
        if evidence.criterion.margin and evidence.row.gain_interval and evidence.row.gain_interval[1] < 0:
            return f" {evidence.name} is significantly worse with {candidate}, and the loss may exceed the limit."
        return ""
    assumed = "the two models are truly equal"
    if gain:
        assumed = sentences(f"{candidate} is truly {'better' if gain > 0 else 'worse'} by {abs(gain):g}", evidence.unit)
    size = count(n_needed, evidence.counted) + ("" if evidence.row.subgroup == EVERYONE else " in that subgroup")
    needs = f" If {assumed}, the criterion on {name} needs about {size}"
    chance = f"for an {POWER:.0%} chance of being met"
    if n_needed > evidence.n_patients:
        return f"{needs} (there are {evidence.n_patients:,} now) {chance}."
    return (
        f"{needs} {chance}. There are already {evidence.n_patients:,}, so either {candidate} is worse than that, or "
        "this sample was unlucky."
    )


def _other_criteria(deciding: Evidence, met: Sequence[Evidence], n_criteria: int) -> str:
    """Says how many of the other criteria were met."""
    n_others = n_criteria - 1
    if not met:
        return " No other criterion was met." if n_others else ""
    names = _metrics_in_brackets(met, deciding)
    if len(met) < n_others:
        return f" Of the other {n_others} criteria, {count(len(met), 'was', 'were')} met{names}."
    if n_others == 1:
        return f" The other criterion{names} was met."
    return f" The other {n_others} criteria{names} were met."


def _tolerated_losses(met: Sequence[Evidence]) -> str:
    """A criterion can be met although the candidate is clearly worse in it, which a reader must not overlook."""
    losses = [item for item in met if item.row.gain_interval and item.row.gain_interval[1] < 0]
    if not losses:
        return ""
    worst = min(losses, key=lambda item: item.row.gain / item.criterion.margin)
    loss, margin = sentences(number(-worst.row.gain), worst.unit), sentences(f"{worst.criterion.margin:g}", worst.unit)
    text = (
        f" {worst.name} is significantly worse with {worst.row.candidate}, by {loss}, but that is within the "
        f"{margin} allowed."
    )
    if len(losses) > 1:
        text += f" The same is true of {count(len(losses) - 1, 'other criterion', 'other criteria')}."
    return text


def _also_undecided(deciding: Evidence, undecided: Sequence[Evidence], level: float) -> str:
    """Names the other inconclusive criteria. One that looks unacceptable must not hide among them."""
    others = [item for item in undecided if item is not deciding]
    if not others:
        return ""
    if len(others) == 1:
        # After a sentence on a subgroup, this one would seem to be about it too.
        is_wider = deciding.row.subgroup != EVERYONE and others[0].row.subgroup == EVERYONE
        scope = f", on the whole {split_name(others[0].row.cohort)}," if is_wider else ""
        why = _why_undecided(others[0], level, is_widening_explained=_fails_only_when_widened(deciding))
        return f" A second criterion{scope} is also inconclusive: {why}."
    names = [in_a_sentence(item.name) for item in others]
    text = f" Another {len(others)} criteria are also inconclusive"
    text += f": {series(names)}." if len(others) <= _MOST_NAMED else "."
    losses = [item for item in others if item.is_estimated_beyond_margin]
    if losses and not deciding.is_estimated_beyond_margin:
        text += f" {_change(losses[0], level)}, which would be unacceptable if it were confirmed."
    return text


def _why_undecided(evidence: Evidence, level: float, *, is_widening_explained: bool) -> str:
    change = in_a_sentence(_change(evidence, level))
    if evidence.is_estimated_beyond_margin:
        return f"{change}, which would be unacceptable if it were confirmed"
    if evidence.row.gain_interval is None:
        return f"{change}, with no confidence interval"
    if not _fails_only_when_widened(evidence):
        return f"{change}, which {_shortfall(evidence)}"
    if is_widening_explained:
        return f"{change}. Widened likewise, it extends to {_widened_limit(evidence)}, and so {_shortfall(evidence)}"
    return f"{change}. {_widening(evidence)}"


def _remaining_criteria(deciding: Evidence, undecided: Sequence[Evidence], met: Sequence[Evidence]) -> str:
    if not met:
        return ""
    if len(undecided) == 1:
        return _other_criteria(deciding, met, len(met) + 1)
    remaining = "criterion was" if len(met) == 1 else f"{len(met)} criteria were"
    return f" The remaining {remaining} met."


def _metrics_in_brackets(others: Sequence[Evidence], deciding: Evidence) -> str:
    """Names the metrics of other criteria, where that tells them from the deciding one."""
    labels = list(dict.fromkeys(item.row.definition.label for item in others))
    if len(labels) > _MOST_NAMED or deciding.row.definition.label in labels:
        return ""
    return f" ({series(labels)})"


def _change(evidence: Evidence, level: float) -> str:
    row, margin = evidence.row, evidence.criterion.margin
    assert row.difference is not None
    amount = "an infinite amount"
    if math.isfinite(row.difference):
        amount = sentences(signed(row.difference, margin), evidence.unit)
    details = []
    if row.ci_low is not None and row.ci_high is not None:
        details.append(f"{100 * level:g}% CI {signed(row.ci_low, margin)} to {signed(row.ci_high, margin)}")
    if evidence.criterion.sign < 0:
        details.append("lower is better")
    change = f"{evidence.name} changed by {amount}"
    return f"{change} ({'; '.join(details)})" if details else change


def _loss(evidence: Evidence) -> str:
    direction = "a loss" if evidence.criterion.sign > 0 else "an increase"
    return sentences(f"{direction} of {evidence.criterion.margin:g}", evidence.unit)


def _beyond_the_margin(evidence: Evidence) -> str:
    if not evidence.criterion.margin:
        return "shows a worse result, where an improvement is required"
    return f"is worse than {_loss(evidence)}, the limit set for release"
