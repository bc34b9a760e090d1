"""Each reader's figures, their mean, and each arm and model against the baseline arm."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.analyses.readers import cautions
from medassay.analyses.readers.design import Design
from medassay.analyses.readers.merits import Merit, Rank
from medassay.analyses.readers.result import MEAN, Difference, Row, Verdict
from medassay.analyses.readers.study import Panel, ReaderStudy
from medassay.phrases import count, sentences
from medassay.stats import multireader
from medassay.stats.metric import Metric
from medassay.stats.multireader import RANDOM, Inference, Random
from medassay.stats.multireader_figures import Figure

FEWEST_FOR_A_VERDICT = 10  # patients, on the smaller side where a figure has positives and negatives
BY_THE_INTERVAL_ALONE = "The interval alone would show"  # how the note on a withheld verdict begins
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Contrast:
    """One figure of an arm or a model, beside that of the baseline arm. Each list has an entry for each reader."""

    candidate: str
    merit: Merit
    before: list[Figure]
    after: list[Figure]
    n_fewest: int  # the patients behind it, over all readers
    is_primary: bool = False


def figures_by_arm(merit: Merit, panel: Panel, design: Design) -> list[list[Figure]]:
    """Returns each reader's figure, in a list for each arm."""
    return [
        [merit.of_reader(arm, reader, cases) for reader, cases in zip(design.readers, design.cases, strict=True)]
        for arm in range(len(panel.arms))
    ]


def performance_rows(
    merit: Merit, by_arm: list[list[Figure]], panel: Panel, design: Design, level: float
) -> Iterator[Row]:
    """Yields each reader's row and then that of their mean, arm by arm."""
    metric, highest = merit.metric, _highest(merit.metric)
    has_one_case_each = len(panel.cases) == panel.n_patients

    def row(arm: str, reader: str, found: Inference, caution: str) -> Row:
        low, high = found.interval or (None, None)
        return Row(arm, reader, merit.target, metric.name, found.estimate, low, high, _note(found) or caution)

    for arm, figures in zip(panel.arms, by_arm, strict=True):
        for reader, figure in zip(design.readers, figures, strict=True):
            if highest == 1:
                found = multireader.reader_interval(figure, level)
            else:
                found = multireader.panel_mean([figure], level, "cases", highest=highest)
            is_exact = has_one_case_each and figure.share is not None
            caution = cautions.on_readers(metric, [figure], figure.n_fewest, is_exact=is_exact)
            yield row(arm, panel.readers[reader], found, caution)
        caution = cautions.on_readers(metric, figures, n_patients_behind(figures, design), is_exact=False)
        yield row(arm, MEAN, multireader.panel_mean(figures, level, highest=highest), caution)


def contrasts_of(merit: Merit, by_arm: list[list[Figure]], panel: Panel, design: Design) -> Iterator[Contrast]:
    """Yields each other arm, and then each model, against the baseline arm."""
    baseline = by_arm[design.baseline]
    for position, arm in enumerate(panel.arms):
        if position != design.baseline:
            yield Contrast(arm, merit, baseline, by_arm[position], n_patients_behind(baseline, design))
    for name, of_model in merit.of_models.items():
        before, shared = baseline, design.cases
        if name in merit.predicted:
            shared = [cases & merit.predicted[name] for cases in design.cases]
            before = [merit.of_reader(design.baseline, *own) for own in zip(design.readers, shared, strict=True)]
        after = [of_model(shared[0])] * len(shared) if design.kind == "crossed" else list(map(of_model, shared))
        yield Contrast(name, merit, before, after, n_patients_behind(before, design))


def n_patients_behind(figures: Sequence[Figure], design: Design) -> int:
    """Returns the patients on the smaller side. The groups of a split-plot design add up, unless they share some."""
    sizes = {cases.tobytes(): figure.n_fewest for cases, figure in zip(design.cases, figures, strict=True)}
    return sum(sizes.values()) if design.has_separate_patients else max(sizes.values())


def with_primaries(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Marks each candidate's figures of the first rank, for the whole task or else for each target."""

    def is_primary(contrast: Contrast) -> bool:
        rivals = [other.merit for other in contrasts if other.candidate == contrast.candidate]
        ranks = [merit.rank for merit in rivals if merit.rank == Rank.OVERALL or merit.target == contrast.merit.target]
        return contrast.merit.rank == min(ranks) != Rank.NEVER

    return [replace(contrast, is_primary=is_primary(contrast)) for contrast in contrasts]


def difference_rows(contrast: Contrast, baseline: str, study: ReaderStudy) -> Iterator[Difference]:
    """Yields the analysis with readers and cases both random, and then the two with one of them fixed."""
    metric, margin = contrast.merit.metric, study.options.margin
    for random in RANDOM:
        found = multireader.difference(
            contrast.before, contrast.after, study.bootstrap.level, random, highest=_highest(metric)
        )
        low, high = found.interval or (None, None)
        verdict, why_withheld = _verdict(found, contrast, random, study)
        caution = ""
        if found.interval and random != "readers":  # with the patients fixed, their number does not matter
            caution = cautions.on_a_difference(metric, contrast.before, contrast.after, contrast.n_fewest)
        p_non_inferior = None
        if margin:
            p_non_inferior = found.p_above(-margin) if metric.better == "higher" else found.p_below(margin)
        yield Difference(
            baseline=baseline,
            candidate=contrast.candidate,
            target=contrast.merit.target,
            metric=metric.name,
            random=random,
            difference=_without_rounding_error(found.estimate),
            ci_low=low,
            ci_high=high,
            df=None if found.df == math.inf else found.df,
            p_value=found.p_value,
            margin=margin,
            verdict=verdict,
            p_non_inferior=p_non_inferior,
            baseline_estimate=_mean(contrast.before),
            candidate_estimate=_mean(contrast.after),
            is_primary=contrast.is_primary and random == "both",
            note=sentences(_note(found), why_withheld, caution, _on_unpredicted_cases(contrast)),
        )


def _on_unpredicted_cases(contrast: Contrast) -> str:
    is_predicted = contrast.merit.predicted.get(contrast.candidate)
    if is_predicted is None:
        return ""
    return f"Both sides leave out {count(int((~is_predicted).sum()), 'case')} for which the model has no prediction."


def verdict_of(low: float, high: float, margin: float | None) -> Verdict:
    """Returns what the interval of a gain shows. An interval that holds 0 shows nothing by that alone."""
    if low > 0:
        return "superior"
    if margin and low > -margin:
        return "non_inferior"
    return "inferior" if high < -(margin or 0) else "inconclusive"


def _verdict(found: Inference, contrast: Contrast, random: Random, study: ReaderStudy) -> tuple[Verdict, str]:
    """Returns the verdict, with a reason where the interval alone would give another."""
    if found.interval is None:
        return "not_assessed", ""
    if contrast.n_fewest < FEWEST_FOR_A_VERDICT and random != "readers":
        return "not_assessed", f"No verdict is given with fewer than {FEWEST_FOR_A_VERDICT} patients behind the metric."
    assert found.estimate is not None
    (low, high), metric, options = found.interval, contrast.merit.metric, study.options
    if metric.better == "lower":
        return verdict_of(-high, -low, options.margin), ""
    by_the_interval = verdict_of(low, high, options.margin)
    # Superiority between arms keeps the standard test, whose error rate holds because both arms vary alike.
    is_standard = by_the_interval == "superior" and contrast.candidate not in study.models
    if is_standard or random == "readers" or options.rare_failures == "ignore":
        return by_the_interval, ""
    allowance = unseen_loss(metric, contrast.n_fewest, study.bootstrap.level)
    verdict = verdict_of(found.estimate - math.hypot(found.estimate - low, allowance), high, options.margin)
    if verdict == by_the_interval:
        return verdict, ""
    shown = "a gain" if by_the_interval == "superior" else "non-inferiority"
    return verdict, (
        f"{BY_THE_INTERVAL_ALONE} {shown}, but {contrast.n_fewest:,} patients cannot rule out rare failures."
    )


def unseen_loss(metric: Metric, n_patients: int, level: float) -> float:
    """Returns the loss from failures that so many patients could all have escaped.

    A model that happens to make no error has a jackknife variance of 0, so its interval is too short just when it
    looks best. The exact limit for no failure in n patients bounds their rate. A failure costs a proportion a whole
    patient, and an area half of one, since a patient who is ranked by chance still wins half of the pairs.
    """
    rate = 1 - math.pow((1 - level) / 2, 1 / n_patients)
    return rate if metric.is_counted else rate / 2


def _without_rounding_error(difference: float | None) -> float | None:
    """The readers' gains and losses may cancel to 1e-17, which a table would show with six decimals."""
    return 0.0 if difference is not None and abs(difference) < _ROUNDING else difference


def _highest(metric: Metric) -> float:
    return math.inf if metric.highest is None else metric.highest


def _mean(figures: Sequence[Figure]) -> float | None:
    mean = float(np.mean([figure.value for figure in figures]))
    return None if math.isnan(mean) else mean


def _note(found: Inference) -> str:
    if not found.reason:
        return found.caution
    return (
        f"Undefined: {found.reason}." if found.estimate is None else f"No confidence interval is given: {found.reason}."
    )
