"""Folders of YOLO files, as the reference standard and as predictions."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from marks import BOX
from medassay.cli import main
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.formats.yolo import is_yolo_folder, read_class_names, read_objects
from medassay.pipeline.hashes import InputHashes, hash_store
from medassay.pipeline.jobs import plan_jobs
from medassay.pipeline.reruns import Reruns
from scans import save, shown

CASES = "case_id,patient_id\nc0,p0\nc1,p1\nc2,p2\n"
SIZED_CASES = "case_id,patient_id,width,height\nc0,p0,200,100\nc1,p1,200,100\nc2,p2,200,100\n"
LABELS = {"c0": "0 0.2 0.3 0.2 0.4\n1 0.7 0.7 0.2 0.2\n", "c1": "1 0.5 0.5 0.5 0.5\n"}
MARKS = {"c0": "0 0.2 0.3 0.2 0.4 0.9\n1 0.7 0.7 0.2 0.2 0.6\n", "c2": "1 0.5 0.5 0.5 0.5 0.8\n"}
LABELS_IN_PIXELS = f"{BOX},label\nc0,20,10,40,40,cyst\nc0,120,60,40,20,mass\nc1,50,25,100,50,mass\n"
CLASSES = ["cyst", "mass"]
OUTCOME = [2 / 3, 1]  # the lesion sensitivity, and the number of false positives


def fill(study, folder, files):
    shutil.rmtree(study.folder / folder, ignore_errors=True)
    for name, text in files.items():
        path = study.folder / folder / f"{name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def yolo(study, labels=LABELS, marks=MARKS, cases=CASES, **settings):
    fill(study, "labels", labels)
    fill(study, "marks", marks)
    usual = {"task": "detection", "split_seed": None, "split_source": "external", "reference": "labels"}
    usual |= {} if "protocol" in settings else {"match": {"iou": 0.5}}
    model = {"predictions": "marks", **settings.pop("model", {})}
    return study.write(cases, model=model, **{"resamples": 20, **usual, **settings})


def outcome(study, target="all"):
    found = study.measure().loc["test", "all", target].estimate
    return [found.filter(like="localization_accuracy").item(), found.filter(like="false_marks").item()]


def checked(study, capsys):
    assert main(["check", str(study.config)]) == 0
    return capsys.readouterr().out


def results_of(first_class):
    rows = [("c0", 0, [20, 10, 40, 40], 0.9), ("c0", 1, [120, 60, 40, 20], 0.6), ("c2", 1, [50, 25, 100, 50], 0.8)]
    return [
        {"image_id": case, "category_id": number + first_class, "bbox": box, "score": score}
        for case, number, box, score in rows
    ]


def test_an_image_without_a_file_has_no_boxes_and_sizes_change_no_overlap(study, capsys):
    in_fractions = yolo(study, classes=CLASSES, protocol="coco").measure().loc["test", "all"].estimate
    assert in_fractions["all", "map"] == pytest.approx((1 + 51 / 101 / 2) / 2)
    said = checked(study, capsys)
    for words in ("2 of 3 evaluated cases had a YOLO file", "0 = cyst, 1 = mass", "with scores", "stay fractions"):
        assert words in said
    assert "not read" not in said

    in_pixels = yolo(study, cases=SIZED_CASES, classes=CLASSES, protocol="coco").measure().loc["test", "all"].estimate
    assert in_pixels.to_dict() == pytest.approx(in_fractions.to_dict(), nan_ok=True)
    lesions = pd.read_csv(study.model_file("lesions.csv"))
    assert lesions[["row", "x", "y", "size"]].to_numpy().tolist()[1] == pytest.approx([2, 140, 70, 40])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1 0.5 0.25 0.5 0.125\r\n\r\n",
        "# class x y w h\n  1.0\t.5\t2.5e-1   0.5 0.125 ",
        "1 0,5 0,25 0,5 0,125",
        "1 0.25 0.1875 0.75 0.1875 0.5 0.3125",
    ],
)
def test_lines_as_programs_and_people_write_them(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert is_yolo_folder(tmp_path)
    (found,) = read_objects(tmp_path, [tmp_path / "a.txt"])
    assert (found.class_number, found.box, found.score) == (1, [0.5, 0.25, 0.5, 0.125], None)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("0 40 30 40 40", "If they are pixels"),
        ("0 0.5 0.5 0.2 0.2 0.9 17", "track ids"),
        ("0 0.5 0.5 0.2", "four or more numbers"),
        ("0 0.5 nan 0.2 0.2", "four or more numbers"),
        ("cyst 0.5 0.5 0.2 0.2", "the number of a class"),
        ("0.5 0.5 0.2 0.2 1", "the number of a class"),
    ],
)
def test_a_bad_line_is_named_only_among_the_ids(tmp_path, line, words):
    (tmp_path / "patient7.txt").write_text(f"0 0.5 0.5 0.2 0.2\n\n{line}\n")
    with pytest.raises(InputError, match=words) as refused:
        read_objects(tmp_path, [tmp_path / "patient7.txt"])
    (problem,) = refused.value.problems
    assert problem.ids == "patient7.txt line 3" and "patient7" not in problem.describe(show_ids=False)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("data.yaml", "nc: 2\nnames: ['no', 010]", ["no", "010"]),
        ("data.yml", "path: x\nnames:\n  1: mass\n  0: cyst", CLASSES),
        ("obj.names", "cyst\r\nmass\r\n\r\n", CLASSES),
        ("data.yaml", "nc: 3\nnames: [cyst, mass]", "`nc` is 3"),
        ("data.yaml", "names: {1: cyst, 2: mass}", "from 0 on"),
        ("data.yaml", "names: [cyst]\nkpt_shape: [4, 2]", "keypoints"),
        ("data.yaml", "names: [cyst", "not valid YAML"),
        ("classes.txt", "cyst\n\nmass", "no name"),
        ("classes.txt", "cyst\nCyst", "listed twice"),
    ],
)
def test_lists_of_classes(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    if isinstance(expected, list):
        assert read_class_names(tmp_path / name) == expected
    else:
        with pytest.raises(InputError, match=expected):
            read_class_names(tmp_path / name)


def test_other_folders_with_text_files_are_not_taken_for_yolo(tmp_path):
    save(tmp_path / "masks" / "c0.png", np.zeros((4, 4), np.uint8))
    (tmp_path / "masks" / "notes.txt").write_text("1 2 3 4 5")
    assert not is_yolo_folder(tmp_path / "masks", may_hold_tables=False)
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "c0.txt").write_text("case_id x y w h\nc0 1 2 3 4")
    assert not is_yolo_folder(tmp_path / "tables")


def test_each_folders_classes_txt_names_its_own_numbers(study):
    labels = {**LABELS, "classes": "cyst\nmass\n"}
    swapped = {case: "".join(f"{1 - int(line[0])}{line[1:]}\n" for line in MARKS[case].splitlines()) for case in MARKS}
    assert outcome(yolo(study, labels, {**swapped, "classes": "mass\ncyst\n"}), "mass") == [0.5, 1]
    assert "its classes.txt lists" in yolo(study, labels, classes=["mass", "cyst"]).refusal()
    study.save("classes.txt", "cyst\nmass\n")
    assert outcome(yolo(study, ignore_classes=["mass"], class_aliases={"cyst": "fluid"}), "fluid") == [1, 0]


def test_a_run_folder_with_images_and_labels_by_split(study, capsys):
    labels = {"test/c0": LABELS["c0"], "test/c1": LABELS["c1"], "train/c9": LABELS["c1"], "README": "Our labels"}
    yolo(study, labels, {f"labels/{case}": text for case, text in MARKS.items()})
    save(study.folder / "marks" / "c0.jpg", np.zeros((8, 8), np.uint8))
    study.save("marks/args.yaml", "conf: 0.001")
    assert outcome(study) == OUTCOME
    said = checked(study, capsys)
    assert "1 row for 1 case that the study does not list" in said
    assert "1 file was not read: 'marks/args.yaml'" in said and "'labels', 1 file was not read" in said


CORNERS = {"c0": "0 0.1 0.1 0.3 0.5 0.9\n1 0.2 0.2 0.8 0.8 0.6\n1 0.1 0.3 0.7 0.8 0.5\n"}
SCORE_FIRST = {"c0": "0 0.99 0.2 0.3 0.2 0.4\n1 0.9 0.7 0.7 0.2 0.2\n1 0.8 0.5 0.5 0.5 0.5\n"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"marks": {**MARKS, "c9": ""}}, "named for no known case ('c9.txt')"),
        ({"marks": {**MARKS, "again/c0": MARKS["c0"]}}, "more than one file"),
        ({"marks": {**MARKS, "c1": LABELS["c1"]}}, "have no score, but the others do (c1.txt line 1)"),
        ({"marks": {"c0": "0 0.2 0.3 0.2 0.4 17"}}, "If it is a track id"),
        ({"marks": CORNERS}, "two corners"),
        ({"marks": SCORE_FIRST}, "the score first"),
        ({"marks": LABELS, "protocol": "coco"}, "`save_conf=True`"),
        ({"labels": MARKS}, "look like predictions"),
        ({"labels": {"x1": LABELS["c1"]}}, "none of the files is named for a case of the test set"),
        ({"labels": {"c0": "0 0.5 0.5 0 0.2"}}, "has no size"),
        ({"model": {"predictions": "labels"}}, "shares its files with the reference"),
        ({"classes": ["cyst"]}, "the class '1' has no name"),
        ({"match": {"mask_iou": 0.5}}, "needs polygons"),
        ({"match": {"distance": 5}}, "needed to measure distances"),
        ({"size_bins": [20]}, "`size_bins`"),
        ({"cases": SIZED_CASES, "image_size": 640}, "not that of the model's input"),
    ],
)
def test_what_would_give_a_wrong_number_is_refused(study, settings, words):
    assert words in yolo(study, **settings).refusal()


def test_predictions_without_scores_have_no_ranking_metric(study):
    unscored = {case: "".join(line[:-4] + "\n" for line in text.splitlines()) for case, text in MARKS.items()}
    assert outcome(yolo(study, marks=unscored)) == OUTCOME
    names = {name.partition("@")[0] for name in study.metrics().index.get_level_values("metric")}
    assert names == {"localization_accuracy", "afp", "missed", "false_marks", "case_sensitivity", "case_specificity"}


def test_a_run_that_was_saved_twice_is_pointed_out(study, capsys):
    yolo(study, marks={case: 2 * text for case, text in MARKS.items()})
    assert "3 lines are copies of another" in checked(study, capsys)


@pytest.mark.slow
def test_polygons_are_compared_as_boxes_or_as_masks(study):
    lower_left = {"c0": "0 0.1 0.1 0.1 0.9 0.9 0.9"}
    upper_right = {"c0": "0 0.1 0.1 0.9 0.1 0.9 0.9 0.8"}
    assert outcome(yolo(study, lower_left, upper_right), "0") == [1, 0]
    as_masks = {"match": {"mask_iou": 0.48}, "image_size": [200, 100]}
    assert outcome(yolo(study, lower_left, upper_right, **as_masks), "0") == [0, 1]
    square = {"c0": "0 0.1 0.1 0.9 0.1 0.9 0.9 0.1 0.9 0.8"}  # the triangle is half of it
    assert outcome(yolo(study, lower_left, square, **as_masks), "0") == [1, 0]
    assert outcome(yolo(study, lower_left, square, **as_masks | {"match": {"mask_iou": 0.52}}), "0") == [0, 1]


def test_yolo_predictions_against_a_table_in_pixels(study):
    settings = {"reference": study.save("lesions.csv", LABELS_IN_PIXELS), "classes": CLASSES}
    assert "the size of each image is needed" in yolo(study, **settings).refusal()
    assert outcome(yolo(study, image_size=[200, 100], **settings)) == OUTCOME
    assert "outside the image" in yolo(study, image_size=[100, 200], **settings).refusal()


@pytest.mark.slow
def test_the_sizes_come_from_upright_images_and_the_report_says_what_was_done(study):
    (study.folder / "images").mkdir()
    rng = np.random.default_rng(0)
    turned = Image.Exif()
    turned[274] = 6
    Image.fromarray(rng.integers(0, 255, (200, 100), np.uint8)).save(study.folder / "images" / "c0.jpg", exif=turned)
    for case in ("c1", "c2"):
        save(study.folder / "images" / f"{case}.png", rng.integers(0, 255, (100, 200), np.uint8))
    yolo(study, reference=study.save("lesions.csv", LABELS_IN_PIXELS), classes=CLASSES, images="images")
    assert outcome(study) == OUTCOME
    assert "An image without a YOLO file was taken to have no finding" in shown(study)


@pytest.mark.slow
def test_yolo_predictions_against_coco_need_the_order_of_the_classes(study):
    content = {
        "images": [{"id": 7 + case, "file_name": f"c{case}.jpg", "width": 200, "height": 100} for case in range(3)],
        "categories": [{"id": 1, "name": "mass"}, {"id": 2, "name": "cyst"}],
        "annotations": [
            {"image_id": 7, "category_id": 2, "bbox": [20, 10, 40, 40]},
            {"image_id": 7, "category_id": 1, "bbox": [120, 60, 40, 20]},
            {"image_id": 8, "category_id": 1, "bbox": [50, 25, 100, 50]},
        ],
    }
    reference = study.save("lesions.json", json.dumps(content))
    assert "nothing says which of the classes" in yolo(study, reference=reference).refusal()
    assert outcome(yolo(study, reference=reference, classes=study.save("data.yaml", "names: [cyst, mass]"))) == OUTCOME


@pytest.mark.slow
def test_coco_results_against_yolo_labels_count_from_0_or_from_1(study):
    def with_results(results, **settings):
        model = {"predictions": study.save("results.json", json.dumps(results))}
        return yolo(study, model=model, **{"cases": SIZED_CASES, "classes": CLASSES, **settings})

    assert outcome(with_results(results_of(0))) == outcome(with_results(results_of(1))) == OUTCOME
    assert "the size of each image is needed" in with_results(results_of(1), cases=CASES).refusal()
    assert "Set `classes`" in with_results(results_of(1), classes=None).refusal()
    only_ones = results_of(0)[1:]
    assert "it is unclear which classes" in with_results(only_ones).refusal()
    assert outcome(with_results(only_ones, class_aliases={1: "mass"})) == [1 / 3, 1]


@pytest.mark.slow
def test_regions_to_ignore_and_only_the_images_with_a_file(study):
    fill(study, "unsure", {"c2": "1 0.5 0.5 0.6 0.6"})
    assert outcome(yolo(study, ignore="unsure")) == [2 / 3, 0]
    assert outcome(yolo(study, only_annotated=True)) == [2 / 3, 0]
    assert outcome(yolo(study, {**LABELS, "c2": ""}, only_annotated=True)) == OUTCOME


@pytest.mark.parametrize(
    ("folder", "rule"), [("labels/test", "build_cohort"), ("marks", "score_cases"), ("marks/labels", "score_cases")]
)
def test_a_changed_added_or_removed_file_causes_a_rerun(study, folder, rule):
    def outdated():
        config = load_config(study.config)
        reruns = Reruns(config.output_dir, InputHashes(hash_store(config.output_dir, config.output_dir)))
        return {job.stage.rule for job in plan_jobs(config, reruns) if job.is_outdated} - {"build_report", "enforce"}

    labels = {f"test/{case}": text for case, text in LABELS.items()}
    marks = {"c0": MARKS["c0"], "labels/c2": MARKS["c2"]}
    yolo(study, labels, marks, classes=study.save("data.yaml", "names: [cyst, mass]")).measure()
    assert outdated() == set()
    file = min((study.folder / folder).glob("*.txt"))
    text = file.read_text()
    file.write_text(text.replace("0.5", "0.4").replace("0.2", "0.1"))
    assert rule in outdated()
    file.unlink()
    assert rule in outdated()
    file.write_text(text)
    assert outdated() == set()
    file.with_name("c3.txt").touch()
    assert rule in outdated()
    file.with_name("c3.txt").unlink()
    study.save("data.yaml", "names: [mass, cyst]")
    assert "build_cohort" in outdated()


@pytest.mark.slow
def test_the_blood_cells_give_pycocotools_values(reference, study):
    folder = reference / "yolo"
    expected = json.loads((folder / "expected.json").read_text())
    shared = {"task": "detection", "split_seed": None, "split_source": "external", "resamples": 20}
    shared |= {"reference": str(folder / "labels"), "classes": str(folder / "data.yaml")}
    sources = {"predictions_txt": "predictions_txt", "predictions_json": "predictions.json"}
    models = {name: {"predictions": str(folder / source)} for name, source in sources.items()}
    assert study.write((folder / "cases.csv").read_text(), protocol="coco", models=models, **shared).assess() == []
    for name in sources:  # pycocotools ranks tied scores by their order in the file, which moves the sixth decimal
        found, known = study.metrics(model=name).loc["test", "all"].estimate, expected[name]
        assert [found["all", "map"], found["macro", "ap@0.5"]] == pytest.approx(
            [known["map"], known["map50"]], abs=1e-5
        )
        assert [found["all", "missed@iou0.5"], found["all", "false_marks@iou0.5"]] == [known["FN50"], known["FP50"]]
        for target, values in known["per_class"].items():
            assert [found[target, "ap"], found[target, "ap@0.5"]] == pytest.approx(list(values.values()), abs=1e-5)

    # The stored counts come from matching in the order of the lines, which falling scores reproduce.
    unscored = folder / "predict_labels_no_conf"
    lines = {path.stem: path.read_text().splitlines() for path in unscored.iterdir()}
    ranked = {case: "".join(f"{line} {1 / rank}\n" for rank, line in enumerate(lines[case], 1)) for case in lines}
    fill(study, "ranked", ranked)
    models = {"ranked": {"predictions": "ranked"}, "unscored": {"predictions": str(unscored)}}
    assert study.write(match={"iou": 0.5}, models=models, **shared).assess() == []
    known = expected["predict_labels_no_conf"]
    n_hits = sum(
        hits_by_overlap(np.loadtxt(path, ndmin=2), folder / "labels" / path.name) for path in unscored.iterdir()
    )
    for name, n_found in (("ranked", known["TP50"]), ("unscored", n_hits)):
        found = study.metrics(model=name).loc["test", "all", "all"].estimate
        errors = [expected["n_boxes"] - n_found, known["n_marks"] - n_found]
        assert found[["missed@iou0.5", "false_marks@iou0.5"]].tolist() == errors


def hits_by_overlap(marks, label_file):
    """Takes the best pair that is left, again and again."""
    labels = np.loadtxt(label_file, ndmin=2)
    boxes = [np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 3:]]) for rows in (marks, labels)]
    overlaps = coco_mask.iou(*boxes, [0] * len(labels)) * (marks[:, :1] == labels[:, 0])
    n_hits = 0
    while overlaps.max() >= 0.5:
        mark, label = np.unravel_index(overlaps.argmax(), overlaps.shape)
        overlaps[mark] = overlaps[:, label] = 0
        n_hits += 1
    return n_hits
