"""The Obuchowski-Rockette analysis against published results, and its jackknife against refitting."""

import csv
import json
import math
from collections import defaultdict

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from medassay.stats.multireader import RANDOM, Components, changes, difference, panel_mean, reader_interval
from medassay.stats.multireader_figures import auroc, sensitivity, specificity
from medassay.stats.multireader_power import Pilot


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def published(folder):
    return {entry["name"]: entry["value"] for entry in json.loads((folder / "expected.json").read_text())["values"]}


def figures_by_arm(rows, cases, figure=auroc, column="rating", kind=float):
    labels = {row["case_id"]: row["label"] == "1" for row in cases}
    index = {case: position for position, case in enumerate(labels)}
    readings = defaultdict(list)
    for row in rows:
        readings[row.get("modality", ""), row.get("reader", "")].append(row)
    arms = defaultdict(list)
    for (arm, _), own in sorted(readings.items()):
        scores = np.array([float(row[column]) for row in own]).astype(kind)
        is_positive = np.array([labels[row["case_id"]] for row in own])
        arms[arm].append(figure(scores, is_positive, np.array([index[row["case_id"]] for row in own]), len(index)))
    return arms


def test_van_dyke_gives_the_published_analysis(reference):
    folder = reference / "vandyke"
    known = published(folder)
    arms = figures_by_arm(rows_of(folder / "ratings.csv"), rows_of(folder / "cases.csv"))
    both, cases, readers = (difference(arms["2"], arms["1"], 0.95, random) for random in RANDOM)

    found = [both.estimate, both.standard_error, *both.interval]
    assert found == pytest.approx(known["random_both.diff[est,se,lo,hi]"], abs=1e-5)
    assert both.df == pytest.approx(known["random_both[F,ddf]"][1], abs=0.005)
    assert both.p_value == pytest.approx(known["random_both.p"], abs=5e-5)
    assert [cases.standard_error, cases.p_value] == pytest.approx(known["fixed_readers.diff[se,p]"], abs=5e-5)
    assert [readers.standard_error, readers.p_value] == pytest.approx(known["fixed_cases.diff[se,p]"], abs=5e-5)
    cov1, cov2, cov3, variance, mean_square = known["components[cov1,cov2,cov3,var_error,ms_tr]"]
    parts = Components.of(changes(arms["1"], arms["2"]))
    expected = [2 * mean_square, 2 * (variance - cov1), 2 * (cov2 - cov3)]
    assert [parts.between_readers, parts.own, parts.shared] == pytest.approx(expected, abs=4e-8)
    for arm, figures in arms.items():
        mean = panel_mean(figures, 0.95)
        expected = known[f"random_both.modality{arm}[auc,se,lo,hi]"]
        assert [mean.estimate, mean.standard_error, *mean.interval] == pytest.approx(expected, abs=1e-6)


def test_a_model_against_the_panel_gives_the_published_analysis(reference):
    folder = reference / "cad-vs-readers"
    known, cases = published(folder), rows_of(folder / "cases.csv")
    panel = figures_by_arm(rows_of(folder / "ratings.csv"), cases)[""]
    model = figures_by_arm(rows_of(folder / "cad.csv"), cases)[""] * len(panel)

    both, readers = difference(model, panel, 0.95), difference(model, panel, 0.95, "readers")
    assert [both.estimate, *both.interval] == pytest.approx(known["random_both.diff[est,lo,hi]"], abs=1e-7)
    assert [both.df, both.p_value] == pytest.approx(known["random_both[t,df,p]"][1:], abs=1e-5)
    assert [*readers.interval, readers.p_value] == pytest.approx(known["fixed_cases[lo,hi,p]"], abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_the_jackknife_equals_refitting_without_each_patient(seed):
    rng = np.random.default_rng(seed)
    patients = rng.integers(2, 14, size=50)  # patients 0, 1 and 14 were not read
    is_positive, scores = rng.random(50) < 0.4, rng.integers(5, size=50).astype(float)
    calls = scores > 1
    obvious = [
        (auroc, scores, lambda kept: roc_auc_score(is_positive[kept], scores[kept])),
        (sensitivity, calls, lambda kept: calls[kept & is_positive].mean()),
        (specificity, calls, lambda kept: 1 - calls[kept & ~is_positive].mean()),
    ]
    read = np.unique(patients)
    for function, ratings, refit in obvious:
        figure = function(ratings, is_positive, patients, 15)
        left_out = np.array([refit(patients != patient) for patient in read])
        expected = np.zeros(15)
        expected[read] = (left_out - left_out.mean()) * math.sqrt(1 - 1 / len(read))
        assert figure.value == pytest.approx(refit(patients >= 0))
        assert figure.deviations == pytest.approx(expected, abs=1e-12)


def small_panel(n_readers, separation=1.0, seed=0):
    rng = np.random.default_rng(seed)
    is_positive = np.arange(20) < 10
    ratings = rng.normal(size=(n_readers, 20)) + separation * is_positive
    return [auroc(scores, is_positive, np.arange(20), 20) for scores in ratings]


def test_one_reader_supports_only_the_analysis_of_cases():
    both, cases, readers = (panel_mean(small_panel(1), 0.95, random) for random in RANDOM)
    assert cases.interval
    for result in (both, readers):
        assert (result.interval, result.p_value, result.df) == (None, None, None)
        assert "one reader" in result.reason


def test_readers_without_spread_get_no_interval():
    result = panel_mean(small_panel(1) * 3, 0.95)
    assert result.interval is None
    assert "same value" in result.reason


def test_perfect_readers_and_identical_arms_claim_no_certainty():
    perfect, usual = small_panel(3, separation=50), small_panel(3)
    results = [reader_interval(perfect[0], 0.95)]
    for random in RANDOM:
        results += [panel_mean(perfect, 0.95, random), difference(usual, usual, 0.95, random)]
    assert all(result.interval is None and result.p_value is None and result.reason for result in results)


def test_a_perfect_sensitivity_keeps_its_exact_interval():
    everyone = np.ones(10, dtype=bool)
    interval = reader_interval(sensitivity(everyone, everyone, np.arange(10), 10), 0.95).interval
    assert interval == pytest.approx((0.025**0.1, 1))


def test_one_patient_with_all_the_positives_gives_a_value_and_no_interval():
    patients, ratings = np.array([0, 0, 1, 2, 3]), np.array([[3.0, 1, 2, 0, 0], [1.0, 1, 2, 0, 3]])
    figures = [auroc(scores, patients == 0, patients, 4) for scores in ratings]
    for result in (panel_mean(figures, 0.95), reader_interval(figures[0], 0.95)):
        assert result.estimate is not None
        assert (result.interval, result.reason) == (None, "one patient has all the positive cases that were read")


def test_a_reader_without_positives_leaves_the_mean_undefined():
    empty = auroc(np.arange(5.0), np.zeros(5, dtype=bool), np.arange(5), 20)
    result = panel_mean([*small_panel(2), empty], 0.95)
    assert (result.estimate, result.reason) == (None, "for at least one reader, no positive case was read")


@pytest.mark.parametrize("seed", range(10))
def test_intervals_stay_within_the_range(seed):
    first, second = small_panel(2, 2.0, seed), small_panel(2, -2.0, seed + 50)
    for result in (panel_mean(first, 0.95), panel_mean(second, 0.95), reader_interval(first[0], 0.95)):
        assert result.reason or 0 <= result.interval[0] <= result.estimate <= result.interval[1] <= 1
    low, high = difference(first, second, 0.95).interval
    assert -1 <= low < high <= 1


def test_the_split_plot_study_viper_agrees_with_imrmc(reference):
    known, rows = published(reference / "viper"), rows_of(reference / "viper" / "ratings.csv")
    areas = figures_by_arm(rows, rows)
    by_metric = {
        "auc": areas,
        "sensitivity": figures_by_arm(rows, rows, sensitivity, "recall", bool),
        "specificity": figures_by_arm(rows, rows, specificity, "recall", bool),
    }
    for name, arms in by_metric.items():
        means = [panel_mean(figures, 0.95).estimate for figures in arms.values()]
        assert means == pytest.approx(known[f"reader_plain_mean_{name}[FFDM,SFM]"], abs=1e-6)
    # iMRMC uses U-statistics, and weighs the readers by the cases that they read.
    *of_arms, of_difference = np.sqrt(known["auc_variance[FFDM,SFM,diff]"])
    assert difference(areas["SFM"], areas["FFDM"], 0.95).standard_error == pytest.approx(of_difference, rel=0.01)
    assert [panel_mean(arm, 0.95).standard_error for arm in areas.values()] == pytest.approx(of_arms, rel=0.08)


def test_the_power_from_van_dyke_as_a_pilot_is_that_of_rjafroc(reference):
    """The two values are those of RJafroc's own tests of SsPowerGivenJK."""
    folder = reference / "vandyke"
    arms = figures_by_arm(rows_of(folder / "ratings.csv"), rows_of(folder / "cases.csv"))
    pilot = Pilot(Components.of(changes(arms["1"], arms["2"])), 114)
    assert pilot.power(0.043800322, 10, 165, 0.95) == pytest.approx(0.80541995, abs=1e-7)
    assert pilot.power(0.043800322, 6, 111, 0.95) == pytest.approx(0.5526116, abs=1e-7)


def test_the_patients_needed_are_those_of_hillis_obuchowski_and_berbaum():
    """Their components for Van Dyke's study, and their 266 cases for five readers, as RJafroc's scripts quote them."""
    variance, cov1, cov2, cov3, mean_square = 0.001393652, 0.000351859, 0.000346505, 0.000221453, 0.000622731
    pilot = Pilot(Components(5, 2 * mean_square, 2 * (variance - cov1), 2 * (cov2 - cov3)), 114)
    assert pilot.reader_variance == 0
    assert pilot.patients_needed(0.05, 5, 0.8, 0.95) == 266
    assert pilot.patients_needed(0.001, 5, 0.8, 0.95) is None
