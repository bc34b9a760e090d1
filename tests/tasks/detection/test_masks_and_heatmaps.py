"""Detection from folders of masks, and from heat maps."""

import numpy as np
import pandas as pd
import pytest

import marks
from dicom_files import Scan, write_seg
from marks import BOX, overall
from medassay.masks.heat import cut_boxes
from scans import save, shown, write


def volume(*regions, dtype=np.uint8):
    """Each region is a cube's corner, its side and its value."""
    values = np.zeros((24, 24, 12), dtype)
    for (x, y, z), side, value in regions:
        values[x : x + side, y : y + side, z : z + side] = value
    return values


TRUTH = [volume(((2, 2, 2), 4, 1), ((12, 12, 2), 2, 1)), volume()]
MAPS = [volume(((2, 2, 4), 4, 0.7), dtype=np.float32), volume(((8, 8, 8), 2, 0.4), dtype=np.float32)]


def masks(study, predictions=MAPS, truth=TRUTH, **settings):
    return write(
        study,
        truth,
        predictions,
        ".nii.gz",
        (1, 1, 2),
        **{"task": "detection", "match": {"mask_iou": 1 / 3}, **settings},
    )


def test_a_map_of_scores_against_lesion_masks(study):
    found = overall(masks(study, threshold=0.7))
    assert found[["cpm", "wafroc", "localization_accuracy@mask_iou0.333333", "case_specificity"]].tolist() == [
        0.5,
        0.5,
        0.5,
        1,
    ]
    sizes = pd.read_csv(study.model_file("lesions.csv"))["size"]
    assert (np.pi / 6 * sizes**3).tolist() == pytest.approx([128, 16])
    assert "The largest lesions that m missed" in shown(study) and "data:image/png" in study.report()
    assert overall(masks(study, match={"iou": 0.34}))["cpm"] == 0


def test_a_seg_as_the_reference_gives_the_results_of_its_label_map(study):
    expected = masks(study, structures={"nodule": 1}).metrics_bytes()
    scan = Scan(shape=(24, 24, 12), spacing=(1, 1, 2))
    for number, (truth, scores) in enumerate(zip(TRUTH, MAPS, strict=True)):
        (study.folder / f"ref/c{number}.nii.gz").unlink()
        write_seg(study.folder / f"ref/c{number}.dcm", scan, {"Lung": np.ones_like(truth), "Nodule": truth})
        save(study.folder / f"pred/c{number}.nii.gz", scores, affine=scan.affine)
    assert masks(study, (), (), structures={"nodule": "Nodule"}).metrics_bytes() == expected
    assert "Name the lesions in `structures`" in masks(study, (), ()).refusal()
    assert "Did you mean 'Nodule'" in masks(study, (), (), structures={"nodule": "Nodul"}).refusal()


def test_a_map_of_scores_on_a_finer_grid_is_resampled_if_asked(study):
    expected = masks(study).metrics_bytes()
    finer = np.diag([0.5, 1, 2, 1]) - np.outer([0.25, 0, 0, 0], [0, 0, 0, 1])
    for number, scores in enumerate(MAPS):
        save(study.folder / f"pred/c{number}.nii.gz", np.repeat(scores, 2, axis=0), affine=finer)
    assert "`resample: nearest`" in study.refusal()
    assert masks(study, (), (), resample="nearest").metrics_bytes() == expected
    assert "nearest-neighbour" in shown(study).partition("## Methods")[2]


def test_masks_stay_masks_beside_the_yolo_files_made_from_them(study):
    flat = [mask[:, :, 2] for mask in TRUTH]
    expected = write(study, flat, flat, ".png", task="detection", match={"mask_iou": 0.5}).metrics_bytes()
    study.save("ref/c0.txt", "0 0.5 0.5 0.1 0.1\n")
    assert study.metrics_bytes() == expected


def test_a_softmax_needs_a_threshold(study):
    soft = [scores + np.float32(0.01) for scores in MAPS]
    assert "Set `mask_threshold`" in masks(study, soft).refusal()
    assert overall(masks(study, soft, mask_threshold=0.5))[["cpm", "case_specificity"]].tolist() == [0.5, 1]


def test_instance_labels_are_no_scores_and_keep_touching_lesions_apart(study):
    touching = [volume(((2, 2, 2), 4, 1), ((6, 2, 2), 4, 2)), volume()]
    found = overall(masks(study, [3 * labels for labels in touching], touching, match={"mask_iou": 1}))
    assert "cpm" not in found and found["localization_accuracy@mask_iou1"] == 1
    swapped = [np.where(labels, 3 - labels, 0).astype(np.uint8) for labels in touching]
    assert (
        overall(masks(study, swapped, touching, structures={1: "cyst", 2: "tumour"}), "cyst").filter(like="afp").item()
        == 0.5
    )


def test_a_folder_of_regions_to_ignore(study):
    save(study.folder / "ignore" / "c1.nii.gz", volume(((6, 6, 6), 6, 1)), (1, 1, 2))
    assert overall(masks(study, ignore="ignore"))["case_specificity"] == 1


def test_boxes_are_cut_at_60_and_at_180_of_255():
    heat = np.zeros((20, 30))
    heat[2:10, 3:9] = 61
    heat[4:6, 5:7] = 255
    heat[15:18, 20:25] = 181
    heat[0, 29] = 59
    assert cut_boxes(heat / 7 - 3, (20, 30)) == [(3, 2, 6, 8), (5, 4, 2, 2), (20, 15, 5, 3)]
    assert cut_boxes(np.ones((3, 3)), (9, 9)) == cut_boxes(np.full((3, 3), np.nan), (9, 9)) == []


@pytest.mark.parametrize(
    "layout", ["npz", "{case}__{label}.npy", "{label}/{case}.npy", "{case}/{label}.png", "{case}_{label}.npy"]
)
def test_heat_maps_become_boxes_at_the_images_size(study, layout):
    heat = np.zeros((32, 32), np.uint8)
    heat[4:8, 20:24] = 200
    maps = {("c0", "Mass"): heat, ("c0", "Pleural_Thickening"): heat.T, ("c1", "Mass"): 0 * heat}
    if layout == "npz":
        members = {f"{case}.png__{label}": values for (case, label), values in maps.items()}
        np.savez(study.folder / "maps.npz", **members)
    else:
        for (case, label), values in maps.items():
            save(study.folder / "maps" / layout.format(case=case, label=label), values)
    lesions = f"{BOX},label\nc0,640,128,128,128,Mass\nc1,0,0,99,99,Mass\nc0,640,128,128,128,Pleural Thickening\n"
    model = {"predictions": "maps.npz" if layout == "npz" else "maps"}
    found = marks.write(study, lesions, "", 3, protocol="chestxray8", model=model).measure().loc["test", "all"].estimate
    assert [found["Mass", "localization_accuracy@iou0.7"], found["Mass", "afp@iou0.7"]] == [0.5, 0]
    assert found["Pleural Thickening", "false_marks@iobb0.1"] == 2
    assert all(words in shown(study) for words in ("1 of 3 cases had no heat map", "1 heat map is constant"))
    assert (
        "do not fit within"
        in marks.write(study, lesions, "", 3, protocol="chestxray8", model=model, image_size=224).refusal()
    )
    only = marks.write(study, lesions, "", 3, protocol="chestxray8", model=model, only_annotated=True)
    assert overall(only, "Pleural Thickening")["afp@iobb0.1"] == 1


def test_whole_numbers_that_look_like_scores_are_not_taken_for_labels(study):
    shaded = [(TRUTH[0] * np.random.default_rng(0).integers(150, 200, TRUTH[0].shape)).astype(np.uint8), volume()]
    assert "`scores: score`" in masks(study, shaded).refusal()
    assert overall(masks(study, shaded, model={"scores": "score"}))["cpm"] == 1
