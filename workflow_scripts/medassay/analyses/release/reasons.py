"""The sentences that say why the deciding criterion gives its verdict.

They stand on the first screen, so they call a margin the limit set for release.
"""

import math
from collections.abc import Iterable, Sequence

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


def why_replace(evidence: Evidence, level: float, n_criteria: int) -> Note:
    change, margin = _change(evidence, level), evidence.criterion.margin
    meaning = f"rules out {_loss(evidence)}, the limit set for release" if margin else "shows an improvement"
    if n_criteria == 1:
        return Note("CRITERION_HOLDS", "{change}, which {meaning}.", change=change, meaning=meaning, margin=margin)
    return Note(
        "ALL_CRITERIA_HOLD",
        "Of the {n_criteria} criteria, this one was met most narrowly: {change}, which {meaning}.",
        n_criteria=n_criteria,
        change=change,
        meaning=meaning,
        margin=margin,
    )


def why_keep(evidence: Evidence, met: Sequence[Evidence], level: float, n_criteria: int) -> Note:
    return Note(
        "LOSS_BEYOND_MARGIN",
        "{change}. The whole interval {meaning}.{other}",
        other=_other_criteria(evidence, met, n_criteria),
        change=_change(evidence, level),
        meaning=_beyond_the_margin(evidence),
        margin=evidence.criterion.margin,
    )


def why_inconclusive(
    evidence: Evidence, undecided: Sequence[Evidence], met: Sequence[Evidence], level: float, n_needed: int | None
) -> Note:
    """Says why `evidence` decides nothing. Of the `undecided`, it needs the test set to grow the most."""
    row, margin = evidence.row, evidence.criterion.margin
    change, n_criteria = _change(evidence, level), len(undecided) + len(met)
    other = _also_undecided(evidence, undecided, met, level) + _remaining_criteria(evidence, undecided, met)
    if row.gain_interval is None:
        code, obstacle = "TOO_FEW_TO_COMPARE", f"there are too few {evidence.counted}s for a confidence interval"
        if math.isinf(row.gain):
            code, obstacle = "INFINITE_DIFFERENCE", "an infinite difference has no confidence interval"
        return Note(code, "{change}, but {obstacle}.{other}", change=change, obstacle=obstacle, other=other)

    lowest_gain, highest_gain = row.gain_interval
    if highest_gain < -margin:
        return Note(
            "LOSS_COULD_BE_CHANCE",
            "{change}. The whole interval {meaning}, but with {n} criteria tested, that could be due to chance.",
            change=change,
            meaning=_beyond_the_margin(evidence),
            margin=margin,
            n=n_criteria,
        )
    if lowest_gain > -margin:
        code, template = "RARE_FAILURES_UNSEEN", "{change}. {meaning}.{remedy}{other}"
        meaning = _rare_failures(evidence)
        if lowest_gain == highest_gain == row.gain == 0:
            change = f"{evidence.name} was identical for the two models"
    else:
        code, template = "MARGIN_IN_INTERVAL", "{change}, which {meaning}.{remedy}{other}"
        meaning = "does not show the improvement that is required"
        if margin:
            meaning = f"does not rule out {_loss(evidence)}, the limit set for release"
    remedy = _size_needed(evidence, n_needed)
    return Note(code, template, change=change, meaning=meaning, margin=margin, remedy=remedy, other=other)


def without_size_needed(reason: Note) -> Note:
    """Returns the reason without its advice to test more patients."""
    if "remedy" not in reason.fields:
        return reason
    return Note(reason.code, reason.template, **{**reason.fields, "remedy": ""})


def _rare_failures(evidence: Evidence) -> str:
    """Says why a criterion is undecided although its confidence interval is acceptable."""
    alone, widened = "shows an improvement", "no longer does"
    if evidence.criterion.margin:
        alone, widened = (
            f"rules out {_loss(evidence)}, the limit set for release",
            f"extends to {_widened_limit(evidence)}, beyond that limit",
        )
    return (
        f"The confidence interval {alone}. But the release rule widens it to allow for {_rare_kind(evidence)}, "
        f"and the widened interval {widened}"
    )


def _rare_kind(evidence: Evidence) -> str:
    return f"failures in rare kinds of {evidence.counted} that a test set of this size may not contain"


def _widened_limit(evidence: Evidence) -> str:
    return sentences(signed(evidence.criterion.sign * evidence.worst_case, evidence.criterion.margin), evidence.unit)


def _size_needed(evidence: Evidence, n_needed: int | None) -> str:
    if not n_needed:
        return ""
    place = "" if evidence.row.subgroup == EVERYONE else " in that subgroup"
    if evidence.is_estimated_beyond_margin:
        shown = "is unacceptably worse" if evidence.criterion.margin else "is worse"
    else:
        shown = "is within this limit" if evidence.criterion.margin else "is better"
    return (
        f" If the true difference equals the observed one, about {count(n_needed, evidence.counted)}{place} (there are "
        f"{evidence.n_patients:,} now) would give an {POWER:.0%} chance of showing that {evidence.row.candidate} "
        f"{shown}."
    )


def _other_criteria(deciding: Evidence, met: Sequence[Evidence], n_criteria: int) -> str:
    """Says how many of the other criteria were met."""
    n_others = n_criteria - 1
    if not met:
        return " No other criterion was met." if n_others else ""
    names = _metrics_in_brackets(met, deciding)
    if len(met) < n_others:
        return f" Of the other {n_others} criteria, {count(len(met), 'was', 'were')} met{names}.{_tolerated_loss(met)}"
    if n_others == 1:
        return f" The other criterion{names} was met.{_tolerated_loss(met)}"
    return f" The other {n_others} criteria{names} were met.{_tolerated_loss(met)}"


def _tolerated_loss(met: Sequence[Evidence]) -> str:
    """A criterion can be met although the candidate is clearly worse in it, which a reader must not overlook."""
    losses = [item for item in met if item.row.gain_interval and item.row.gain_interval[1] < 0]
    if not losses:
        return ""
    worst = min(losses, key=lambda item: item.row.gain / item.criterion.margin)
    loss, margin = sentences(number(-worst.row.gain), worst.unit), sentences(f"{worst.criterion.margin:g}", worst.unit)
    return f" {worst.name} did become worse, by {loss}, but its CI rules out the limit, a loss of {margin}."


def _also_undecided(deciding: Evidence, undecided: Sequence[Evidence], met: Sequence[Evidence], level: float) -> str:
    """Names the other inconclusive criteria. One that looks unacceptable must not hide among them."""
    others = [item for item in undecided if item is not deciding]
    if not others:
        return ""
    if len(others) == 1:
        # After a sentence on a subgroup, this one would seem to be about it too.
        is_wider = deciding.row.subgroup != EVERYONE and others[0].row.subgroup == EVERYONE
        scope = f", on the whole {split_name(others[0].row.cohort)}," if is_wider else ""
        why = _why_undecided(others[0], [*undecided, *met], level)
        return f" A second criterion{scope} is also inconclusive: {why}."
    names = [in_a_sentence(item.name) for item in others]
    text = f" Another {len(others)} criteria are also inconclusive"
    text += f": {series(names)}." if len(others) <= _MOST_NAMED else "."
    losses = [item for item in others if item.is_estimated_beyond_margin]
    if losses and not deciding.is_estimated_beyond_margin:
        text += f" {_change(losses[0], level)}, which would be unacceptable if it were confirmed."
    return text


def _why_undecided(evidence: Evidence, criteria: Sequence[Evidence], level: float) -> str:
    change, interval = in_a_sentence(_change(evidence, level)), evidence.row.gain_interval
    if evidence.is_estimated_beyond_margin:
        return f"{change}, which would be unacceptable if it were confirmed"
    if interval is None:
        return f"{change}, with no confidence interval"
    shortfall = "does not show the improvement that is required"
    if evidence.criterion.margin:
        shortfall = f"does not rule out {_loss(evidence)}"
    if interval[0] <= -evidence.criterion.margin:
        return f"{change}, which {shortfall}"
    beyond = f"beyond the largest change allowed ({_loss(evidence)})"
    return (
        f"{change}. This interval alone would meet the criterion. The CIs are shown as calculated, but before "
        f"judging them, the release rule widens {_which_are_widened(evidence, criteria)}, to allow for "
        f"{_rare_kind(evidence)}. Once widened, the interval for {in_a_sentence(evidence.row.definition.label)} "
        f"reaches {_widened_limit(evidence)}, {beyond if evidence.criterion.margin else 'which is no improvement'}"
    )


def _which_are_widened(evidence: Evidence, criteria: Sequence[Evidence]) -> str:
    def labels(items: Iterable[Evidence]) -> list[str]:
        return list(dict.fromkeys(in_a_sentence(item.row.definition.label) for item in items))

    widened = labels([evidence, *(item for item in criteria if item.unseen_loss)])
    exempt = [label for label in labels(criteria) if label not in widened]
    if not exempt:
        return "the interval of every criterion"
    return f"the interval for {series(widened)} (but not for {series(exempt, 'or')})"


def _remaining_criteria(deciding: Evidence, undecided: Sequence[Evidence], met: Sequence[Evidence]) -> str:
    if not met:
        return ""
    if len(undecided) == 1:
        return _other_criteria(deciding, met, len(met) + 1)
    remaining = "criterion was" if len(met) == 1 else f"{len(met)} criteria were"
    return f" The remaining {remaining} met.{_tolerated_loss(met)}"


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
