"""Paired differences and verdicts, against pROC, plain loops and a simulation."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

import marks
import scans
from medassay.analyses.release.criteria import Criterion
from medassay.analyses.release.differences import Difference, with_interval
from medassay.analyses.release.evidence import Evidence
from medassay.analyses.release.verdict import judge
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.settings import Bootstrap
from medassay.stats import bootstrap, delong
from medassay.stats.intervals import Spread
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from medassay.stats.wins import Wins
from plain_intervals import plain_interval
from scans import shown, square
from studies import binary_tables, external_tables, read_result

SHARE = Metric(name="share", label="Share", better="higher", lowest=0, highest=1)
FIGURE = ("test", "all", "1", SHARE)
BOTH = {"old": {"predictions": "old.csv"}, "m": {"predictions": "m.csv"}}


def write(study, noise=0.0, patients=200, **settings):
    """The candidate `m` is the baseline with that much noise on its logits."""
    cases, old = binary_tables(patients)
    shifts = np.random.default_rng(1).normal(0, noise, len(old))
    study.save("old.csv", old)
    release = {"baseline": "old", "metric": "auroc", "margin": 0.03, **settings.pop("release", {})}
    new = old.assign(score=special.expit(special.logit(old.score) + shifts))
    return study.write(cases, new, **{"models": BOTH, "release": release, "resamples": 200, **settings})


def outcome(study, model="m"):
    assert study.assess() == []
    return read_result(study.results / "s" / "release.json")["candidates"][model]


def comparison(study):
    outcome(study)
    table = pd.read_csv(study.results / "s" / "comparison.csv", dtype={"target": str})
    return table.set_index(["method", "subgroup", "target", "metric"]).sort_index()


@pytest.mark.parametrize("pair", ["wfns_vs_s100b", "wfns_vs_ndka", "ndka_vs_s100b"])
def test_asah_gives_procs_variances_and_paired_tests(reference, study, pair):
    expected, table = (
        json.loads((reference / "asah" / "expected.json").read_text())["published"],
        pd.read_csv(reference / "asah" / "aSAH.csv"),
    )
    table, names = (
        table.assign(case_id=table.index, patient_id=table.index),
        dict(zip(("m", "old"), pair.split("_vs_"), strict=True)),
    )
    models = {
        model: {
            "predictions": study.save(f"{model}.csv", table[["case_id"]].assign(score=table[name])),
            "scores": "score",
        }
        for model, name in names.items()
    }
    study.write(
        table, models=models, positive="Poor", split_source="external", release={"baseline": "old", "margin": 0.05}
    )
    row, paired = comparison(study).loc["delong", "all", "Poor", "auroc"], expected["paired"][pair]
    assert [row.p_value, row.ci_low, row.ci_high] == pytest.approx([paired["p"], *paired["diff_ci95"]], abs=1e-12)
    for model, name in names.items():
        assert study.metrics(model=model).estimate["test", "all", "Poor", "auroc_variance"] == pytest.approx(
            expected["var"][name], abs=1e-14
        )


@pytest.mark.slow
def test_on_nih_zech_may_replace_haooyuee(reference, study):
    content = yaml.safe_load((reference / "nih" / "config.yaml").read_text())
    settings = content["assessments"]["nih"] | {"release": {"baseline": "haooyuee", "metric": "auroc", "margin": 0.02}}
    study.config.write_text(yaml.safe_dump({"assessments": {"s": settings}}))
    for path in (reference / "nih").glob("*.gz"):
        (study.folder / path.name).symlink_to(path)
    found = outcome(study, "zech")
    (row,) = found["criteria"]
    assert (found["verdict"], row["target"]) == ("replace", "macro")
    assert [row["difference"], row["ci_low"], row["ci_high"]] == pytest.approx([0.010, 0.007, 0.014], abs=8e-4)


def test_the_bootstrap_difference_is_a_scikit_learn_loop_over_the_same_patients(study):
    rows = comparison(write(study, 0.5, subgroups=["site"]))
    old, new = (pd.read_csv(study.model_file("per_case.csv", model=name)) for name in ("old", "m"))
    patients, n_patients = bootstrap.index_patients(list(old.patient_id))
    drawn = np.c_[next(bootstrap.draw_weights(n_patients, Bootstrap(200))), 1 - np.eye(n_patients)][patients].T
    gaps = [
        np.diff([roc_auc_score(cases.label, cases.score, sample_weight=weights) for cases in (old, new)])
        for weights in drawn
    ]
    row = rows.loc["bootstrap", "all", "1", "auroc"]
    assert (row.ci_low, row.ci_high) == pytest.approx(
        plain_interval(row.difference, gaps[:200], gaps[200:], "difference")
    )

    # Both recalibrations as one model, whose last coefficient is the difference of the slopes.
    both, is_new = pd.concat([old, new]), np.repeat([0, 1], len(old))
    logits = special.logit(both.score.to_numpy())
    design = np.c_[np.ones(len(both)), is_new, logits, logits * is_new]
    fit = sm.GLM(both.label.to_numpy(), design, sm.families.Binomial()).fit(
        cov_type="cluster", cov_kwds={"groups": np.tile(patients, 2)}
    )
    slope = rows.loc["bootstrap", "all", "1", "calibration_slope"]
    assert slope.difference == pytest.approx(fit.params[-1], abs=1e-6)
    assert [slope.ci_low, slope.ci_high] == pytest.approx(fit.conf_int()[-1], abs=0.5 * fit.bse[-1])
    sites, cases = rows.loc["delong"].drop("all"), binary_tables(200)[0]
    plain = []
    for subgroup, _, _ in sites.index:
        at_site = (cases.set_index("case_id").site[old.case_id] == subgroup.removeprefix("site=")).to_numpy()
        labels = old.label.to_numpy()[at_site] == 1
        gaps = np.subtract(*(delong.placements(own.score.to_numpy()[at_site], labels) for own in (new, old)))
        paired = gaps, labels, patients[at_site]
        statistic = gaps[labels].mean() / delong.variance(*paired) ** 0.5
        plain.append(2 * stats.t.sf(abs(statistic), delong.degrees_of_freedom(*paired)))
    assert sites.p_value.tolist() == pytest.approx(multipletests(plain, method="holm")[1])
    assert {"auprc", "sensitivity", "ppv", "brier"} < set(
        rows.loc["bootstrap", "site=north"].index.get_level_values("metric")
    )


def test_clustered_delong_is_unmoved_by_repeating_every_case():
    rng = np.random.default_rng(0)
    scores, labels, patients = rng.integers(9, size=60).astype(float), rng.random(60) < 0.4, np.arange(60)
    once, often = (
        delong.variance(delong.placements(scores.repeat(n), labels.repeat(n)), labels.repeat(n), patients.repeat(n))
        for n in (1, 7)
    )
    assert often == pytest.approx(once)


@given(st.integers(0, 10**6))
def test_the_jackknife_is_leaving_each_patient_out(seed):
    rng = np.random.default_rng(seed)
    ratings, rivals = (np.where(rng.random(n) < 0.3, -np.inf, rng.integers(5, size=n)) for n in rng.integers(1, 15, 2))
    wins = Wins(
        ratings,
        rng.integers(6, size=len(ratings)),
        rng.random(len(ratings)) + 0.1,
        rivals,
        rng.integers(6, size=len(rivals)),
    )
    assert wins.without_each(6) == pytest.approx(wins(1 - np.eye(6, dtype=np.uint8)), nan_ok=True)


@pytest.mark.parametrize("trials", [200, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_candidate_that_is_worse_by_the_margin_is_rarely_let_through(trials):
    rng, margin, n_patients, replaced = np.random.default_rng(0), 0.03, 250, 0
    shifts = np.sqrt(2) * stats.norm.ppf([0.85, 0.85 - margin])
    criterion, drawn = (
        Criterion(*FIGURE, margin),
        np.c_[
            next(bootstrap.draw_weights(n_patients, Bootstrap(500), block=500)), 1 - np.eye(n_patients, dtype=np.uint8)
        ],
    )
    for _ in range(trials):
        patients = np.repeat(np.arange(n_patients), rng.geometric(0.35, n_patients))
        labels = (rng.random(n_patients) < 0.35)[patients]
        shared, *noises = 0.7**0.5 * rng.normal(size=(3, n_patients))[:, patients] + 0.3**0.5 * rng.normal(
            size=(3, len(patients))
        )
        rankings = [
            Ranking(shift * labels + 0.8 * shared + 0.6 * noise, labels, patients)
            for shift, noise in zip(shifts, noises, strict=True)
        ]
        points, gaps = (
            np.diff([one.areas(weights)[0] for one in rankings], axis=0)[0]
            for weights in (bootstrap.everyone_once(n_patients), drawn)
        )
        spread = Spread(float(points[0]), gaps, 500)
        row = with_interval(Difference("old", "new", *FIGURE, spread.point), spread, 0.95)
        replaced += judge([Evidence(criterion, row, spread, n_patients)], 0.95)[0].verdict == "replace"
    print(f"replace in {replaced} of {trials}")
    assert 0 < replaced <= (0.035 if trials == 2000 else 0.06) * trials


@pytest.mark.parametrize(("noise", "verdict"), [(0, "replace"), (0.1, "replace"), (0.8, "inconclusive"), (5, "keep")])
def test_each_verdict(study, noise, verdict):
    found = outcome(write(study, noise, release={"enforce": True, "rare_failures": "ignore"}))
    assert found["verdict"] == verdict and "AUROC" in found["reason"]
    # The noisy candidate is significantly worse, so a size for equal models would mislead.
    assert found["patients_needed"] is None
    assert ("the loss may exceed the limit" in found["reason"]) == (verdict == "inconclusive")
    text = shown(study)
    assert ("**Release blocked.**" not in text) == (verdict == "replace")
    assert text.index("## Release") < text.index("## Checks")


def test_the_patients_needed_give_a_verdict_most_of_the_time():
    criterion, rng = Criterion(*FIGURE, 0.02), np.random.default_rng(0)

    def verdict(mean, n):
        reach = 1.96 * 0.2 / np.sqrt(n)
        row = Difference("a", "b", *FIGURE, mean, mean - reach, mean + reach)
        return judge([Evidence(criterion, row, None, n)], 0.95)[0]

    needed = verdict(0.005, 50).patients_needed
    assert np.mean(
        [verdict(mean, needed).verdict == "replace" for mean in rng.normal(0, 0.2 / np.sqrt(needed), 2000)]
    ) == pytest.approx(0.83, abs=0.03)


def test_no_difference_among_few_patients_is_no_proof_of_none(study):
    release = {"metric": "sensitivity", "margin": 0.02}
    assert outcome(write(study, 1e-6, threshold=0.4005, release=release))["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("metric", "n_positive", "n_negative", "repeats", "verdict"),
    [
        ("specificity", 400, 12, 1, "inconclusive"),
        ("specificity", 12, 400, 1, "replace"),
        ("sensitivity", 12, 250, 20, "inconclusive"),
        ("sensitivity", 400, 12, 1, "replace"),
    ],
)
def test_a_loss_could_go_unseen_among_few_patients_of_the_side_that_counts(
    study, metric, n_positive, n_negative, repeats, verdict
):
    labels = np.repeat([1, 0], [n_positive * repeats, n_negative])
    cases, old = external_tables(labels, score=0.1 + 0.8 * labels)
    cases.loc[labels == 1, "patient_id"] = [f"p{i % n_positive}" for i in range(labels.sum())]
    study.save("old.csv", old.assign(score=old.score.where(old.index > 0, 0.2)))  # the candidate catches one more
    release = {"baseline": "old", "metric": metric, "margin": 0.02}
    assert outcome(study.write(cases, old, models=BOTH, release=release))["verdict"] == verdict


@pytest.mark.parametrize("label", [1, 2])
def test_a_baselines_specks_do_not_hide_a_worse_segmentation(study, label):
    empty, speck = np.zeros_like(square()), np.zeros_like(square())
    speck[-1, -1] = label
    models = {"old": {"predictions": "old"}, "m": {"predictions": "pred"}}
    shifted = [np.roll(square(), 3 + i % 2, 0) for i in range(8)]
    scans.write(
        study,
        [square()] * 8 + [empty] * 12,
        shifted + [empty] * 12,
        models=models,
        release={"baseline": "old", "margin": 0.02},
    )
    for i, mask in enumerate([square()] * 8 + [speck] * 12):
        scans.save(study.folder / "old" / f"c{i}.npy", mask)
    found = outcome(study)
    dice = np.mean([2 * (mask & square()).sum() / (2 * square().sum()) for mask in shifted])
    assert (found["verdict"], found["criteria"][0]["difference"]) == ("keep", pytest.approx(dice - 1))
    assert found["changes"][0]["extra_false_alarms_per_1000"][0] == pytest.approx(-600)


def test_a_criterion_may_name_a_subgroup(study):
    write(
        study,
        patients=500,
        subgroups=["site"],
        release={"margin": 0.3, "criteria": [{"subgroup": "site", "margin": 0.1}]},
    )
    cases, new = pd.read_csv(study.folder / "cases.csv"), pd.read_csv(study.folder / "m.csv")
    study.save("m.csv", new.assign(score=new.score.where(new.merge(cases).site != "north", 0.4)))
    found = outcome(study)
    assert (found["verdict"], found["worst_subgroup"]["subgroup"]) == ("keep", "site=north")
    assert "at the north site" in found["reason"]
    assert [row["verdict"] for row in found["criteria"]] == ["replace", "keep", "replace", "replace"]


def test_other_cases_a_failed_gate_or_an_unread_file_make_it_invalid(study):
    write(study, missing_predictions="exclude")
    study.save("m.csv", pd.read_csv(study.folder / "m.csv")[:-3])
    assert "not scored on the same cases" in outcome(study)["reason"] and outcome(study)["verdict"] == "invalid"
    found = outcome(write(study, design={"test_set_used_for": "checkpoint"}))
    assert found["verdict"] == "invalid" and "(checkpoint)" in found["reason"]
    write(study).save("old.csv", "")
    assert "empty" in study.refusal()
    assert read_result(study.results / "s" / "release.json")["candidates"]["m"]["verdict"] == "invalid"


def test_who_is_newly_missed_and_the_net_benefit_against_a_readers_calls(study):
    write(
        study,
        1,
        threshold="youden",
        models={**BOTH, "old": {"predictions": "old.csv", "scores": "score", "threshold": 0.5}},
    )
    cases, old = pd.read_csv(study.folder / "cases.csv"), pd.read_csv(study.folder / "old.csv")
    study.save(
        "old.csv", old[old.merge(cases).split == "test"].assign(score=lambda rows: (rows.score > 0.5).astype(int))
    )
    (changes,) = outcome(study)["changes"]
    cut = study.metrics().estimate["test", "all", "1", "threshold"]
    both = pd.read_csv(study.model_file("per_case.csv")).assign(
        new=lambda rows: rows.score >= cut - 1e-12,
        old=pd.read_csv(study.model_file("per_case.csv", model="old")).score > 0,
    )
    found, healthy = both.query("label == 1").groupby("patient_id")[["old", "new"]].any(), both.query("label == 0")
    listed = pd.read_csv(study.results / "s" / "changed_patients.csv").groupby("change").patient_id.agg(set)
    assert [listed["newly_missed"], listed["newly_caught"]] == [
        set(found.query(change).index) for change in ("old & ~new", "new & ~old")
    ]
    assert changes["newly_missed"] == len(listed["newly_missed"])
    assert changes["extra_false_alarms_per_1000"][0] == pytest.approx(
        1000 * (healthy.new.sum() - healthy.old.sum()) / len(both)
    )
    curve = json.loads(next(study.results.rglob("m/metrics.record.json")).read_text())["content"]["figures"]["test"][
        "net_benefit"
    ]["1"]
    called = both[both.score >= 0.2]
    assert curve["benefit"][19] == pytest.approx((called.label.sum() - (1 - called.label).sum() * 0.25) / len(both))
    assert "PAT0" not in shown(study) and "Net benefit curve" in study.report()


@pytest.mark.parametrize(("baseline", "candidate", "verdict"), [("old", "m", "keep"), ("m", "old", "replace")])
def test_a_larger_hd95_is_worse(study, baseline, candidate, verdict):
    models = {"old": {"predictions": "old"}, "m": {"predictions": "pred"}}
    release = {"baseline": baseline, "metric": "hd95", "margin": 1}
    scans.write(
        study, [square()] * 8, [np.roll(square(), 4 + i % 3, 0) for i in range(8)], models=models, release=release
    )
    for i in range(8):
        scans.save(study.folder / "old" / f"c{i}.npy", np.roll(square(), 1, 0))
    found = outcome(study, candidate)
    assert found["verdict"] == verdict and "lower is better" in found["reason"] and "## Release" in shown(study)


def test_a_detector_gets_a_verdict_and_jafrocs_test(study):
    rng, ids = np.random.default_rng(0), [f"c{i}" for i in range(60)]
    lesions = pd.DataFrame({"case_id": ids[:40], "x": 1, "y": 1, "w": 9, "h": 9})
    false = pd.DataFrame({"case_id": ids, "x": 50, "y": 50, "w": 9, "h": 9, "score": rng.normal(size=60)})
    old, new = (pd.concat([lesions.assign(score=rng.normal(shift, 1, 40)), false]) for shift in (0, 2.5))
    models = {"old": {"predictions": study.save("old.csv", old[5:])}, "m": {"predictions": "marks.csv"}}
    rows = comparison(
        marks.write(study, lesions, new, 60, models=models, release={"baseline": "old", "margin": 0.05}, resamples=500)
    )
    assert (outcome(study)["verdict"], outcome(study)["changes"][0]["newly_caught"]) == ("replace", 5)
    jackknife, resampled = (rows.loc[method, "all", "all", "wafroc"] for method in ("jafroc", "bootstrap"))
    assert [jackknife.ci_low, jackknife.ci_high] == pytest.approx([resampled.ci_low, resampled.ci_high], abs=0.03)
    assert jackknife.p_value < 0.001 and "may replace" in shown(study)


def test_interactive_and_generative_models_get_a_verdict(study):
    log = pd.DataFrame(
        [(f"c{i}", step, min(1, step / (2 + i % 2))) for i in range(8) for step in (1, 2, 3)],
        columns=["case_id", "interaction", "dice"],
    )
    study.save("old.csv", log.assign(dice=log.dice / 2))
    study.save("m.csv", log)
    release = {"baseline": "old", "margin": 1}
    scans.write(
        study,
        task="interactive",
        reference=None,
        models=BOTH,
        release=release,
        waivers={"NO_BOUNDARY_METRIC": "A log."},
    )
    assert (outcome(study)["verdict"], outcome(study)["changes"][0]["newly_caught"]) == ("replace", 8)
    assert "may replace" in shown(study)
    images = list(np.random.default_rng(0).random((6, 16, 16)))
    models = {"old": {"predictions": "pred"}, "m": {"predictions": "same"}}
    for i, image in enumerate(images):
        scans.save(study.folder / "same" / f"c{i}.npy", image)
    settings = {
        "task": "generative",
        "data_range": 1,
        "models": models,
        "waivers": {"GENERATIVE_NO_DOWNSTREAM": "A test."},
    }
    scans.write(study, images, [image / 2 for image in images], release={**release, "margin": 0.3}, **settings)
    assert outcome(study)["verdict"] == "replace" and "may replace" in shown(study)


@pytest.mark.parametrize(
    ("release", "words"),
    [
        ({"baseline": "older"}, "Did you mean 'old'"),
        ({"metric": "aurco"}, "Did you mean 'auroc'"),
        ({"metric": "calibration_slope"}, "neither a higher nor a lower"),
        ({"margin": 2}, "would accept any model"),
        ({"targets": ["cancer"]}, "no result has 'cancer'"),
        ({"criteria": [{"subgroup": "sex=F", "margin": 0.1}]}, "no result has 'sex=F'"),
    ],
)
def test_a_criterion_that_names_nothing_is_refused(study, release, words):
    assert words in write(study, release=release).refusal()


def test_there_is_no_default_margin(study):
    with pytest.raises(InputError, match="no default"):
        load_config(study.write(release={"baseline": "m", "metric": "auroc"}).config)
