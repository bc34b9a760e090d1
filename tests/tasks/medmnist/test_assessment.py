import re
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from scipy import stats
from sklearn.metrics import recall_score, roc_auc_score

from archives import ONE_OF_EACH_TASK, contents, make_archive, make_scores, save_scores
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.medmnist import INFO, Evaluator
from plain_intervals import plain_interval_of_an_estimate
from studies import codes, medassay, read_metrics, read_result


def write(study, flag="breastmnist", block=None, **settings):
    block = {"flag": flag, "root": ".", **(block or {})}
    return study.write(**{"medmnist": block, **settings})


def prepare(study, flag="breastmnist", seed=0, **changes):
    arrays = make_archive(study.folder, flag, **changes)
    scores = make_scores(flag, arrays["test_labels"], seed)
    save_scores(study.folder / "m.csv", scores)
    return arrays["test_labels"], scores


@pytest.mark.parametrize("flag", ONE_OF_EACH_TASK)
def test_medmnists_figures_and_their_intervals(oracle, study, flag):
    labels, scores = prepare(study, flag, counts=(7, 7, 140))
    metrics = write(study, flag, resamples=25).measure().loc["test", "all", "all"]
    order, rng, task = (
        np.array(sorted(range(140), key=lambda i: (len(str(i)), str(i)))),
        np.random.default_rng(0),
        INFO[flag]["task"],
    )
    draws = [order[rng.integers(140, size=140)] for _ in range(25)]
    left_out = [np.delete(order, i) for i in range(140)]
    for name, function in (("medmnist_auc", oracle.evaluator.getAUC), ("medmnist_acc", oracle.evaluator.getACC)):
        point, *values = (function(labels[rows], scores[rows], task) for rows in (order, *draws, *left_out))
        interval = plain_interval_of_an_estimate(point, values[:25], values[25:], "share")
        if name == "medmnist_acc":  # the exact interval; a chest image's 14 calls make it narrower than for 140 calls
            interval = tuple(stats.binomtest(round(point * 140), 140).proportion_ci())
        if name == "medmnist_acc" and flag == "chestmnist":
            assert metrics.estimate[name] == pytest.approx(point)
            assert interval[0] < metrics.ci_low[name] < point < metrics.ci_high[name] < interval[1]
            continue
        assert list(metrics.loc[name, ["estimate", "ci_low", "ci_high"]]) == pytest.approx([point, *interval])
    Evaluator(flag, "test", root=study.folder).evaluate(scores, study.folder / "saved", "m")
    assert contents(study.model_file("medmnist")) == contents(study.folder / "saved")


@pytest.mark.parametrize("seed", [0, 1], ids=["two columns", "one column"])
@pytest.mark.parametrize("kind", ["probability", "logit", "score"])
@pytest.mark.parametrize(("positive", "target", "label"), [(None, "malignant", 0), (1, "normal, benign", 1)])
def test_every_other_metric_is_for_the_clinical_positive_class(study, seed, kind, positive, target, label):
    labels, scores = prepare(study, seed=seed)
    if kind == "logit":
        save_scores(study.folder / "m.csv", np.log(scores) if scores.shape[1] == 2 else np.log(scores / (1 - scores)))
    metrics = write(study, positive=positive, model={"scores": kind}).measure().loc["test", "all"]
    truth, risk = labels[:, 0] == label, scores[:, -1] if label else 1 - scores[:, -1]
    assert metrics.estimate[target, "auroc"] == pytest.approx(roc_auc_score(truth, risk))
    assert metrics.estimate["all", "medmnist_auc"] == pytest.approx(roc_auc_score(labels, scores[:, -1]))
    if kind != "score":
        assert metrics.estimate[target, "sensitivity"] == pytest.approx(recall_score(truth, risk >= 0.5))


def test_a_results_folder_gives_one_model_a_run(study):
    arrays, runs = make_archive(study.folder, "breastmnist"), study.folder / "runs"
    for seed, run in enumerate(["lr0.1", "lr0.01", "{odd}"]):
        for split in ("val", "test"):
            path = save_scores(
                runs / f"breastmnist_{split}@{run}.csv", make_scores("breastmnist", arrays[f"{split}_labels"], seed)
            )
    Evaluator.parse_and_evaluate(path, root=study.folder)  # leaves a second file of the same run
    shutil.copy(path, runs / "breastmnist_64_test_[AUC]0.999_[ACC]0.999@lr0.1.csv")
    shutil.copy(runs / "breastmnist_val@{odd}.csv", runs / "breastmnist_64_val@lr0.1.csv")
    for other in ("pathmnist_test@a.csv", "notes.csv"):
        (runs / other).write_text("not ours")
    assert write(study, block={"results": "runs"}, models=None, threshold="youden").assess(with_report=True) == []

    models = study.results / "s" / "models"
    assert {path.name for path in models.iterdir()} == {"lr0.1", "lr0.01", "_odd_", "lr0.1 (size 64)"}
    assert study.metrics(model="_odd_").equals(study.metrics(model="lr0.1 (size 64)"))
    assert all(len(contents(model / "medmnist")) == 2 for model in models.iterdir())
    assert "is named for size 64" in study.report()
    assert "the name says AUC 0.999, but the scores give" in study.report()
    save_scores(path, 1 - make_scores("breastmnist", arrays["test_labels"]))
    assert "different scores for the test split" in study.refusal()
    assert "no result file" in write(study, block={"results": "."}, models=None).refusal()


@pytest.mark.parametrize("name", ["pneumoniamnist_test@a.csv", "breastmnist_val@a.csv"])
def test_a_file_named_for_something_else_is_refused(study, name):
    prepare(study, counts=(9, 20, 20))
    shutil.copy(study.folder / "m.csv", study.folder / name)
    refusal = write(study, model={"predictions": {"test": name}}).refusal()
    assert "the name says" in refusal and "but the file is used as breastmnist test" in refusal


def test_two_runs_are_never_paired(study):
    arrays = make_archive(study.folder, "breastmnist")
    for split, run in (("val", "vit"), ("test", "resnet")):
        save_scores(
            study.folder / "runs" / f"breastmnist_{split}_{run}.csv",
            make_scores("breastmnist", arrays[f"{split}_labels"]),
        )
    assert "several runs" in write(study, threshold="youden", model={"predictions": "runs"}).refusal()
    models = load_config(write(study, block={"results": "runs"}, models=None).config).assessments[0].models
    assert [model.name for model in models] == ["resnet", "vit"]


def test_a_cases_table_adds_patients_and_factors_by_index(study):
    labels, scores = prepare(study)
    test = pd.DataFrame({"row": range(42), "split": "test", "label": labels[:, 0], "sex": list("FMM") * 14})
    cases = pd.concat([test, pd.DataFrame({"split": ["train"] * 4})], ignore_index=True)
    cases = cases.assign(case_id="c" + cases.index.astype(str), patient_id=cases.index // 2).sample(
        frac=1, random_state=0
    )
    settings = {"columns": {"index": "row"}, "subgroups": ["sex"]}
    row = write(study, cases=cases, **settings).measure().loc["test", "sex=F", "all", "medmnist_auc"]
    assert (row.estimate, row.n_patients) == (pytest.approx(roc_auc_score(labels[::3], scores[::3, 1])), 14)
    assert codes(study.split_gate()) == {}

    for broken, message in (
        (cases.assign(row=41 - cases.row), "label in the npz file"),
        (cases[cases.row != 41], "has 42"),
    ):
        study.save("cases.csv", broken)
        assert message in study.refusal()
    assert "columns.index" in write(study, cases=cases).refusal()


def test_an_unofficial_or_labels_only_npz_works_with_a_note(study):
    prepare(study, train_images=None, val_images=None, test_images=None)
    assert write(study).assess(with_report=True) == []
    assert all(
        words in study.report()
        for words in ("labels only", "test set has 42 cases instead of 156", "not the official MedMNIST file")
    )
    assert "DUPLICATE_IMAGES" in study.split_gate()["not_checked"]


def test_numbers_that_start_again_in_each_split_are_no_shared_patients(study):
    prepare(study)
    (claim,) = write(study, split_source="published").audit()["claims"]
    assert claim["finding"] == "MedMNIST has no patient ids, so each image was treated as a separate patient."


def test_a_missing_root_is_not_created(study):
    assert "does not create it" in write(study, block={"root": "absent"}).refusal()
    assert not (study.folder / "absent").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"flag": "brestmnist"}, "Did you mean 'breastmnist'"),
        ({"block": {"size": 32}}, "no size 32"),
        ({"task": "multiclass"}, "is a binary task"),
        ({"classes": ["a", "b"]}, "already provides this"),
        ({"subgroups": ["sex"]}, "Add a `cases` table"),
        ({"models": None}, "nothing to do"),
        ({"flag": "organmnist3d", "export": {"postfix": "png"}}, "`postfix` to gif"),
        ({"medmnist": None, "export": {}}, "it is for a MedMNIST data set"),
    ],
)
def test_bad_settings(study, settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_config(write(study, **settings).config)


@pytest.mark.slow
def test_the_export_rule_follows_its_config_and_removes_only_its_own_files(study):
    make_archive(study.folder, "breastmnist")
    folder = study.results / "s" / "export"
    done = write(study, models=None, export={"splits": ["test", "val"], "montage": 2}).run()
    assert (done.returncode, "exporting breastmnist: 63 of 63" in done.stderr) == (0, True)
    first = contents(folder)
    assert len(first) == 63 + 1 + 2
    assert first["breastmnist.csv"].startswith(b"TEST,test0_")

    next(folder.glob("breastmnist/val3_*")).unlink()
    (folder / "breastmnist.csv").write_text("")
    assert (study.run().returncode, contents(folder)) == (0, first)
    edited = next(folder.glob("breastmnist/test0_*"))
    for path in (folder / "breastmnist" / "train0_0.png", edited):
        path.write_text("mine")
    assert (
        write(study, models=None, export={"splits": "val", "postfix": "bmp", "write_csv": False}).run().returncode == 0
    )
    assert {name for name in contents(folder) if not re.fullmatch(r"breastmnist/val\d+_\d\.bmp", name)} == {
        "breastmnist/train0_0.png",
        f"breastmnist/{edited.name}",
    }
    assert "21 bmp files" in study.report()


@pytest.mark.slow
def test_standard_files_go_with_the_numbers_in_their_names(study):
    prepare(study)
    assert write(study).run().returncode == 0
    (name,) = contents(study.model_file("medmnist"))
    done = write(study, model={"predictions": str(study.model_file("medmnist") / name)}).run()
    assert (done.returncode, list(contents(study.model_file("medmnist")))) == (2, [name])

    arrays = make_archive(study.folder, "breastmnist")
    make_archive(study.folder, "breastmnist", val_images=arrays["train_images"][:21])
    shutil.rmtree(study.results / ".medassay")
    assert write(study, split_seed=0).run().returncode == 1
    assert codes(study.split_gate())["DUPLICATE_IMAGES"] == "Major"
    assert not list(study.results.rglob("*AUC*"))


class TestReferenceCases:
    @staticmethod
    def run(reference, name, folder):
        config = reference / name
        content = yaml.safe_load(config.read_text())
        done = medassay("run", config, "--output-dir", folder / "results")
        return done, folder / "results" / next(iter(content["assessments"]))

    @pytest.mark.slow
    def test_breastmnist_shows_its_copy_and_near_copies(self, reference, tmp_path):
        done, results = self.run(reference, "breastmnist/config.yaml", tmp_path)
        assert done.returncode == 0, done.stderr
        gate, report = read_result(results / "qc/split_leakage.json"), (results / "report.html").read_text()
        assert (codes(gate)["DUPLICATE_IMAGES"], codes(gate)["NEAR_DUPLICATE_IMAGES"]) == ("Minor", "Minor")
        (copy,) = (pair for pair in gate["duplicates"] if pair["exact"])
        assert ([image["id"] for image in copy["images"]], copy["labels_conflict"]) == (["test 76", "train 115"], True)
        assert re.search(r'Labels differ.{0,40}<img alt="test 76"[^>]*>.{0,80}<img alt="train 115"', report, re.DOTALL)

        data = np.load(reference / "breastmnist" / "breastmnist.npz")
        test, train = (data[f"{split}_images"].reshape(-1, 784) for split in ("test", "train"))
        close = {f"test {i}" for i in np.flatnonzero(np.corrcoef(test, train)[:156, 156:].max(axis=1) > 0.99)}
        flagged = {pair["images"][0]["id"] for pair in gate["duplicates"]}
        assert len(close) == 39
        assert close <= flagged
        assert all(f'alt="{name}"' in report for name in close)

        scores = pd.read_csv(next(reference.glob("breastmnist/runs/*test*seed0.csv")), header=None)[1]
        kept = [f"test {i}" not in flagged for i in range(156)]
        metrics = read_metrics(results / "models/seed0/metrics.csv").estimate
        assert metrics["test", "duplicate=no", "malignant", "auroc"] == pytest.approx(
            roc_auc_score(data["test_labels"][kept] == 0, scores[kept])
        )
        assert "Without duplicates" in report
        assert set(contents(results / "models/seed0/medmnist")) < set(contents(reference / "breastmnist/runs"))
        assert len(contents(results / "export")) == 780 + 1 + 3

    @pytest.mark.slow
    def test_dermamnists_lesions_block_it(self, reference, tmp_path):
        done, results = self.run(reference, "dermamnist/lesions.yaml", tmp_path)
        assert done.returncode == 1, done.stderr
        assert read_result(results / "qc/split_leakage.json")["summary"]["n_overlapping_subjects"] == 1006
        assert "1,006" in (results / "report.html").read_text()
        assert not list(results.rglob("*AUC*"))

    @pytest.mark.slow
    def test_adrenal_masks_raise_no_false_alarm(self, reference, tmp_path):
        done, results = self.run(reference, "adrenalmnist3d/config.yaml", tmp_path)
        assert done.returncode == 0, done.stderr
        gate = read_result(results / "qc/split_leakage.json")
        assert (gate["duplicates"], "1,584 images" in gate["basis"]) == ([], True)
        assert [Image.open(path).n_frames for path in (results / "export").rglob("*.gif")] == [64] * 99
        metrics = read_metrics(results / "models/seed4/metrics.csv").loc["test", "all", "all"].estimate
        assert list(metrics[["medmnist_auc", "medmnist_acc"]].round(3)) == [0.837, 0.238]
        assert "named for size 28" in done.stdout
        assert set(contents(results / "models/seed4/medmnist")) < set(contents(reference / "adrenalmnist3d/runs"))

    @pytest.mark.parametrize(
        "name",
        [
            "retinamnist/config.yaml",
            *(
                pytest.param(name, marks=pytest.mark.slow)
                for name in ("pneumoniamnist/config.yaml", "dermamnist/official.yaml")
            ),
        ],
    )
    @pytest.mark.slow
    def test_a_folder_of_runs_gets_its_names_back(self, reference, tmp_path, name):
        done, results = self.run(reference, name, tmp_path)
        assert done.returncode == 0, done.stderr
        assert len(list((results / "models").iterdir())) == 3
        assert {path.name for path in results.glob("models/*/medmnist/*")} == set(
            contents((reference / name).parent / "runs")
        )
