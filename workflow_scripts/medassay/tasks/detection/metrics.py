"""The metrics of detection: each one's record, and its formula under patient weights.

Marks are matched to lesions once, before any of this. A resampled patient brings all their lesions and false positives.
Each formula takes a `Sample` and the `Protocol` that it was matched under, and each estimate has a note that names its
rule for a hit.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from medassay.evaluation.averages import counts
from medassay.notes import Note
from medassay.phrases import listing
from medassay.stats.arrays import Floats, Ints, Weights, add_rows, ratio
from medassay.stats.bootstrap import Statistic, everyone_once
from medassay.stats.clusters import by_jackknife_group
from medassay.stats.estimates import Measure, Support
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from medassay.stats.shares import Share
from medassay.stats.summaries import mean_of_defined
from medassay.stats.totals import Totals
from medassay.stats.wins import Wins
from medassay.tasks.detection.matches import MAIN_RULE, highest
from medassay.tasks.detection.protocols import CPM_RATES, Protocol, Rule
from medassay.tasks.detection.reference import ALL, MACRO
from medassay.tasks.detection.sample import Sample


def _share(name: str, label: str, description: str, *, is_counted: bool = False, needs_scores: bool = False) -> Metric:
    return Metric(
        name=name,
        label=label,
        description=description,
        better="higher",
        lowest=0,
        highest=1,
        is_counted=is_counted,
        needs_scores=needs_scores,
    )


# The FROC curve.

SENSITIVITY = Metric(
    name="sensitivity",
    label="Sensitivity",
    description="The proportion of lesions that are detected when the score threshold allows a given number of false "
    "positives (FP) per case.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    needs_scores=True,
    rests_on="positives",
    warns_of_collapse=True,
)
CPM = Metric(
    name="cpm",
    label="CPM",
    description="The competition performance metric is the proportion of lesions detected, averaged over seven "
    "operating points from 1/8 to 8 false positives per case. These are 1/8, 1/4, 1/2, 1, 2, 4 and 8.",
    better="higher",
    lowest=0,
    highest=1,
    citation="Setio et al. 2017",
    is_counted=True,
    needs_scores=True,
)


def _curve_extended(rate: float) -> Note:
    return Note(
        "FROC_EXTENDED",
        "The FROC curve ends before {rate:g} false positives per case, so its highest sensitivity was used for the "
        "remaining rates.",
        rate=max(rate, *CPM_RATES),  # so that the CPM and its own rates share one footnote
    )


def sensitivity_at(rate: float) -> Metric:
    """Returns the record of the sensitivity at `rate` false positives per case."""
    return SENSITIVITY.at(f"{rate:g}fp", f"at {rate:g} FP per case")


def froc(sample: Sample, protocol: Protocol, rates: Sequence[float]) -> Statistic:
    """Returns the CPM, and the sensitivity at each of the `rates`, which rise and include `CPM_RATES`."""
    curve = sample.froc()
    support = sample.support("lesion")
    highest_rate_reached = len(sample.marks.false_marks()) / support.n_cases
    cpm_rows = [rates.index(rate) for rate in CPM_RATES]

    def describe(metric: Metric, highest_rate_needed: float) -> Measure:
        measure = Measure(sample.target, metric, support, sample.lacks_lesions, (protocol.rule.note,))
        if highest_rate_needed > highest_rate_reached:
            measure = measure.with_note(_curve_extended(highest_rate_needed))
        return measure.as_share()

    def compute(weights: Weights) -> Floats:
        sensitivities = curve.sensitivities(weights, rates)
        cpm = add_rows(sensitivities[cpm_rows]) / len(CPM_RATES)
        return np.vstack([cpm, sensitivities])

    measures = [describe(CPM, CPM_RATES[-1]), *(describe(sensitivity_at(rate), rate) for rate in rates)]
    if len(sample.lesions):
        sensitivities = curve.sensitivities(everyone_once(sample.part.n_drawn), rates)[:, 0]
        by_rate = np.array([_influence_of_lesions(sample, sensitivity) for sensitivity in sensitivities])
        influences = [by_rate[cpm_rows].mean(axis=0), *by_rate]
        measures = [replace(one, influence=influence) for one, influence in zip(measures, influences, strict=True)]
    return Statistic(measures, compute)


def _influence_of_lesions(sample: Sample, sensitivity: float) -> Floats:
    """Returns how many more lesions are found in each group of the jackknife than that `sensitivity` implies."""
    ratings = sample.lesions.ratings(MAIN_RULE)
    n_found = round(sensitivity * len(ratings))
    is_found = ratings >= np.sort(ratings)[-n_found] if n_found else np.zeros(len(ratings), dtype=bool)
    excess = np.bincount(sample.patients(sample.lesions), is_found - is_found.mean(), sample.part.n_drawn)
    return by_jackknife_group(excess.astype(float))


# Average precision.

AP = _share(
    "ap",
    "AP",
    "The average precision is the area under the precision-recall curve for lesions, from 0 to 1. It is computed at "
    "101 recall levels, as in COCO. Without a level in its name, it is the mean over IoU thresholds from 0.5 to 0.95.",
    needs_scores=True,
)
MAP = _share(
    "map",
    "mAP",
    "The mean average precision is the area under the precision-recall curve for lesions, averaged over the classes "
    "that have lesions.",
    needs_scores=True,
)
_COCO_REPORTED_LIMITS = (0.5, 0.75)
_MEAN_OVER_LIMITS = Note("MEAN_OVER_IOU_LIMITS", "Averaged over IoU thresholds from 0.5 to 0.95.")


def ap_under(rule: Rule) -> Metric:
    """Returns the record of the AP under one `rule`. For an IoU its level is the bare limit, as in `ap@0.5`."""
    if rule.kind in ("iou", "mask_iou"):
        return AP.at(f"{rule.limit:g}", f"at IoU {rule.limit:g}")
    return AP.at(rule.tag)


def average_precision(classes: Sequence[Sample], pooled: Sample, protocol: Protocol) -> Statistic:
    """Returns each class's APs, their means over the classes that have lesions, and mAP.

    Args:
        classes: A sample for each class.
        pooled: The sample of all classes together.
        protocol: Under COCO's, AP is also given at IoU 0.5 and 0.75, and as a mean over all its limits.
    """
    reported = _rules_with_an_ap(protocol)
    averaged = protocol.averaged_rules
    has_several_limits = len(averaged) > 1
    has_several_classes = len(classes) > 1
    note_of_mean = _MEAN_OVER_LIMITS if has_several_limits else protocol.rule.note

    measures = []
    for sample in classes:
        support = sample.support("lesion")
        for rule in reported:
            measures.append(Measure(sample.target, ap_under(rule), support, sample.lacks_lesions, (rule.note,)))
        if has_several_limits:
            measures.append(Measure(sample.target, AP, support, sample.lacks_lesions, (note_of_mean,)))
    support, left_out = _support_of_class_mean(classes, pooled)
    if has_several_classes:
        for rule in reported:
            measures.append(Measure(MACRO, ap_under(rule), support, pooled.lacks_lesions, (rule.note, *left_out)))
    measures.append(Measure(ALL, MAP, support, pooled.lacks_lesions, (note_of_mean, *left_out)))

    curves_by_class = [
        {rule: sample.froc(protocol.rules.index(rule)) for rule in dict.fromkeys([*reported, *averaged])}
        for sample in classes
    ]

    def compute(weights: Weights) -> Floats:
        rows_by_class = []  # the AP under each reported rule, and then the mean over the averaged rules
        for curves in curves_by_class:
            by_rule = {rule: curve.average_precision(weights) for rule, curve in curves.items()}
            mean_over_rules = add_rows(np.array([by_rule[rule] for rule in averaged])) / len(averaged)
            rows_by_class.append([*(by_rule[rule] for rule in reported), mean_over_rules])
        table = np.array(rows_by_class)
        means = mean_of_defined(table)
        class_rows = table if has_several_limits else table[:, :-1]
        mean_rows = means if has_several_classes else means[-1:]
        return np.vstack([*class_rows, mean_rows])

    return Statistic(measures, compute)


def _rules_with_an_ap(protocol: Protocol) -> list[Rule]:
    if protocol.name != "coco":
        return [protocol.rule]
    return [rule for rule in protocol.rules if rule == protocol.rule or rule.limit in _COCO_REPORTED_LIMITS]


def _support_of_class_mean(classes: Sequence[Sample], pooled: Sample) -> tuple[Support, tuple[Note, ...]]:
    """Returns what a mean over the classes rests on, and a note if it leaves out classes that have no lesions."""
    support = pooled.support("lesion")
    by_class = {sample.target: sample.support("lesion") for sample in classes if len(sample.lesions)}
    support = support.for_mean_of(list(by_class.values()))
    rare = [target for target, of_class in by_class.items() if of_class.no_interval]
    if rare and len(classes) > 1:
        support = replace(support, no_interval=f"too few patients have a lesion of the class {listing(rare)}")
    absent = [sample.target for sample in classes if not len(sample.lesions)]
    if not absent:
        return support, ()
    note = Note(
        "CLASSES_WITHOUT_LESIONS",
        "The mean leaves out the classes that have no lesions: {classes}.",
        classes=listing(absent, most=20),
    )
    return support, (note,)


# JAFROC.


def _figure_of_merit(name: str, label: str, description: str) -> Metric:
    return replace(_share(name, label, description, needs_scores=True), citation="Chakraborty and Berbaum 2004")


AFROC = _figure_of_merit(
    "afroc",
    "AFROC",
    "The area under the alternative FROC curve is the probability that a lesion scores higher than every false "
    "positive in a case without lesions.",
)
WAFROC = _figure_of_merit(
    "wafroc",
    "wAFROC",
    "The probability that the model scores a true lesion higher than anything it marks in a case without lesions, "
    "from 0 to 1. It is the area under the weighted alternative FROC curve. The weights of the lesions of a case sum "
    "to 1, so each case that has lesions counts equally.",
)
AFROC1 = _figure_of_merit(
    "afroc1",
    "AFROC1",
    "The probability that a lesion scores higher than every false positive in a case, whether or not that case has "
    "lesions.",
)
WAFROC1 = _figure_of_merit(
    "wafroc1",
    "wAFROC1",
    "The probability that a lesion scores higher than every false positive in a case with or without lesions, with "
    "each case that has lesions counting equally.",
)


def jafroc(sample: Sample, protocol: Protocol) -> Statistic:
    """Returns the four figures of merit of `jafroc_areas`."""
    areas = jafroc_areas(sample, protocol)

    def compute(weights: Weights) -> Floats:
        return np.array([area(weights) for _, area in areas])

    return Statistic([measure for measure, _ in areas], compute)


def jafroc_areas(sample: Sample, protocol: Protocol) -> list[tuple[Measure, Wins]]:
    """Returns wAFROC, AFROC, wAFROC1 and AFROC1, each with the function that computes it.

    Each is the weighted share of pairs of a lesion and a case in which the lesion's rating is above the case's highest
    false positive. A tie counts half.
    """
    lesions = sample.lesions
    false_marks = sample.marks.false_marks()
    patients = sample.part.patients
    highest_false_score = highest(false_marks.values, sample.case_positions(false_marks), len(patients))
    case_of_lesion = sample.case_positions(lesions)
    weight_of_case = np.bincount(case_of_lesion, lesions.values, len(patients))

    shares_of_case = lesions.values / weight_of_case[case_of_lesion]
    equal_weights = np.ones(len(lesions))
    normal_cases = weight_of_case == 0
    all_cases = np.ones(len(patients), dtype=bool)
    if_undefined = "every case has a lesion, and cases without one are needed" if len(lesions) else sample.lacks_lesions

    areas = []
    for metric, unit, lesion_weights, compared in (
        (WAFROC, "case", shares_of_case, normal_cases),
        (AFROC, "lesion", equal_weights, normal_cases),
        (WAFROC1, "case", shares_of_case, all_cases),
        (AFROC1, "lesion", equal_weights, all_cases),
    ):
        support = sample.support(unit, negatives=patients[compared])
        area = Wins(
            ratings=lesions.ratings(),
            patients=sample.patients(lesions),
            shares=lesion_weights,
            rivals=highest_false_score[compared],
            rival_patients=patients[compared],
        )
        areas.append((Measure(sample.target, metric, support, if_undefined, (protocol.rule.note,)), area))
    return areas


# The operating point, by lesion.

LOCALIZATION_ACCURACY = Metric(
    name="localization_accuracy",
    label="Lesion sensitivity",
    description="The proportion of lesions that the model marks in the right place at its operating point. The "
    "ChestX-ray8 paper calls this the localisation accuracy.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    warns_of_collapse=True,
)
AFP = Metric(
    name="afp",
    label="False positives per case",
    description="The average number of false positives per case at the operating point. The ChestX-ray8 paper calls "
    "this AFP.",
    better="lower",
    lowest=0,
)
AFP_PER_BOX = Metric(
    name="afp_per_box",
    label="False positives per reference box",
    description="The number of false positives divided by the number of reference boxes of all classes, as in the "
    "table of the ChestX-ray8 paper.",
    better="lower",
    lowest=0,
)


def _count(name: str, label: str, description: str) -> Metric:
    return Metric(
        name=name,
        label=label,
        description=description,
        better="lower",
        lowest=0,
        interval_scale="other",
        rounding="whole",
    )


MISSED = _count("missed", "Missed lesions", "The number of lesions that are not detected at the operating point.")
FALSE_MARKS = _count("false_marks", "False positives", "The number of false positives at the operating point.")


class _RatiosOfCounts:
    """Gathers measures that each divide one count by another, so that one pass over the weights gives them all."""

    def __init__(self) -> None:
        self._patients_by_count: list[Ints] = []
        self._measures: list[Measure] = []
        self._numerators: list[int] = []
        self._denominators: list[int] = []

    def count(self, patients: Ints) -> int:
        """Registers a count of things, given the patient of each, and returns the handle that `add` takes."""
        self._patients_by_count.append(patients)
        return len(self._patients_by_count) - 1

    def add(self, measure: Measure, numerator: int, denominator: int) -> None:
        self._measures.append(measure)
        self._numerators.append(numerator)
        self._denominators.append(denominator)

    def statistic(self, n_patients: int) -> Statistic:
        sizes = [len(patients) for patients in self._patients_by_count]
        handles = np.repeat(np.arange(len(sizes)), sizes)
        patients = np.concatenate(self._patients_by_count)
        totals = Totals(handles, patients, 1.0, n_sums=len(sizes), n_patients=n_patients)

        def compute(weights: Weights) -> Floats:
            weighted_counts = totals(weights)
            return ratio(weighted_counts[self._numerators], weighted_counts[self._denominators])

        return Statistic(self._measures, compute)


def operating_point(
    sample: Sample, pooled: Sample, protocol: Protocol, threshold: float, threshold_notes: Sequence[Note]
) -> tuple[Statistic, Statistic]:
    """Returns the localization accuracy and AFP, and then the counts of missed lesions and false positives.

    Args:
        sample: The class's lesions and marks.
        pooled: Those of all classes, whose lesions are the denominator of `AFP_PER_BOX`.
        protocol: Each metric is given under each of its `operating_point_rules`.
        threshold: The lowest score of a mark that counts.
        threshold_notes: What each estimate says of the threshold.
    """
    target = sample.target
    if_undefined = sample.lacks_lesions
    by_lesion = sample.support("lesion")
    by_case = sample.support("case", needs_lesions=False)
    lesion_patients = sample.patients(sample.lesions)

    ratios = _RatiosOfCounts()
    lesions = ratios.count(lesion_patients)
    cases = ratios.count(sample.part.patients)
    lesions_of_any_class = ratios.count(pooled.patients(pooled.lesions))
    count_measures = []
    count_values = []
    for rule in protocol.operating_point_rules:
        position = protocol.rules.index(rule)
        notes = (rule.note, *threshold_notes)
        is_found = sample.lesions.ratings(position) >= threshold
        false_marks = sample.marks.false_marks(position)
        false_marks = false_marks.only(false_marks.values >= threshold)
        found = ratios.count(lesion_patients[is_found])
        false_positives = ratios.count(sample.patients(false_marks))

        share = Share.of(is_found, lesion_patients)
        accuracy = Measure(target, LOCALIZATION_ACCURACY.at(rule.tag), by_lesion, if_undefined, notes, share=share)
        ratios.add(accuracy, found, lesions)
        ratios.add(Measure(target, AFP.at(rule.tag), by_case, if_undefined, notes), false_positives, cases)
        if protocol.name == "chestxray8":
            per_box = Measure(target, AFP_PER_BOX.at(rule.tag), pooled.support("lesion"), if_undefined, notes)
            ratios.add(per_box, false_positives, lesions_of_any_class)

        for metric, value in ((MISSED, int((~is_found).sum())), (FALSE_MARKS, len(false_marks))):
            count_measures.append(Measure(target, metric.at(rule.tag), by_lesion, notes=notes))
            count_values.append(value)
    return ratios.statistic(sample.part.n_drawn), counts(count_measures, count_values)


# Whole cases, or whole patients.


class WholeUnitMetrics(NamedTuple):
    sensitivity: Metric
    specificity: Metric
    auroc: Metric


def _whole_unit_metrics(unit: str) -> WholeUnitMetrics:
    title = f"Per-{unit}"
    sensitivity = _share(
        f"{unit}_sensitivity",
        f"{title} sensitivity",
        f"The proportion of {unit}s with lesions in which at least one lesion is detected.",
        is_counted=True,
    )
    specificity = _share(
        f"{unit}_specificity",
        f"{title} specificity",
        f"The proportion of {unit}s without lesions that have no false positive.",
        is_counted=True,
    )
    auroc = _share(
        f"{unit}_auroc",
        f"{title} AUROC",
        f"The area under the ROC curve for telling {unit}s with lesions from those without, when each {unit} is given "
        "the score of its highest-scoring mark.",
        needs_scores=True,
    )
    return WholeUnitMetrics(
        sensitivity=replace(sensitivity, warns_of_collapse=True),
        specificity=replace(specificity, warns_of_collapse=True, rests_on="negatives"),
        auroc=replace(auroc, failure_value=0.5),
    )


WHOLE_UNIT_METRICS = {"case": _whole_unit_metrics("case"), "patient": _whole_unit_metrics("patient")}
# The catalogue lists the records that have a name in this module.
CASE_SENSITIVITY, CASE_SPECIFICITY, CASE_AUROC = WHOLE_UNIT_METRICS["case"]
PATIENT_SENSITIVITY, PATIENT_SPECIFICITY, PATIENT_AUROC = WHOLE_UNIT_METRICS["patient"]


def whole_units(sample: Sample, protocol: Protocol, unit: str, threshold: float, *, has_scores: bool) -> Statistic:
    """Returns the sensitivity, specificity and AUROC of whole cases or whole patients.

    Args:
        sample: The class's lesions and marks.
        protocol: The protocol that they were matched under.
        unit: `case` or `patient`.
        threshold: The lowest score of a mark that counts for the sensitivity and the specificity.
        has_scores: Whether the model gave scores. Without them there is no AUROC.
    """
    if unit == "patient":
        patients, unit_of_case = np.unique(sample.part.patients, return_inverse=True)
    else:
        patients = sample.part.patients
        unit_of_case = np.arange(len(patients))
    n_units = len(patients)
    false_marks = sample.marks.false_marks()
    unit_of_lesion = unit_of_case[sample.case_positions(sample.lesions)]
    highest_rating = highest(sample.lesions.ratings(), unit_of_lesion, n_units)
    highest_false_score = highest(false_marks.values, unit_of_case[sample.case_positions(false_marks)], n_units)

    is_positive = np.isin(np.arange(n_units), unit_of_lesion)
    is_negative = ~is_positive
    is_found = highest_rating >= threshold
    is_clear = is_negative & (highest_false_score < threshold)
    positives = patients[is_positive]
    negatives = patients[is_negative]
    if_undefined = (
        f"every {unit} has a lesion, and {unit}s without one are needed" if is_positive.any() else sample.lacks_lesions
    )

    def describe(metric: Metric, support: Support, share: Share | None = None) -> Measure:
        return Measure(sample.target, metric, support, if_undefined, (protocol.rule.note,), share=share).as_share()

    records = WHOLE_UNIT_METRICS[unit]
    of_negatives = sample.support(unit, needs_lesions=False, negatives=negatives)
    measures = [
        describe(records.sensitivity, sample.support(unit), Share.of(is_found[is_positive], positives)),
        describe(records.specificity, of_negatives, Share.of(is_clear[is_negative], negatives)),
    ]
    if has_scores:
        measures.append(describe(records.auroc, sample.support(unit, negatives=negatives)))

    columns = np.column_stack([is_found, is_clear, is_positive, is_negative]).astype(float)
    totals = Totals.of_columns(columns, patients, sample.part.n_drawn)
    rating_marks = sample.marks.rating_a_case(protocol)
    scores = highest(rating_marks.values, unit_of_case[sample.case_positions(rating_marks)], n_units)
    auroc = Wins(scores[is_positive], positives, np.ones(len(positives)), scores[is_negative], negatives)

    def compute(weights: Weights) -> Floats:
        n_found, n_clear, n_positive, n_negative = totals(weights)
        rows = [ratio(n_found, n_positive), ratio(n_clear, n_negative)]
        if has_scores:
            rows.append(auroc(weights))
        return np.vstack(rows)

    return Statistic(measures, compute)


# PI-CAI.

PICAI_AP = replace(
    _share(
        "picai_ap",
        "Lesion-level AP",
        "The average precision for lesions as picai_eval computes it, from 0 to 1: the mean, over all lesions, of the "
        "precision at the score with which each was detected. A missed lesion counts as 0, and nothing is "
        "interpolated.",
        needs_scores=True,
    ),
    citation="Saha et al. 2024",
)
PICAI_SCORE = replace(
    _share(
        "picai_score",
        "PI-CAI score",
        "The mean of the per-case AUROC and the lesion-level average precision, from 0 to 1. The PI-CAI challenge "
        "ranks models by it.",
        needs_scores=True,
    ),
    citation="Saha et al. 2024",
)


def picai(sample: Sample, protocol: Protocol) -> Statistic:
    """Returns PI-CAI's ranking score and its AP. Both parts of the score come from the same resample."""
    lesion_patients = sample.patients(sample.lesions)
    ratings = sample.lesions.ratings()
    is_detected = np.isfinite(ratings)
    detected_patients = lesion_patients[is_detected]
    false_marks = sample.marks.false_marks()
    # A ranking without negatives has no AP. One for each lesion, below every mark, changes no precision.
    scores = np.concatenate([ratings[is_detected], false_marks.values, np.full(len(ratings), -np.inf)])
    patients = np.concatenate([detected_patients, sample.patients(false_marks), lesion_patients])
    ranking = Ranking(scores, np.arange(len(scores)) < len(detected_patients), patients)

    of_cases = whole_units(sample, protocol, "case", -np.inf, has_scores=True)
    auroc = of_cases.only(lambda measure: measure.definition == CASE_AUROC)

    def compute(weights: Weights) -> Floats:
        _, ap_of_detected = ranking.areas(weights)
        recall = ratio(weights[detected_patients].sum(axis=0), weights[lesion_patients].sum(axis=0))
        ap = np.nan_to_num(ap_of_detected) * recall
        return np.vstack([(auroc.compute(weights)[0] + ap) / 2, ap])

    score = replace(auroc.measures[0], definition=PICAI_SCORE)
    ap = Measure(sample.target, PICAI_AP, sample.support("lesion"), sample.lacks_lesions, (protocol.rule.note,))
    return Statistic([score, ap.as_share()], compute)
