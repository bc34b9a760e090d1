"""The analysis of a reader study, from its files to its findings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from medassay.analyses.readers import guards, performance, scale_guards
from medassay.analyses.readers.agreement import agreement_of
from medassay.analyses.readers.curves import curves_of
from medassay.analyses.readers.design import baseline_arm, design_of, makers_of_the_reference
from medassay.analyses.readers.gate import GATE
from medassay.analyses.readers.marks import read_marks
from medassay.analyses.readers.masks import mask_agreement
from medassay.analyses.readers.merits import Merit, merits_of, outputs_of, truth_of
from medassay.analyses.readers.ratings import read_ratings
from medassay.analyses.readers.result import Findings, Row
from medassay.analyses.readers.sizing import sizing_of
from medassay.analyses.readers.study import Panel, Ratings, ReaderStudy
from medassay.cohort.cohort import Cohort
from medassay.cohort.patients import Patient
from medassay.errors import InputError, Problem
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.phrases import count
from medassay.settings import Assessment, Bootstrap
from medassay.stats.multireader_figures import Figure
from medassay.verdicts import Claim, GateResult

_FEWEST_RESAMPLES = 20


def assess_readers(study: ReaderStudy) -> tuple[Findings, GateResult]:
    """Returns all that is found of a reader study, and its gate. Bad input raises `InputError`."""
    analyse = {"segmentation": _of_masks, "detection": _of_marks}.get(study.settings.task, _of_ratings)
    findings = analyse(study)
    claims = [*guards.unmet_goal([*findings.comparison, *findings.against_readers], study), *findings.claims]
    n_readers = len(findings.content["panel"]["readers"])
    basis = f"The readings of {count(n_readers, 'reader')} were checked for the study's design and size."
    return findings, GateResult(GATE, claims, basis).with_waivers(study.settings.waivers)


def try_readers(
    settings: Assessment,
    bootstrap: Bootstrap,
    cohort: Cohort,
    known_cases: Mapping[str, Patient],
    models: Mapping[str, Evaluation],
) -> tuple[list[Note], list[Claim]]:
    """Returns how a run would read a reader study, and its verdicts. These use no resamples, so few are drawn."""
    study = ReaderStudy(settings, replace(bootstrap, resamples=_FEWEST_RESAMPLES), cohort, known_cases, models)
    findings, gate = assess_readers(study)
    return findings.notes, gate.claims


def _of_ratings(study: ReaderStudy) -> Findings:
    ratings, findings = read_ratings(study)
    panel = ratings.panel
    described = {"kind": ratings.kind, "n_distinct": ratings.n_distinct}
    claims = [*scale_guards.codes_for_missing(ratings)] or [*scale_guards.unlike_scales(ratings, study)]
    findings = findings.joined_with(Findings(claims=claims, content={"panel": describe(panel), "ratings": described}))
    if study.has_reference:
        findings = findings.joined_with(_against_the_reference(ratings, study))
    else:
        _check_for_agreement_alone(panel, study)
    if not findings.performance:
        findings = findings.joined_with(
            Findings(claims=[*guards.few_patients(panel, {}, study), *guards.unread_cases(panel)])
        )
    return findings.joined_with(agreement_of(ratings, study, is_primary=not findings.comparison))


def _check_for_agreement_alone(panel: Panel, study: ReaderStudy) -> None:
    if study.options.baseline:
        baseline_arm(panel, study)  # it refuses a name that is not an arm's
    if len(panel.readers) < 2:
        cause = "there is one reader and no reference standard, so there is nothing to compare the ratings with"
        remedy = "Add the other readers' ratings, or the cases' labels."
        raise InputError(Problem(panel.path, "", cause, remedy, code="MISSING_COLUMN"))


def _of_masks(study: ReaderStudy) -> Findings:
    panel, findings = mask_agreement(study)
    claims = list(guards.few_patients(panel, {}, study))
    return findings.joined_with(Findings(claims=claims, content={"panel": describe(panel)}))


def _of_marks(study: ReaderStudy) -> Findings:
    panel, merits, findings = read_marks(study)
    findings = findings.joined_with(Findings(content={"panel": describe(panel)}))
    return findings.joined_with(compare(panel, merits, makers_of_the_reference(panel, study), study))


def _against_the_reference(ratings: Ratings, study: ReaderStudy) -> Findings:
    panel, truth = ratings.panel, truth_of(ratings, study)
    makers = sorted({*makers_of_the_reference(panel, study), *guards.averaged_into_the_reference(ratings, truth)})
    scale_guards.refuse_calls_against_scores(ratings)
    outputs = {name: outputs_of(run, panel, study.split) for name, run in study.models.items()}
    findings = compare(panel, merits_of(ratings, study, outputs), makers, study)
    if not findings.performance:
        return findings
    readers = [reader for reader in range(len(panel.readers)) if reader not in makers]
    claims = [
        *guards.reference_follows_readers(ratings, truth, readers),
        *scale_guards.coarse_ratings(ratings, readers, findings.comparison, study),
    ]
    curves = curves_of(ratings, truth, readers, outputs)
    return findings.joined_with(Findings(claims=claims, content={"curves": curves}))


def compare(panel: Panel, merits: Sequence[Merit], makers: Sequence[int], study: ReaderStudy) -> Findings:
    """Returns the readers' performance, each comparison with the baseline arm, and the findings on their design.

    Args:
        makers: The positions of the readers who helped to make the reference standard.
    """
    claims = list(guards.made_reference(panel, makers, study))
    readers = [reader for reader in range(len(panel.readers)) if reader not in makers]
    if not readers:
        return Findings(claims=claims)
    design, on_the_design = design_of(panel, readers, study)

    rows: list[Row] = []
    contrasts: list[performance.Contrast] = []
    figures: list[list[Figure]] = []
    n_fewest: dict[str, int] = {}
    for merit in merits:
        by_arm = performance.figures_by_arm(merit, panel, design)
        rows += performance.performance_rows(merit, by_arm, panel, design, study.bootstrap.level)
        contrasts += performance.contrasts_of(merit, by_arm, panel, design)
        figures += by_arm
        n_patients = performance.n_patients_behind(by_arm[design.baseline], design)
        n_fewest[merit.target] = min(n_patients, n_fewest.get(merit.target, n_patients))
    candidates = [*panel.arms, *study.models]
    contrasts = performance.with_primaries(sorted(contrasts, key=lambda own: candidates.index(own.candidate)))
    baseline = panel.arms[design.baseline]
    differences = [row for contrast in contrasts for row in performance.difference_rows(contrast, baseline, study)]

    claims += guards.not_compared(differences, list(n_fewest), study)
    claims += guards.few_patients(panel, n_fewest, study)
    claims += guards.few_readers(panel, design)
    claims += guards.no_spread(panel, figures, contrasts)
    claims += guards.below_chance(panel, rows)
    described = {
        "kind": design.kind,
        "n_groups": design.n_groups,
        "baseline": baseline,
        "readers": [panel.readers[reader] for reader in readers],
        "metrics": {merit.metric.name: vars(merit.metric) for merit in merits},
    }
    content = {"design": described, "sizing": sizing_of(contrasts, panel, design, study)}
    return Findings(rows, differences, claims=[*claims, *on_the_design], content=content)


def describe(panel: Panel) -> dict[str, Any]:
    """Returns what the report says of who read what, as plain JSON without ids."""
    return {"arms": panel.arms, "readers": panel.readers, "n_cases": len(panel.cases), "n_patients": panel.n_patients}
