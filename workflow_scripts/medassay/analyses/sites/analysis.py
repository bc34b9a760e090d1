"""What pooling needs to know of each site's cases, beyond the rows of `metrics.csv`.

Without `pool_sites`, the whole evaluated set is one site, for the summary that a hospital sends.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from medassay.analyses.sites.facts import FACTS, Sides, SiteFacts
from medassay.analyses.sites.options import SiteOptions
from medassay.audits.design.options import DesignOptions
from medassay.audits.design.study import Study
from medassay.cohort.profile import site_key
from medassay.evaluation.headline import headline_of
from medassay.evaluation.slices import Slice, slices
from medassay.evaluation.task import Evaluation, Measured, Task
from medassay.stats import delong
from medassay.stats.arrays import Bools, Ints
from medassay.stats.estimates import Estimate
from medassay.stats.metric import Metric
from medassay.tasks import task_options


def measure(task: Task, run: Evaluation, estimates: Sequence[Estimate]) -> Measured:
    """Gives no row of `metrics.csv`: calibration is a stage of its own, so the sites are pooled after both."""
    factor = SiteOptions.of(run.settings).factor_in(run.settings)
    split = _split_with_most_sites(run, factor) if factor else run.cohort.evaluate_on[0]
    only_sites = replace(run.cohort, factors={factor: run.cohort.factors[factor]} if factor else {})
    whole_and_parts = slices(replace(run, cohort=only_sites), split)
    parts = [next(whole_and_parts)]
    if factor:
        parts = [part for part in whole_and_parts if part.subgroup.startswith(f"{factor}=")]

    headline = headline_of(task, run.cohort, run.settings, estimates)
    at_horizons = {row.metric: row.definition for row in estimates if row.definition.level}
    if type(task).events_behind is Task.events_behind:
        at_horizons = {}  # every metric of this task rests on the same patients
    facts = [_facts_of(task, run, part, headline[0], list(at_horizons.values())) for part in parts]
    at_sites = [np.unique(part.patients) for part in parts if site_key(part.subgroup.partition("=")[2])]
    n_sites_of_patient = np.bincount(np.concatenate([np.empty(0, dtype=np.intp), *at_sites]))
    content = {"sites": [asdict(site) for site in facts], "n_at_several_sites": int((n_sites_of_patient > 1).sum())}
    return Measured([], {split: {FACTS: content}})


def _split_with_most_sites(run: Evaluation, factor: str) -> str:
    """An internal test set often comes first, and the external set with its many sites after it."""
    study = Study(run.cohort, run.settings, DesignOptions.of(run.settings).design)
    levels, codes = run.cohort.factors[factor].levels, np.array(run.cohort.factors[factor].codes)

    def n_sites(split: str) -> int:
        return sum(bool(site_key(levels[code])) for code in np.unique(codes[run.scored[split].cases]))

    return max(study.claimed_splits, key=n_sites)


def _facts_of(task: Task, run: Evaluation, part: Slice, target: str, at_horizons: Sequence[Metric]) -> SiteFacts:
    def sides_of(events: dict[str, tuple[Ints, Ints | None]]) -> dict[str, Sides]:
        return {
            name: (_n_distinct(positive), None if negative is None else _n_distinct(negative))
            for name, (positive, negative) in events.items()
        }

    case_keys = sorted(run.cohort.case_keys[case] for case in part.scored.cases.tolist())
    facts = SiteFacts(
        subgroup=part.subgroup,
        n_patients=_n_distinct(part.patients),
        n_cases=len(part.patients),
        case_list_sha256=hashlib.sha256("\n".join(case_keys).encode(errors="backslashreplace")).hexdigest(),
        sides=sides_of(task.events(run, part)),
        sides_by_metric={metric.name: sides_of(task.events_behind(run, part, metric)) for metric in at_horizons},
    )
    if task_options(run.settings).scores_classes:
        facts = _with_classifier_facts(facts, run, part)
        facts = replace(facts, gives_calls=task.gives_calls(run, part.split, target))
    return facts


def _with_classifier_facts(facts: SiteFacts, run: Evaluation, part: Slice) -> SiteFacts:
    """The AUROC and the O/E ratio have the standard errors that are usual in a meta-analysis, summed by patient."""
    from medassay.tasks.classification.sample import Sampler

    sample = Sampler(run)(part)
    probabilities = sample.probabilities if sample.has_probabilities else None
    auroc_errors, log_oe_errors, expected = {}, {}, {}
    for target, name in enumerate(sample.targets):
        rows = sample.rows_of(target)
        positive, patients = sample.labels[rows, target], sample.patients[rows]
        if probabilities is not None:
            expected[name] = float(probabilities[rows, target].sum())
            if positive.any():
                log_oe_errors[name] = log_oe_error(positive, patients)
        if not sample.why_unranked and positive.any() and not positive.all():
            variance = delong.variance(delong.placements(sample.scores[rows, target], positive), positive, patients)
            if math.isfinite(variance):
                auroc_errors[name] = math.sqrt(variance)
    return replace(
        facts,
        is_classifier=True,
        has_exclusive_classes=sample.exclusive,
        auroc_errors=auroc_errors,
        log_oe_errors=log_oe_errors,
        expected_events=expected,
    )


def log_oe_error(positive: Bools, patients: Ints) -> float:
    """Returns the standard error of ln(O/E), which is sqrt(sum(d^2)) / O.

    A patient's d is the sum of (label - prevalence) over that patient's cases. With one case per patient this is
    sqrt(1/O - 1/N) (Debray et al. 2017).
    """
    deviations = np.bincount(patients, positive - positive.mean())
    return math.sqrt(np.square(deviations).sum()) / int(positive.sum())


def _n_distinct(patients: Ints) -> int:
    return int(np.count_nonzero(np.bincount(patients)))
