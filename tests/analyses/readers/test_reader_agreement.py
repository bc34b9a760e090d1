"""Agreement, masks, marks and sizing, from a config to the result files and the report."""

import json

import numpy as np
import pandas as pd
import pytest

import scans
from reader_studies import published
from studies import codes


def without_models(study, **settings):
    settings = {"split_source": "external", **settings}
    study.save("config.yaml", json.dumps({"bootstrap": {"resamples": 100}, "assessments": {"s": settings}}))


def result(study, name, *index):
    (path,) = study.folder.rglob(f"readers/{name}.csv")
    return (
        pd.read_csv(path, dtype={"arm": str, "target": str}, converters={"note": str})
        .set_index(list(index))
        .sort_index()
    )


def agreement(study, *, with_report=False):
    assert study.assess(with_report=with_report) == []
    return result(study, "agreement", "arm", "readers", "metric")


def findings(study):
    path = study.results / "s" / "qc" / "reader_study.json"
    return set(codes(json.loads(path.read_text())))


def van_dyke(reference, study, **readers):
    folder = reference / "vandyke"
    readers = {"ratings": str(folder / "ratings.csv"), "baseline": "1", **readers}
    without_models(study, task="binary", cases=str(folder / "cases.csv"), readers=readers)
    return study


def test_van_dykes_kappas(reference, study):
    known, found = published(reference / "vandyke"), agreement(van_dyke(reference, study)).estimate["1"]
    assert found["all", "fleiss_kappa"] == pytest.approx(known["modality1.fleiss_kappa"]["kappa"], abs=1e-9)
    pair = [found["r1+r2", f"cohen_kappa{weights}"] for weights in ("", "@linear", "@quadratic")]
    assert pair == pytest.approx(list(known["modality1.cohen_kappa.r1_r2"].values()), abs=1e-9)


@pytest.mark.slow
def test_van_dyke_as_the_pilot_of_a_further_study(reference, study):
    assert van_dyke(reference, study, sizing={"difference": 0.043800322}).assess(with_report=True) == []
    report = study.report("results.md")
    assert "the scale 1, 2, 3, 4, 5" in report
    assert "| 163 |" in report  # with ten readers, 165 patients have a power of 0.805


def test_fleisss_diagnoses(reference, study):
    without_models(study, task="multiclass", readers={"ratings": str(reference / "fleiss" / "ratings.csv")})
    rows = agreement(study, with_report=True)
    found = rows.loc["readers", "all", "fleiss_kappa"]
    assert found.estimate == pytest.approx(published(reference / "fleiss")["all.fleiss_kappa"]["kappa"], abs=1e-9)
    assert found.ci_low < found.estimate < found.ci_high
    assert set(rows.index.get_level_values("metric")) == {"fleiss_kappa", "cohen_kappa"}  # diagnoses have no order
    assert "How well do the readers agree?" in study.report("results.md")


def test_shrout_and_fleisss_judges(reference, study):
    folder = reference / "shrout-fleiss"
    without_models(study, task="regression", readers={"ratings": str(folder / "ratings.csv")})
    found = agreement(study, with_report=True).loc["readers", "all", "icc"]
    assert found.estimate == pytest.approx(published(folder)["judges.icc"]["ICC2"]["est"], abs=1e-9)
    assert "may be too narrow" in found.note
    assert "ICC(2,1)" in study.report("results.md")


def test_four_slides_give_kappa_without_an_interval(reference, study):
    folder = reference / "mitoses"
    without_models(study, task="binary", readers={"ratings": str(folder / "ratings.csv"), "baseline": "microscope"})
    known, rows = published(folder), agreement(study)
    for arm in ("microscope", "scanner.A"):
        panel, pair = rows.loc[arm, "all", "fleiss_kappa"], rows.loc[arm, "r1+r2", "cohen_kappa"]
        assert panel.estimate == pytest.approx(known[f"{arm}.fleiss_kappa"]["kappa"], abs=1e-9)
        assert pair.estimate == pytest.approx(known[f"{arm}.cohen_kappa.r1_r2"]["none"], abs=1e-9)
        assert np.isnan(panel.ci_low) and "4 patients" in panel.note


def test_ralos_two_readers_and_a_model_against_them(reference, study):
    folder = reference / "ralo"
    models = {"bsnet": {"predictions": str(folder / "predictions.csv.gz"), "where": {"model": "bsnet"}}}
    readers = {"ratings": str(folder / "ratings.csv.gz"), "margin": 0.25}
    without_models(study, task="regression", cases=str(folder / "cases.csv"), models=models, readers=readers)
    known, found = published(folder), agreement(study).estimate["readers"]
    assert found["all", "icc"] == pytest.approx(known["geographic.readers.icc"]["ICC2"]["est"], abs=1e-9)
    pair = [found["reader1+reader2", f"cohen_kappa{weights}"] for weights in ("", "@linear", "@quadratic")]
    assert pair == pytest.approx(list(known["geographic.readers.cohen_kappa"].values()), abs=1e-9)

    wide = pd.read_csv(folder / "ratings.csv.gz").pivot(index="case_id", columns="reader", values="score")
    model = pd.read_csv(folder / "predictions.csv.gz").query("model == 'bsnet'").set_index("case_id").iloc[:, -1]
    excess = wide.sub(model, axis=0).abs().mean(axis=1) - (wide.reader1 - wide.reader2).abs()
    row = result(study, "comparison", "metric").loc["mean_absolute_difference"]
    assert (row.difference, row.verdict, row.is_primary) == (pytest.approx(excess.mean()), "inferior", 1)
    assert "NOT_SHOWN_AS_GOOD" in findings(study)


def rated(study, table, **settings):
    study.save("ratings.csv", pd.DataFrame(table).rename_axis("case_id").reset_index())
    without_models(study, readers={"ratings": "ratings.csv", **settings.pop("readers", {})}, **settings)
    return agreement(study).loc["readers"]


def test_perfect_agreement_claims_no_certainty(study):
    found = rated(study, {"r1": [0, 1] * 20, "r2": [0, 1] * 20}, task="binary").loc["r1+r2", "cohen_kappa"]
    assert found.estimate == 1 and found.ci_low < 0.9 and "may be too narrow" in found.note


def test_weights_follow_the_declared_scale_and_not_the_grades_that_were_used(study):
    from sklearn.metrics import cohen_kappa_score

    first, second = np.random.default_rng(0).choice([1, 2, 5], (2, 40))
    rows = rated(study, {"r1": first, "r2": second}, task="ordinal", classes=[1, 2, 3, 4, 5])
    expected = cohen_kappa_score(first, second, labels=[1, 2, 3, 4, 5], weights="linear")
    assert rows.estimate["r1+r2", "cohen_kappa@linear"] == pytest.approx(expected)
    assert expected != pytest.approx(cohen_kappa_score(first, second, weights="linear"))


# Lesion marks.


def with_marks(reference, study, edit=lambda marks: marks, **settings):
    truth, marks = (pd.read_csv(reference / "jafroc" / f"{name}.csv.gz") for name in ("truth", "marks"))
    study.save("cases.csv", truth[["case_id"]].drop_duplicates())
    study.save("marks.csv", edit(marks))
    lesions = str(reference / "jafroc" / "truth.csv.gz")
    readers = {"ratings": "marks.csv", "baseline": "DM"}
    without_models(
        study, task="detection", cases="cases.csv", reference=lesions, match="lesion_id", readers=readers, **settings
    )


def test_marks_give_rjafrocs_analysis(reference, study):
    known = json.loads((reference / "jafroc" / "expected.json").read_text())
    with_marks(reference, study)
    assert study.assess() == []
    performance, tables = result(study, "performance", "arm", "reader"), known["published_OR_RRRC"]
    for arm, areas, mean in zip(("BT", "DM"), known["published"]["wAFROC"], tables["ciAvgRdrEachTrt"], strict=True):
        assert list(performance.estimate[arm]) == pytest.approx([*areas, mean["Estimate"]], abs=1e-12)
        row = performance.loc[arm, "mean"]
        assert [row.ci_low, row.ci_high] == pytest.approx([mean["CILower"], mean["CIUpper"]], abs=1e-9)
    comparison, expected = result(study, "comparison", "candidate", "random"), tables["ciDiffTrt"][0]
    found = comparison.loc["BT", "both"][["difference", "ci_low", "ci_high", "df", "p_value"]]
    assert list(found) == pytest.approx([expected[key] for key in ("Estimate", "CILower", "CIUpper", "DF", "PrGTt")])


@pytest.mark.slow
def test_a_models_marks_are_compared_with_the_readers(reference, study):
    known = json.loads((reference / "jafroc" / "expected.json").read_text())
    model = {"predictions": str(reference / "jafroc" / "marks.csv.gz"), "where": {"modality": "BT", "reader": 1}}
    with_marks(reference, study, models={"m": model})
    assert study.assess(with_report=True) == []
    comparison = result(study, "comparison", "candidate", "random")
    with_tomosynthesis, with_mammography = known["published"]["wAFROC"]
    assert comparison.difference["m", "both"] == pytest.approx(with_tomosynthesis[0] - np.mean(with_mammography))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda marks: marks.query("reader != 2 or modality == 'DM'"), "has no mark in the arm 'BT'"),
        (lambda marks: marks.drop(columns="reader"), "which reader made each mark"),
        (lambda marks: marks.drop(columns="rating"), "have no ratings"),
        (lambda marks: marks[marks.case_id.str[-1].astype(int) % 2 == marks.reader % 2], "no case in common"),
    ],
)
def test_marks_that_cannot_be_analysed_are_refused(reference, study, edit, cause):
    with_marks(reference, study, edit)
    assert cause in study.refusal()


# Masks.


def dice(first, second):
    total = first.sum() + second.sum()
    return 2 * (first & second).sum() / total if total else 1


def with_masks(study, masks, model=None, **readers):
    for name, own in masks.items():
        for number, mask in enumerate(own):
            if mask is not None:
                scans.save(study.folder / "readers" / name / f"c{number}.npy", mask)
    readers = {"masks": "readers/{reader}", **readers}
    if model is None:
        without_models(study, task="segmentation", reference="readers/ann", readers=readers)
    else:
        waivers = {"NO_BOUNDARY_METRIC": "Only Dice is tested."}
        scans.write(study, predictions=model, reference="readers/ann", readers=readers, waivers=waivers)


def drawn(seed, n_cases=12, wobble=2):
    rng = np.random.default_rng(seed)
    return [
        np.roll(scans.square(start=8, stop=22), rng.integers(-wobble, wobble + 1, 2), (0, 1)) for _ in range(n_cases)
    ]


@pytest.mark.slow
def test_a_models_dice_with_the_readers_against_their_own(study):
    masks, model = {"ann": drawn(1), "bo": drawn(2), "cy": drawn(3)}, drawn(4, wobble=8)
    for own in masks.values():  # only the model draws in the first case, and nobody in the second
        own[0], own[1] = 0 * own[0], 0 * own[1]
    model[1] = 0 * model[1]
    with_masks(study, masks, model, margin=0.05)
    rows = agreement(study, with_report=True).loc["readers"]

    ann, bo, cy = masks.values()
    among = np.mean([list(map(dice, *pair)) for pair in ((ann, bo), (ann, cy), (bo, cy))], axis=0)
    with_model = np.mean([list(map(dice, own, model)) for own in masks.values()], axis=0)
    assert rows.estimate["all", "dice"] == pytest.approx(among[2:].mean())
    assert rows.estimate["ann+bo", "dice"] == pytest.approx(np.mean(list(map(dice, ann, bo))[2:]))
    row = result(study, "comparison", "candidate").loc["m"]
    assert (row.difference, row.verdict) == (pytest.approx(np.delete(with_model - among, 1).mean()), "inferior")
    assert "Further from the readers" in study.report("results.md")


@pytest.mark.slow
@pytest.mark.parametrize(("margin", "verdict"), [({"margin": 0.2}, "non_inferior"), ({}, "inconclusive")])
def test_a_model_like_a_reader_is_as_good_only_at_a_margin(study, margin, verdict):
    with_masks(study, {"ann": drawn(4, 30), "bo": drawn(5, 30)}, drawn(6, 30), **margin)
    agreement(study)
    assert result(study, "comparison", "candidate").verdict["m"] == verdict


@pytest.mark.slow
def test_a_missing_mask_is_refused_unless_the_config_allows_it(study):
    masks = {"ann": drawn(1), "bo": [None, *drawn(2)[1:]]}
    with_masks(study, masks)
    assert "1 of the readers' 24 masks is missing" in study.refusal()
    with_masks(study, masks, missing_ratings="exclude")
    expected = np.mean(list(map(dice, masks["ann"][1:], masks["bo"][1:])))
    assert agreement(study).estimate["readers", "all", "dice"] == pytest.approx(expected)
    assert "NOT_FULLY_CROSSED" in findings(study)


@pytest.mark.slow
def test_a_copy_saved_as_0_and_255_is_found(study):
    with_masks(study, {"ann": drawn(1), "bo": [255 * mask for mask in drawn(1)]})
    assert agreement(study).estimate["readers", "all", "dice"] == 1
    assert "IDENTICAL_MASKS" in findings(study)


@pytest.mark.slow
def test_masks_of_another_shape_and_a_lone_reader_are_refused(study):
    with_masks(study, {"ann": drawn(1)})
    assert "at least two" in study.refusal()
    with_masks(study, {"bo": [mask[:20] for mask in drawn(2)]})
    assert "readers/bo" in study.refusal()
