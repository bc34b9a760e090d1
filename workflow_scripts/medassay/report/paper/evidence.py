"""What this run produced for the items of a checklist. An item is met only if nothing is left for the authors."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from medassay.cohort.cohort import Cohort
from medassay.cohort.partitions import lists_training
from medassay.report.paper.declared import DeclaredStudy
from medassay.report.paper.guidelines import Evidence
from medassay.report.paper.performance import THRESHOLD
from medassay.report.paper.tables import Subject
from medassay.report.results import Results
from medassay.report.verdict import PATIENT_OVERLAP, unaudited_models

_METHODS, _FLOW_DIAGRAM = "methods.md", "figures/flow-diagram.pdf"
_DIAGNOSTIC_TASKS = ("binary", "multiclass", "multilabel", "ordinal", "detection")


@dataclass(frozen=True)
class Provided:
    """What a run contributes to an item.

    Attributes:
        topic: That of the report's section which shows it.
        remaining: What the authors must add. It is empty where the item is met.
        tables: The subjects of the paper's tables that show it.
        file: Another file that does. With neither a table nor a file, only the report shows it.
    """

    topic: str
    remaining: str = ""
    tables: Sequence[Subject] = ()
    file: str = ""

    @property
    def status(self) -> str:
        return "Partly met" if self.remaining else "Met"


_Found = Iterator[tuple[Evidence, Provided]]


def provided_by(results: Results, study: DeclaredStudy, topics: Collection[str]) -> dict[Evidence, Provided]:
    """Returns the evidence of an assessment in which something was measured.

    Args:
        topics: Those of the report's sections.
    """
    assert results.cohort
    return dict(
        [
            *_of_the_cohorts(results.cohort),
            *_of_the_design(results, results.cohort, study),
            *_of_the_methods(results),
            *_of_the_results(results),
            *_of_further_analyses(results, topics),
        ]
    )


def _of_the_cohorts(cohort: Cohort) -> _Found:
    earlier = "Add those who were excluded before the table of cases was made, with the reasons."
    yield Evidence.FLOW, Provided("design", earlier, file=_FLOW_DIAGRAM)
    remaining = "Say how cases were assigned to each set, and its use."
    yield Evidence.PARTITIONS, Provided("design", remaining, tables=["cohorts"])
    if any(split["dates"] for split in cohort.profile.values()):
        remaining = "Add the setting and the dates of accrual and follow-up."
        yield Evidence.DATES, Provided("design", remaining, tables=["cohorts"])
    if any(any(split["sites"]) for split in cohort.profile.values()):
        remaining = "Describe the setting and the location of each centre."
        yield Evidence.SITES, Provided("design", remaining, tables=["cohorts"])
    described = [cohort.characteristics.get("labels", {}), *cohort.characteristics.get("factors", {}).values()]
    if any(described):
        remaining = "Add any demographic, clinical or technical characteristic, and any set, that the table lacks."
        yield Evidence.CHARACTERISTICS, Provided("design", remaining, tables=["cohorts"])
    if any(lists_training(splits) and len(splits) > 1 for splits in described):
        remaining = "Describe the differences in setting, eligibility and definitions."
        yield Evidence.COHORT_DIFFERENCES, Provided("design", remaining, tables=["cohorts"])


def _of_the_design(results: Results, cohort: Cohort, study: DeclaredStudy) -> _Found:
    audit = results.split_gate
    if audit.ran and cohort.patient_level and PATIENT_OVERLAP not in audit.not_checked:
        is_clear = not audit.claims and not unaudited_models(results)
        remaining = "" if is_clear else "Address the findings and the gaps of the leakage audit in the report."
        yield Evidence.DISJOINT, Provided("gates", remaining, file=_METHODS)
    if results.splits == ["train"]:
        return
    if study.testing == "internal":
        has_test_set = bool(cohort.n_folds) or not {"train", "val"}.issuperset(results.splits)
        remaining = "" if has_test_set else "Say whether the validation set was used to tune or choose the model."
        yield Evidence.INTERNAL, Provided("headline", remaining, tables=["results"])
    elif study.testing == "external":
        remaining = "Say which cohort is external, and describe its source."
        yield Evidence.EXTERNAL, Provided("headline", remaining, tables=["results"])
    if study.testing == "" or (study.testing == "external" and len(results.splits) > 1):
        remaining = "Say which cohort, if any, is an internal test set."
        yield Evidence.INTERNAL, Provided("headline", remaining, tables=["results"])


def _of_the_methods(results: Results) -> _Found:
    yield Evidence.STATISTICS, Provided("methods", file=_METHODS)
    yield Evidence.METRICS, Provided("methods", "Say why these measures suit the clinical question.", file=_METHODS)
    remaining = "Add the software that built and ran the model."
    yield Evidence.SOFTWARE, Provided("methods", remaining, file="provenance.json")
    remaining = "Say where the outputs are kept, and who has access."
    yield Evidence.STORED_OUTPUTS, Provided("", remaining, file="provenance.json")
    if results.settings.missing_predictions == "exclude":
        remaining = "Add why data were missing, and any other gaps."
        yield Evidence.MISSING_DATA, Provided("methods", remaining, file=_METHODS)
    if any(row.metric == THRESHOLD for row in results.estimates_on(results.first_split)):
        remaining = "Give the reason for the rule, and say whether it was fixed in advance."
        yield Evidence.THRESHOLD, Provided("methods", remaining, file=_METHODS)


def _of_the_results(results: Results) -> _Found:
    assert results.lead
    leads = [model.find(split, *results.lead) for model in results.models for split in results.splits]
    has_intervals = all(row and row.ci_low is not None for row in leads)
    remaining = "" if has_intervals else "Explain why some of the main results have no confidence interval."
    yield Evidence.PERFORMANCE, Provided("headline", remaining, tables=["results"])
    at_a_threshold = [
        model.find(split, results.headline_target, metric)
        for model in results.models
        for split in results.splits
        for metric in ("sensitivity", "specificity")
    ]
    is_complete = all(row and row.ci_low is not None for row in at_a_threshold)
    lacking = remaining if is_complete else "Add the sensitivity and specificity with intervals, where they apply."
    if results.settings.task in _DIAGNOSTIC_TASKS:
        yield Evidence.DIAGNOSTIC_ACCURACY, Provided("headline", lacking, tables=["results"])

    factors = tuple(f"{name}=" for name in results.settings.subgroups)
    if not any(row.subgroup.startswith(factors) for row in results.estimates_on(results.first_split)):
        remaining = "Add results for key subgroups."
        yield Evidence.PERFORMANCE_WITH_SUBGROUPS, Provided("headline", remaining, tables=["results"])
        return
    remaining = remaining or "Confirm that these subgroups are the key ones."
    yield Evidence.PERFORMANCE_WITH_SUBGROUPS, Provided("subgroups", remaining, tables=["results", "subgroups"])
    remaining = "Say which subgroups were planned, and which are centres. Heterogeneity was not quantified."
    yield Evidence.VARIABILITY, Provided("subgroups", remaining, tables=["subgroups"])
    remaining = "Say which subgroups bear on fairness, and what was done about any difference."
    yield Evidence.FAIRNESS, Provided("subgroups", remaining, tables=["subgroups"])


def _of_further_analyses(results: Results, topics: Collection[str]) -> _Found:
    figures = [model.figures.get(results.first_split, {}) for model in results.measured]
    has_cross_table = any(own.get("confusion") or own.get("outcomes") for own in figures)
    if "errors" in topics and has_cross_table:
        yield Evidence.CROSS_TABLE, Provided("errors", "Copy the counts of the confusion matrix into the paper.")
    if "errors" in topics:
        yield Evidence.ERRORS, Provided("errors", "Review the errors clinically, and describe typical examples.")
    if "reader_agreement" in topics:
        remaining = "Say whether these readers made the annotations, and add each one's agreement with themselves."
        yield Evidence.ANNOTATORS, Provided("reader_agreement", remaining)
    if "saliency" in topics:
        yield Evidence.EXPLANATIONS, Provided("saliency", "Describe how the maps were made, with their parameters.")
    if "uncertainty" in topics:
        yield Evidence.ROBUSTNESS, Provided("uncertainty", "Add any test with perturbed inputs or other settings.")
