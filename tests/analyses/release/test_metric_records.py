"""A release decision follows a metric's record, and so is right for a metric that it has never heard of."""

from dataclasses import replace

import numpy as np
import pytest

from medassay.analyses.release.comparison import compare
from medassay.analyses.release.criteria import Criterion, read_criteria
from medassay.analyses.release.options import Release
from medassay.analyses.release.resolution import cost_of_a_failure
from medassay.cohort.cohort import Cohort
from medassay.config.catalogue import metrics_by_package
from medassay.errors import InputError
from medassay.evaluation.averages import Rows
from medassay.evaluation.pairing import Side
from medassay.evaluation.slices import estimate_everywhere
from medassay.evaluation.task import Evaluation, Measured, Scored, Task
from medassay.settings import Assessment, Bootstrap, Model
from medassay.stats.estimates import Measure
from medassay.stats.metric import Metric

N_PATIENTS = 60
SETTINGS = Assessment("s", "novel")
NOVEL = Metric(name="novel", label="Novel", better="higher")


class SmallCohort:
    """One case for each patient, all in the test split."""

    def __init__(self):
        self.evaluate_on, self.factors = ["test"], {}
        self.splits = {"test": list(range(N_PATIENTS))}
        self.patients = [f"p{number}" for number in range(N_PATIENTS)]
        self.patient_level, self.folds = True, None

    is_divided, is_fold_subgroup, only_fold_of = Cohort.is_divided, Cohort.is_fold_subgroup, Cohort.only_fold_of

    def name_of(self, target):
        return target


class MeanOfValues(Task):
    """Each of its metrics is the mean of one column of values."""

    read_reference = score_cases = case_columns = case_rows = headline = None

    def __init__(self, *definitions):
        self.definitions = definitions

    def measure(self, run):
        def statistics(part):
            rows = Rows(part, part.scored.cases, part.scored.values)
            support = rows.support(np.ones(N_PATIENTS, bool))
            return [rows.statistic([Measure("all", metric, support) for metric in self.definitions], medians=False)]

        return Measured(estimate_everywhere(run, statistics))

    def side(self, name, *columns):
        scored = {"test": Scored(np.arange(N_PATIENTS), np.column_stack(columns))}
        run = Evaluation(SETTINGS, Model(name, ""), Bootstrap(200), SmallCohort(), scored, replicates={})
        return Side.of(run, self.measure(run).estimates, run.replicates)


def criteria_for(side, margin):
    release = Release(baseline="old", margin=margin)
    return read_criteria(release, ("all", "novel"), side.run.cohort, SETTINGS, list(side.estimates.values()))


def noise(seed):
    return np.random.default_rng(seed).normal(size=N_PATIENTS)


@pytest.mark.parametrize(
    ("better", "shift", "verdict"),
    [
        ("higher", 20, "replace"),
        ("higher", -20, "keep"),
        ("higher", -5, "inconclusive"),
        ("lower", -20, "replace"),
        ("lower", 20, "keep"),
        ("lower", 5, "inconclusive"),
    ],
)
def test_an_unbounded_metric_is_judged_in_its_own_direction(better, shift, verdict):
    task = MeanOfValues(replace(NOVEL, better=better))
    values, gaps = 100 + 10 * noise(0), noise(1) - noise(1).mean() + shift
    old, new = task.side("old", values), task.side("new", values + gaps)
    entry = compare(task, old, new, criteria_for(old, margin=5), allow_for_rare_failures=True).to_json()
    (row,) = entry["criteria"]
    assert (entry["verdict"], row["better"]) == (verdict, better)
    results = (values + gaps) * (1 if better == "higher" else -1)
    assert row["unseen_loss"] == pytest.approx(3 * (np.sort(results)[1:].mean() - results.mean()))
    assert ("has no worst value" in entry["reason"]) == (verdict == "replace")
    reach = 2.001 * gaps.std(ddof=1) / np.sqrt(N_PATIENTS)  # Student's paired interval
    assert [row["ci_low"], row["ci_high"]] == pytest.approx([shift - reach, shift + reach], abs=0.2 * reach)


@pytest.mark.parametrize(
    ("better", "lowest", "highest", "estimate", "cost"),
    [
        ("higher", 0, 1, 0.9, 0.9),
        ("lower", 0, 1, 0.1, 0.9),
        ("higher", -1, 1, 0.9, 0.9),
        ("higher", 0, 100, 90, 90),
        ("higher", 1, 5, 4, 3),
        ("lower", 0, 180, 10, 170),
        ("higher", None, 0, -3, 0),
        ("higher", 0, None, 30, 0),
        ("lower", 0, None, 3, 0),
    ],
)
def test_a_failure_costs_the_way_to_the_worst_value(better, lowest, highest, estimate, cost):
    definition = replace(NOVEL, better=better, lowest=lowest, highest=highest)
    assert cost_of_a_failure(definition, estimate) == pytest.approx(cost)
    assert cost_of_a_failure(definition.median(), estimate) == 0


@pytest.mark.parametrize(
    ("definition", "code"),
    [(replace(NOVEL, lowest=1, highest=5), "OUT_OF_RANGE"), (replace(NOVEL, better=None), "INVALID_SETTING")],
)
def test_a_criterion_that_could_decide_nothing_is_refused(definition, code):
    with pytest.raises(InputError) as refusal:
        criteria_for(MeanOfValues(definition).side("old", 3 + noise(0) / 10), margin=4)
    assert [problem.code for problem in refusal.value.problems] == [code]


@pytest.mark.parametrize(("better", "moves"), [("higher", "falls"), ("lower", "rises")])
def test_the_record_says_what_is_compared_and_what_warns_of_a_collapse(better, moves):
    watched = Metric(name="watched", label="Watched", better=better, lowest=0, highest=1, warns_of_collapse=True)
    task = MeanOfValues(NOVEL, watched, Metric(name="age", label="Age", better=None, is_compared=False))
    worse = 0.5 - 0.3 * watched.direction
    old = task.side("old", noise(0), 0.5 + noise(1) / 50, noise(2))
    new = task.side("new", noise(0) + noise(3) / 10, worse + noise(4) / 50, noise(2))
    comparison = compare(task, old, new, [Criterion("test", "all", "all", NOVEL, 1)], allow_for_rare_failures=True)
    assert [row.metric for row in comparison.rows] == ["novel", "watched"]
    assert [(note.code, note.fields["moves"]) for note in comparison.remarks[:1]] == [
        ("COLLAPSE_AT_OPERATING_POINT", moves)
    ]


# What the release analysis must be told of these metrics, where the record's default would be wrong.
EXPECTED_FIELDS = [
    ("is_compared", False, "prevalence threshold auroc_variance shortcut_label_auroc shortcut_score_auroc"),
    ("is_compared", False, "ood_threshold selective_threshold conformal_quantile reference_snr reference_cnr"),
    ("is_compared", False, "centre_pointing_game centre_saliency_dice centre_saliency_iou"),
    ("rests_on", "everyone", "accuracy brier ece medmnist_acc false_structure_rate"),
    ("rests_on", "positives", "sensitivity pointing_game"),
    ("rests_on", "negatives", "specificity case_specificity patient_specificity"),
    ("warns_of_collapse", True, "sensitivity case_sensitivity patient_sensitivity localization_accuracy dice"),
    ("warns_of_collapse", True, "specificity case_specificity patient_specificity"),
]


@pytest.mark.parametrize(("field", "expected", "names"), EXPECTED_FIELDS)
def test_the_products_own_records_say_what_a_release_needs(field, expected, names):
    records = [metric for metrics in metrics_by_package().values() for metric in metrics]
    assert [
        metric.name for metric in records if metric.name in names.split() and getattr(metric, field) != expected
    ] == []
