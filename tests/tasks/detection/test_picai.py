"""PI-CAI's rules, against picai_eval's stored values and against slow and obvious versions of them."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from marks import BOX, overall
from marks import write as write_tables
from medassay.cli import main
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.formats.volumes import read_volume
from medassay.pipeline.fingerprints import take_fingerprint, user_files
from medassay.pipeline.hashes import InputHashes
from medassay.stats import bootstrap
from medassay.tasks.detection import metrics
from medassay.tasks.detection.candidates import extract_candidates
from medassay.tasks.detection.geometry import Hits
from medassay.tasks.detection.matching import pair_by_overlap
from scans import save, shown, write
from studies import read_result

CORNERS = np.ones((3, 3, 3))
SHAPE = (24, 12, 4)


def bars(*regions, dtype=np.float32):
    """Each region is a start and a stop along x, and a value. Its cross-section has 12 voxels."""
    values = np.zeros(SHAPE, dtype)
    for start, stop, value in regions:
        values[start:stop, 2:6, :3] = value
    return values


TRUTH = [bars((2, 12, 3), dtype=np.uint8), bars(dtype=np.uint8)]
MAPS = [bars((2, 12, 0.7)), bars((15, 20, 0.4))]
SOFTMAX = [values * np.linspace(0.9, 1, SHAPE[0], dtype=np.float32)[:, None, None] for values in MAPS]


def picai(study, predictions=MAPS, truth=TRUTH, **settings):
    return write(study, truth, predictions, ".nii.gz", **{"task": "detection", "protocol": "picai", **settings})


def regions_of(mask):
    numbers, n_regions = ndimage.label(mask, CORNERS)
    return [numbers == number for number in range(1, n_regions + 1)]


def best_pairs(overlaps):
    """Tries every way to give each lesion a candidate of its own, or none."""
    n_lesions, n_candidates = overlaps.shape
    choices = [[None, *(c for c in range(n_candidates) if overlaps[lesion, c] >= 0.1)] for lesion in range(n_lesions)]
    pairings = [{i: c for i, c in enumerate(chosen) if c is not None} for chosen in itertools.product(*choices)]
    one_to_one = [pairs for pairs in pairings if len(set(pairs.values())) == len(pairs)]
    return max(one_to_one, key=lambda pairs: sum(1 + overlaps[pair] for pair in pairs.items()))


def plain_case(truth, detection_map):
    """Returns each lesion's rating or 0, the scores of the false positives, and the case's score."""
    lesions = regions_of(truth)
    candidates = sorted(regions_of(detection_map), key=lambda region: -detection_map[region].max())
    scores = [detection_map[region].max() for region in candidates]
    overlaps = np.array([[(a & b).sum() / (a | b).sum() for b in candidates] for a in lesions])
    overlaps = overlaps.reshape(len(lesions), len(candidates))
    pairs = best_pairs(overlaps)
    ratings = [scores[pairs[lesion]] if lesion in pairs else 0 for lesion in range(len(lesions))]
    false_scores = [score for c, score in enumerate(scores) if not (overlaps[:, c] >= 0.1).any()]
    return ratings, false_scores, detection_map.max()


def plain_metrics(cases):
    """Returns the score and the AP."""
    ratings = np.array([rating for case in cases for rating in case[0]])
    false_scores = np.array([score for case in cases for score in case[1]])
    n_found = [(ratings >= rating).sum() for rating in ratings]
    ap = np.mean([n / (n + (false_scores >= r).sum()) if r else 0 for r, n in zip(ratings, n_found, strict=True)])
    auroc = roc_auc_score([bool(case[0]) for case in cases], [case[2] for case in cases])
    return [(ap + auroc) / 2, ap]


def random_bars(rng, values, dtype):
    cuts = np.sort(rng.choice(SHAPE[0], 2 * rng.integers(0, 4), replace=False)).reshape(-1, 2)
    return bars(*((start, stop, rng.choice(values)) for start, stop in cuts), dtype=dtype)


def plain_dynamic(softmax):
    left, found = softmax.copy(), np.zeros_like(softmax)
    while len(regions_of(found)) < 5 and left.max() >= 0.01:
        large = [region for region in regions_of(left >= left.max() / np.float32(2.5)) if region.sum() > 10]
        if not large:
            break
        region = max(large, key=lambda region: left[region].max())
        if not found[ndimage.binary_dilation(region, CORNERS)].any():
            found[region] = left[region].max()
        left[region] = 0
    return found


def test_the_metrics_equal_a_plain_version_in_every_resample(study, monkeypatch):
    rng = np.random.default_rng(3)
    truth = [random_bars(rng, [2, 3, 5], np.uint8) for _ in range(40)]
    maps = [random_bars(rng, [0.2, 0.4, 0.5, 0.7, 0.9], np.float32) for _ in truth]
    cases = [plain_case(*pair) for pair in zip(truth, maps, strict=True)]
    ids = [f"c{number}" for number in range(40)]
    patients = [f"p{number // 2:02}" for number in range(40)]
    study.save("cases.csv", pd.DataFrame({"case_id": ids, "patient_id": patients, "site": ["a"] * 20 + ["b"] * 20}))
    built = []
    build = metrics.picai
    monkeypatch.setattr(metrics, "picai", lambda *given: built.append((given[0], build(*given))) or built[-1][1])

    found = picai(study, maps, truth, subgroups={"site": "site"}, batch_size=40).measure().loc["test"]
    for subgroup, members in (("all", cases), ("site=a", cases[:20]), ("site=b", cases[20:])):
        rows = found.loc[subgroup, "all"].loc[["picai_score", "picai_ap"]]
        assert rows.estimate.tolist() == pytest.approx(plain_metrics(members), abs=1e-12)
    rows = found.loc["all", "all"].loc[["picai_score", "picai_ap", "case_auroc"]]
    assert ((rows.ci_low < rows.estimate) & (rows.estimate < rows.ci_high)).all()

    sample, statistic = built[0]
    cohort_order = pd.read_csv(study.model_file("per_case.csv")).case_id.map(ids.index)
    weights = bootstrap.everyone_once(20).repeat(8, axis=1)
    weights[:] = rng.integers(0, 4, weights.shape)
    for column, values in zip(weights.T, statistic.compute(weights).T, strict=True):
        drawn = [cases[case] for case in np.repeat(cohort_order, column[sample.part.patients])]
        assert values == pytest.approx(plain_metrics(drawn), abs=1e-12)


def test_pairing_finds_the_best_of_all_assignments():
    rng = np.random.default_rng(0)
    for _ in range(100):
        overlaps = rng.random((3, 4)) * (rng.random((3, 4)) < 0.5)
        lesions, marks = np.nonzero(overlaps >= 0.1)
        hits = Hits(marks, lesions, overlaps[lesions, marks])
        assert pair_by_overlap(np.zeros(4, int), hits) == best_pairs(overlaps)


@pytest.mark.parametrize("seed", range(6))
def test_candidates_equal_a_plain_extraction(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(10, 28, 28)), 1 + seed / 4)
    softmax = (1 / (1 + np.exp(4 - 1.5 * field / field.std()))).astype(np.float32).round(2 + seed)
    assert np.array_equal(extract_candidates(softmax, "dynamic").detection_map, plain_dynamic(softmax))
    large = [region for region in regions_of(softmax >= np.float32(0.1)) if region.sum() > 10]
    assert large
    assert np.array_equal(
        extract_candidates(softmax, 0.1).detection_map, sum(region * softmax[region].max() for region in large)
    )


def test_the_best_overlap_rates_the_lesion_and_the_highest_candidate_rates_the_case(study):
    maps = [bars((2, 8, 0.1), (9, 12, 0.95)), MAPS[1]]
    found = overall(picai(study, maps))
    assert found[["picai_ap", "case_auroc", "picai_score", "false_marks@mask_iou0.1"]].tolist() == [0.5, 1, 0.75, 1]
    assert "map" not in found
    assert pd.read_csv(study.model_file("per_case.csv")).score.tolist() == [0.95, 0.4]
    assert overall(picai(study, [bars((2, 6, 0.1), (8, 12, 0.95)), MAPS[1]]))["picai_ap"] == 1


def test_touching_grades_are_one_lesion(study):
    truth = [bars((2, 7, 2), (7, 12, 4), dtype=np.uint8), TRUTH[1]]
    assert overall(picai(study, truth=truth, match={"iou": 1}))["picai_ap"] == 1
    assert "one kind of lesion" in picai(study, truth=truth, structures={2: "low", 4: "high"}).refusal()


def test_the_ap_without_false_positives_without_candidates_and_without_normal_cases(study):
    assert overall(picai(study, [MAPS[0], bars()]))[["picai_ap", "picai_score"]].tolist() == [1, 1]
    assert overall(picai(study, [bars(), bars()]))[["picai_ap", "picai_score"]].tolist() == [0, 0.25]
    found = picai(study, truth=[TRUTH[0], TRUTH[0]]).measure().loc["test", "all", "all"]
    assert found.estimate["picai_ap"] == 0.5 and np.isnan(found.estimate["picai_score"])
    assert "every case has a lesion" in found.note["picai_score"]


@pytest.mark.parametrize(
    ("maps", "model", "words"),
    [
        (SOFTMAX, {}, "its values vary within a connected region"),
        ([values + np.float32(0.01) for values in MAPS], {}, "`candidates: dynamic`"),
        ([(100 * values).astype(np.uint8) for values in SOFTMAX], {"scores": "score"}, "looks like a softmax volume"),
        ([values - np.float32(0.5) for values in MAPS], {"scores": "score"}, "negative values"),
        (TRUTH, {}, "label maps have no scores"),
        (TRUTH, {"candidates": "dynamic"}, "Give the softmax volume"),
    ],
)
def test_what_is_no_detection_map_is_refused(study, maps, model, words):
    assert words in picai(study, maps, model=model).refusal()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mask_threshold": 0.5}, "`candidates: 0.5`"),
        ({"match": {"distance": 5}}, "only matches by"),
        ({"model": {"candidates": "dynamic", "scores": "score"}}, "extracted from probabilities"),
        ({"model": {"candidates": "fast"}}, "dynamic"),
    ],
)
def test_keys_that_contradict_the_protocol(study, settings, words):
    with pytest.raises(InputError, match=words):
        load_config(picai(study, **settings).config)


def test_boxes_have_neither_the_protocol_nor_candidates(study):
    assert "needs a folder of masks" in write_tables(study, BOX, BOX, protocol="picai").refusal()
    assert "folder of masks" in write_tables(study, BOX, BOX, model={"candidates": 0.5}).refusal()


def test_the_softmax_that_nnunet_saves_beside_its_masks(study):
    picai(study, [(values > 0.5).astype(np.uint8) for values in SOFTMAX], model={"candidates": 0.3})
    names = user_files(names=[str(study.folder / "pred")])
    without_softmax = take_fingerprint(names, InputHashes())
    for number, values in enumerate(SOFTMAX):
        np.savez(study.folder / "pred" / f"c{number}.npz", probabilities=np.stack([1 - values.T, values.T]))
    assert take_fingerprint(names, InputHashes()) != without_softmax
    assert overall(study)["picai_score"] == 1
    scores = pd.read_csv(study.model_file("per_case.csv")).score
    assert scores.tolist() == pytest.approx([values.max() for values in SOFTMAX])


def test_labels_and_detection_maps_in_one_folder(study):
    for number, (truth, values) in enumerate(zip(TRUTH, MAPS, strict=True)):
        save(study.folder / "both" / f"c{number}_label.nii.gz", truth)
        save(study.folder / "both" / f"c{number}_detection_map.mha", values)
    assert overall(picai(study, (), (), reference="both", model={"predictions": "both"}))["picai_score"] == 1
    save(study.folder / "both" / "c7_detection_map.mha", MAPS[0])
    assert "c7_detection_map.mha" in study.refusal()
    (study.folder / "both" / "c7_detection_map.mha").unlink()
    (study.folder / "both" / "c1_detection_map.mha").unlink()
    assert "had no prediction" in study.refusal()


@pytest.mark.slow
def test_a_release_is_judged_by_the_score_and_the_report_says_how_it_was_computed(study):
    truth = TRUTH * 12
    for number in range(24):
        save(study.folder / "worse" / f"c{number}.nii.gz", MAPS[1 - number % 2] if number < 16 else MAPS[number % 2])
    models = {"old": {"predictions": "pred", "candidates": "dynamic"}, "new": {"predictions": "worse"}}
    release = {"baseline": "old", "criteria": [{"metric": "picai_score", "margin": 0.05}]}
    report = shown(picai(study, SOFTMAX * 12, truth, models=models, release=release))
    for words in ("For old, lesion candidates", "sum of 1 + IoU", "without interpolation", "whether matched or not"):
        assert words in report
    assert "101 equally spaced" not in report
    (decision,) = study.results.glob("s/**/release.json")
    assert "picai_score" in json.dumps(read_result(decision))
    assert study.metrics(model="new").estimate["test", "all", "all", "picai_score"] < 0.5


@pytest.mark.slow
def test_the_prostatex_cases_give_picai_evals_values(reference, study, capsys):
    folder = reference / "detection-maps"
    expected = json.loads((folder / "expected.json").read_text())
    for path in folder.iterdir():
        if path.name != "config.yaml":
            (study.folder / path.name).symlink_to(path)
    study.config.write_text((folder / "config.yaml").read_text().replace("prostate:", "s:"))
    assert study.assess() == []
    for model in ("candidates", "softmax"):
        found = study.metrics(model=model).loc["test", "all", "all"].estimate
        assert found[["picai_ap", "case_auroc", "picai_score"]].tolist() == pytest.approx(
            [expected["AP"], expected["auroc"], expected["score"]], abs=1e-12
        )
        for rate, sensitivity in expected["sensitivity_at_fp"].items():
            assert found[f"sensitivity@{rate}fp"] == pytest.approx(sensitivity)
        scores = pd.read_csv(study.model_file("per_case.csv", model), dtype={"case_id": str}, index_col="case_id").score
        assert scores.fillna(0).to_dict() == pytest.approx(expected["case_score"])
        marks = pd.read_csv(study.model_file("marks.csv", model))
        assert marks.outcome.value_counts().to_dict() == {"hit": expected["TP"], "false mark": expected["FP"]}

    for path in (folder / "softmax").iterdir():
        stored = read_volume(folder / "detection_maps" / path.name.replace(".nii", "_detection_map.nii"))
        assert np.array_equal(extract_candidates(read_volume(path).voxels, "dynamic").detection_map, stored.voxels)
    study.config.write_text(study.config.read_text().replace(", candidates: dynamic", ""))
    assert main(["check", str(study.config)]) == 2
    assert "9 files: this looks like a softmax" in capsys.readouterr().err
