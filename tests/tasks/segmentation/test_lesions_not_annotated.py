"""A structure that nobody drew says nothing about lesions."""

import pytest

import scans


@pytest.mark.parametrize("structures", [None, {"liver": "liver", "tumour": "tumour"}])
def test_it_does_not_count_as_a_case_without_lesions(study, structures):
    drawn, elsewhere = scans.square((20, 20, 20), 2, 8), scans.square((20, 20, 20), 12, 18)
    for case in ("c0", "c1"):
        for path in (f"ref/{case}/liver", f"pred/{case}/liver"):
            scans.save(study.folder / f"{path}.nii.gz", drawn)
        scans.save(study.folder / f"pred/{case}/tumour.nii.gz", elsewhere)
    scans.save(study.folder / "ref/c0/tumour.nii.gz", drawn)
    scans.write(study, lesions="brats2023_met", missing_structures="not_annotated", structures=structures)

    undrawn = scans.per_case(study).set_index(["case_id", "target"]).loc["c1", "tumour"]
    assert undrawn["n_found_lesions":].isna().all()
    tumour = study.metrics().loc["test", "all", "tumour"].estimate
    assert tumour[["lesion_dice", "false_lesions_per_case", "false_positive_volume"]].tolist() == [0, 1, 0.216]
