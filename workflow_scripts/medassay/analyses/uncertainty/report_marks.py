"""The report's section on a detector's calibrated threshold, and its sentences in the Methods."""

from medassay.analyses.uncertainty import methods
from medassay.analyses.uncertainty.options import Conformal, Uncertainty
from medassay.analyses.uncertainty.report_tables import by_subgroup, table, where
from medassay.report.blocks import Block
from medassay.report.results import Results

# The table's metrics, with their headings.
_COLUMNS = {
    "patient_conformal_sensitivity": "Lesion sensitivity, averaged per patient",
    "conformal_sensitivity": "Sensitivity over all lesions",
    "conformal_afp": "False positives per case",
    "conformal_threshold": "Score threshold",
}

ACROSS_COHORTS = ("patient_conformal_sensitivity", "conformal_afp")
PLACED = tuple(_COLUMNS)


def blocks(results: Results, options: Uncertainty) -> list[Block]:
    conformal = options.conformal
    if not conformal:
        return []
    assert conformal.sensitivity is not None
    caption = (
        f"Results at the calibrated score threshold {where(results)}. The threshold was calibrated"
        f"{_scope(results, conformal)} on the {methods.tuning_set(results)} to find "
        f"{methods.percentage(conformal.sensitivity)} of a patient's lesions on average. The sensitivity shown is "
        "measured, and is not guaranteed. The results in the other sections are not at this threshold. It is rounded "
        "here, so take it from metrics.csv for use."
    )
    title = "Calibrated threshold"
    overall = table(results, title, caption, _COLUMNS, counts={"n_events": "Lesions"})
    return overall + by_subgroup(results, f"{title} by subgroup", _COLUMNS)


def statements(results: Results, options: Uncertainty) -> list[str]:
    """Returns the sentences of the Methods."""
    conformal = options.conformal
    if not conformal:
        return []
    assert conformal.sensitivity is not None
    found = [
        f"A score threshold was calibrated{_scope(results, conformal)} on the {methods.tuning_set(results)} by "
        "conformal risk control (Angelopoulos et al. 2024), to a target lesion sensitivity of "
        f"{methods.percentage(conformal.sensitivity)}.",
        "The loss of a patient was the proportion of their lesions, over all their cases, that no mark at or above "
        "the threshold had matched.",
        "With n calibration patients who had a lesion, the threshold was the highest score at which the sum of their "
        f"losses plus 1, divided by n + 1, was at most {1 - conformal.sensitivity:g}. Where no score met this, every "
        "mark was counted.",
        "The threshold was then held fixed in every evaluated set and bootstrap resample.",
        "To test for a sensitivity below the target, the patients with a lesion in the calibration set and the "
        "evaluated set were pooled and reassigned at random at least 1,999 times, with the threshold calibrated anew "
        "each time. The test was one-sided at the 5% level, on the sensitivity averaged per patient, with Holm's "
        "correction over classes and evaluated sets.",
    ]
    if _has_several_classes(results) and conformal.per_class:
        found.append("A class without a threshold fell short if its measured sensitivity was below the target.")
    elif _has_several_classes(results):
        found.append(
            "Each single class was instead compared with the beta-binomial distribution expected of valid conformal "
            "sets (Vovk 2012)."
        )
    return found


def _has_several_classes(results: Results) -> bool:
    return any(len(model.about["classes"]) > 1 for model in results.measured)


def _scope(results: Results, conformal: Conformal) -> str:
    if not _has_several_classes(results):
        return ""
    return " for each class" if conformal.per_class else " for all classes together"
