import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import roc_auc_score

from medassay.audits.pixels.duplicates import find_duplicates
from medassay.audits.pixels.neighbours import nearest
from medassay.audits.pixels.signatures import resized, signatures
from medassay.audits.pixels.sources import Item, from_arrays
from medassay.formats.npz import read_members
from studies import binary_tables, codes
from textures import textures


@pytest.fixture
def audit(tmp_path):
    def audit(train, test):
        np.savez(tmp_path / "a.npz", train=train, test=test)
        members = read_members(tmp_path / "a.npz")
        items = [Item(str(i), "", "", [(split, "")]) for split, member in members.items() for i in range(len(member))]
        pairs = find_duplicates(from_arrays(members, items, is_3d=train.ndim == 4, gap="")).pairs
        return {(pair.item - len(train), pair.other): pair.exact for pair in pairs}

    return audit


@given(st.tuples(st.integers(1, 9), st.integers(1, 9)), st.tuples(st.integers(1, 9), st.integers(1, 9)))
def test_resizing_is_the_mean_over_each_area(shape, sides):
    image = np.random.default_rng(0).integers(256, size=shape, dtype="uint8")
    slow = np.kron(image, np.ones(sides)).reshape(sides[0], shape[0], sides[1], shape[1]).mean(axis=(1, 3))
    assert resized(image[None, ..., None], list(sides))[0, ..., 0] == pytest.approx(slow)


def test_neighbours_equal_a_search_of_every_pair():
    images = textures(400, (28, 28))
    neighbours, distances = nearest(signatures(images[..., None]), np.arange(100), np.arange(100, 400))
    slow = 1 - np.corrcoef(images.reshape(400, -1))[:100, 100:]
    assert list(neighbours[:, 0]) == list(100 + slow.argmin(axis=1))
    assert distances[:, :10] == pytest.approx(np.sort(slow, axis=1)[:, :10], abs=1e-3)


def test_copies_that_were_processed_again_are_found_and_nothing_else(audit):
    train, test, rng = textures(300), textures(100, seed=1), np.random.default_rng(0)
    buffer = io.BytesIO()
    Image.fromarray(train[1]).save(buffer, "JPEG", quality=60)
    test[0], test[1], test[2] = train[0], np.array(Image.open(buffer)), train[2] * 0.7 + 30
    test[3] = np.array(Image.fromarray(train[3]).resize((30, 30)).resize((48, 48)))
    test[4], test[5] = (
        (train[4] + rng.normal(0, 6, (48, 48))).clip(0, 255),
        np.array(Image.fromarray(train[5, 1:]).resize((48, 48))),
    )
    train[290:] = train[2]  # a crowd of copies must not pass for look-alikes
    test[99] = test[98]  # within one split a copy is no leak
    assert audit(train, test) == {(i, i): i == 0 for i in range(6)}


def test_a_crowd_of_augmented_copies_does_not_hide_their_source(audit):
    train, test = textures(200), textures(50, seed=1)
    train[:20] = test[0] * np.linspace(0.7, 0.95, 20)[:, None, None]
    assert [item for item, _ in audit(train, test)] == [0]


def test_volumes(audit):
    train, test = textures(60, (24, 24, 24)), textures(20, (24, 24, 24), seed=1)
    test[7], test[8] = train[3], train[4] // 2
    assert audit(train, test) == {(7, 3): True, (8, 4): False}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("ways", [2, 4, 6])
def test_look_alike_shapes_are_no_near_copies(audit, seed, ways):
    """Soft ellipses that vary in only a few ways, so that strangers correlate above 0.99."""
    values = np.zeros((6, 1200, 1, 1))
    values[:ways] = np.random.default_rng(seed).normal(size=(ways, 1200, 1, 1))
    y, x = np.mgrid[-1:1:28j, -1:1:28j]
    y, x = y - 0.04 * values[2], x - 0.04 * values[3] + 0.1 * values[4] * y
    radius = np.hypot(x / (0.6 + 0.05 * values[0]), y / (0.5 + 0.05 * values[1])) + 0.05 * values[5] * x**3
    shapes = 1 / (1 + np.exp(8 * (radius - 1)))
    assert np.median(np.corrcoef(shapes.reshape(1200, -1))[:200, 200:].max(axis=1)) > 0.99
    assert len(audit(shapes[200:], shapes[:200])) <= 1


def test_a_shared_anatomy_does_not_hide_a_copy(audit):
    anatomy = textures(1, seed=9) * 0.93
    train, test = ((anatomy + 0.07 * textures(n, seed=n)).astype("uint8") for n in (300, 100))
    assert np.corrcoef(train[0].ravel(), test[0].ravel())[0, 1] > 0.99
    test[5] = train[9] + (np.random.default_rng(0).random((48, 48)) < 0.1)
    assert audit(train, test) == {(5, 9): False}


def test_tiny_and_blank_sets(audit):
    train, test = textures(3), textures(3, seed=1)
    test[0], test[1], train[1], test[2] = train[0] // 2, 7, 7, 9
    assert audit(train, test) == {(0, 0): False, (1, 1): True}


class TestAFolderOfImages:
    @pytest.fixture(autouse=True)
    def data(self, study):
        self.cases, self.predictions = binary_tables(60)
        self.train, self.test = (self.cases[self.cases.split == split] for split in ("train", "test"))
        self.folder, self.images = (
            study.folder / "images",
            dict(zip(self.cases.case_id, textures(len(self.cases)), strict=True)),
        )
        for case in self.cases.itertuples():
            (self.folder / case.split).mkdir(parents=True, exist_ok=True)
            Image.fromarray(self.images[case.case_id]).save(self.folder / case.split / f"{case.case_id}.png")
        self.source, self.copy = (
            self.train[self.train.label == 0].case_id.iloc[0],
            self.test[self.test.label == 1].case_id.iloc[0],
        )

    def plant(self, change=lambda image: image, ending="png"):
        (self.folder / "test" / f"{self.copy}.png").unlink()
        change(Image.fromarray(self.images[self.source])).save(self.folder / "test" / f"{self.copy}.{ending}")

    def test_a_clean_folder_passes(self, study):
        gate = study.write(self.cases, self.predictions, images="images").audit()
        assert (gate["claims"], gate["not_checked"], gate["duplicates"]) == ([], {}, [])

    @pytest.mark.parametrize(("mode", "ending"), [("RGB", "bmp"), ("RGBA", "png"), ("I;16", "tif"), ("P", "gif")])
    def test_the_same_pixels_in_another_format_block(self, study, mode, ending):
        self.plant(lambda image: image.convert(mode), ending)
        gate = study.write(self.cases, self.predictions, images="images").audit()
        assert codes(gate) == {"DUPLICATE_IMAGES": "Major"}
        assert gate["claims"][0]["finding"] == (
            f"In the test set, 1 of {len(self.test)} images is identical to an image in the training set. "
            "The two images have different labels."
        )
        assert f"{self.copy} and {self.source}" in gate["claims"][0]["detail"]
        assert study.metrics().empty

    @pytest.mark.parametrize("show_ids", [False, True])
    def test_a_near_copy_is_shown_and_the_headline_is_given_without_it(self, study, show_ids):
        self.plant(lambda image: image.resize((100, 100)), "jpg")
        study.write(self.cases, self.predictions, images="images", show_ids=show_ids).assess(with_report=True)
        assert codes(study.split_gate()) == {"NEAR_DUPLICATE_IMAGES": "Minor"}
        rest = self.test[self.test.case_id != self.copy].merge(self.predictions)
        assert study.metrics().estimate["test", "duplicate=no", "1", "auroc"] == pytest.approx(
            roc_auc_score(rest.label, rest.score)
        )
        assert study.report().count("data:image/png") == 2
        assert (self.copy in study.report()) == (self.copy in study.report("results.md")) == show_ids

    def test_cases_that_only_the_splits_list_are_compared(self, study):
        self.plant()
        study.write(
            self.test.drop(columns="split"), self.predictions, images="images", splits=study.save("s.csv", self.cases)
        )
        assert study.audit()["duplicates"][0]["labels_conflict"] is None

    def test_folds_are_compared_one_by_one(self, study):
        self.plant()
        first, second = list(self.train.case_id), list(self.test.case_id)
        splits = study.save(
            "folds.json", json.dumps([{"train": first, "val": second}, {"train": second, "val": first}])
        )
        cases = pd.concat([self.train, self.test]).drop(columns="split")
        gate = study.write(cases, images="images", splits=splits, evaluate_on="val").audit()
        assert len(gate["duplicates"]) == 1
        assert f"2 of {len(cases)} images are identical" in gate["claims"][-1]["finding"]

    def test_files_with_one_name_are_told_apart_by_their_folders(self, study):
        self.plant()
        for path in list(self.folder.rglob("*.png")):
            path.with_suffix("").mkdir()
            path.rename(path.with_suffix("") / "view1.png")
        cases = self.cases.assign(case_id="Set\\" + self.cases.split + "\\" + self.cases.case_id + "\\view1.jpg")
        assert len(study.write(cases, images="images").audit()["duplicates"]) == 1

    def test_what_could_not_be_compared_is_said(self, study):
        study.write(self.cases, self.predictions, images="images")
        (self.folder / "train" / f"{self.source}.png").unlink()
        (self.folder / "test" / f"{self.copy}.png").rename(self.folder / "test" / f"{self.copy}.svs")
        assert (
            "1 case has no file in 'images' and 1 file is in an unsupported format"
            in study.audit()["not_checked"]["DUPLICATE_IMAGES"]
        )
        (self.folder / "test" / f"{self.copy}.png").write_bytes(b"\x89PNG cut short")
        assert f"{self.copy}.png" in study.refusal()
        assert study.metrics().empty
        assert "no such folder" in study.write(images="absent").refusal()

    @pytest.mark.slow
    def test_one_edited_image_reruns_the_audit(self, study):
        assert study.write(self.cases, self.predictions, images="images").run().returncode == 0
        self.plant()
        assert study.run().returncode == 1
        assert study.report().count("data:image/png") == 2
        assert "AUROC" not in study.report()

    def test_without_duplicates_means_without_any(self, study):
        val = self.cases[self.cases.split == "val"].case_id
        for case, gain in zip(val[:4], (1, 1, 0.9, 0.8), strict=True):
            Image.fromarray((self.images[self.copy] * gain).astype("uint8")).save(self.folder / "val" / f"{case}.png")
        study.write(self.cases, self.predictions, images="images", split_source="published", evaluate_on="val")
        assert study.measure().n_cases["val", "duplicate=no", "1", "auroc"] == len(val) - 4

    def test_training_images_that_no_table_lists_are_not_checked(self, study):
        gate = study.write(self.cases.drop(self.train.index), self.predictions, images="images").audit()
        assert "no training case" in gate["not_checked"]["DUPLICATE_IMAGES"]

    def test_a_case_never_borrows_anothers_file(self, study):
        cases = self.cases.assign(case_id=self.cases.split + "/" + self.cases.groupby("split").cumcount().astype(str))
        for old, new in zip(self.cases.itertuples(), cases.case_id, strict=True):
            path = self.folder / old.split / f"{old.case_id}.png"
            path.rename(self.folder / f"{new}.png")
        shutil.rmtree(self.folder / "train")
        gate = study.write(cases, cases[["case_id"]].assign(score=0.5), images="images").audit()
        assert gate["claims"] == []
        assert f"{len(self.train)} cases have no file" in gate["not_checked"]["DUPLICATE_IMAGES"]

    def test_other_kinds_of_file(self, study):
        self.plant(ending="ppm")
        first, second = (self.folder / "test" / case for case in self.test.case_id[self.test.case_id != self.copy][:2])
        for path in (first, second):
            path.with_suffix(".png").unlink()
        image = Image.fromarray(self.images[first.name])
        image.save(first.with_suffix(".tif"), save_all=True, append_images=[image.resize((8, 8))])
        np.save(second, textures(4, (20, 20, 20)))
        gate = study.write(self.cases, self.predictions, images="images").audit()
        assert (len(gate["duplicates"]), gate["not_checked"]) == (1, {})
