"""The Methods, in short paragraphs made from the run's own settings, for an author to paste into a paper."""

from collections.abc import Sequence
from itertools import groupby

from medassay.cohort.cohort import Cohort
from medassay.phrases import count, sentences
from medassay.report import interval_methods, other_metrics
from medassay.report.blocks import Section, Text
from medassay.report.parts import NEW_PARAGRAPH, Methods
from medassay.report.results import Results
from medassay.report.verdict import PATIENT_OVERLAP, claims_with_models, joined, of_models, unaudited_models
from medassay.stats.labels import split_name


def section(results: Results) -> Section:
    """Returns the Methods of an assessment in which something was measured."""
    assert results.cohort
    of_the_study = [part.study_methods(results) for part in results.parts]
    if not results.measured:
        version = f"The analysis used medassay version {results.provenance['versions']['medassay']}."
        return _section([*of_the_study, [version], _serious_findings(results)])
    of_parts: dict[Methods, list[str]] = {subject: [] for subject in Methods}
    analyses = []  # each part's further analyses get a paragraph of their own
    for part in results.parts:
        statements = part.methods(results)
        for subject in statements:
            of_parts[subject] += statements[subject]
        analyses.append(statements.get(Methods.ANALYSES, ()))
    paragraphs = [
        [_evaluated(results, results.cohort), *of_parts[Methods.LABELS], *_limits_of_the_data(results, results.cohort)],
        [*_audit_of_ids(results), *of_parts[Methods.AUDITS]],
        [*of_parts[Methods.METRICS], *other_metrics.methods(results), *of_parts[Methods.AVERAGES]],
        interval_methods.statements(results),
        *analyses,
        *of_the_study,
        _serious_findings(results),
    ]
    return _section(paragraphs)


def _section(paragraphs: Sequence[Sequence[str]]) -> Section:
    texts = []
    for statements_of_a_part in paragraphs:
        for is_break, paragraph in groupby(statements_of_a_part, lambda statement: statement == NEW_PARAGRAPH):
            if not is_break:
                texts.append(sentences(*paragraph))
    return Section("Methods", [Text(text) for text in texts if text], topic="methods")


def _evaluated(results: Results, cohort: Cohort) -> str:
    splits = []
    for split in cohort.evaluate_on:
        sizes = cohort.partitions[split]
        patients = f" from {count(sizes['patients'], 'patient')}" if cohort.patient_level else ""
        name = f"the {split_name(split)}"
        if scheme := cohort.scheme_of(split):
            name = f"the pooled held-out cases of {_with_article(scheme)}"
        splits.append(f"{name} ({count(sizes['cases'], 'case')}{patients})")
    names = [model.name for model in results.measured]
    return (
        f"The saved predictions of {'model' if len(names) == 1 else 'models'} {joined(names, most=10)} were evaluated "
        f"on {joined(splits, most=len(splits))}, using medassay version {results.provenance['versions']['medassay']}."
    )


def _with_article(scheme: str) -> str:
    return f"an {scheme}" if scheme.startswith(("8", "11-", "18-")) else f"a {scheme}"


def _limits_of_the_data(results: Results, cohort: Cohort) -> list[str]:
    fewer_cases = []
    for split in cohort.evaluate_on:
        for model in results.measured:
            row = model.find(split, *results.lead) if results.lead else None
            if row and row.n_cases != len(cohort.splits[split]):
                fewer_cases.append(f"{row.n_cases:,} for {model.name} in the {split_name(split)}")
    limits = []
    if cohort.n_folds and not cohort.folds and "val" in cohort.evaluate_on:
        limits.append("These out-of-fold predictions are called the validation set here.")
    if results.settings.missing_predictions == "exclude":
        limits.append("Cases without a prediction were excluded.")
    if fewer_cases:
        limits.append(f"The primary metric was calculated from fewer cases: {joined(fewer_cases, most=10)}.")
    if "train" in cohort.evaluate_on:
        limits.append("Results for the training set were measured on the data that had been used for training.")
    if results.provenance["synthetic"]:
        limits.append("The data were synthetic.")
    return limits


def _audit_of_ids(results: Results) -> list[str]:
    if PATIENT_OVERLAP in results.split_gate.not_checked:
        statements = ["Overlap between the evaluated patients and the training patients could not be checked."]
    elif results.cohort and results.cohort.n_folds:
        statements = [
            "To detect data leakage, patient identifiers were compared between the data sets, fold by fold; this check "
            "found no patient who was both held out and used for training in the same fold, and none in more than one "
            "of that fold's sets."
        ]
    else:
        statements = [
            "To detect data leakage, patient identifiers were compared between the data sets (such as the training "
            "and test sets); this check found no patient in more than one of them."
        ]
    if unlisted := unaudited_models(results):
        statements.append(f"The training patients of {joined(unlisted)} were not known and could not be compared.")
    return statements


def _serious_findings(results: Results) -> list[str]:
    statements = []
    for claim, models in claims_with_models(results).items():
        finding = of_models(models, claim.finding).replace("`", "")
        if claim.fails:
            statements.append(
                f"An automatic check failed with the following finding, which was not resolved. {finding}"
            )
        elif claim.waived:
            reason = claim.waived.strip().rstrip(".")
            statements.append(
                f"An automatic check reported the following. {finding} "
                f"The authors accepted this finding, with the reason: “{reason}”."
            )
    return statements
