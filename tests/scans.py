"""Small masks and images, saved in each format."""

import nibabel
import numpy as np
import pandas as pd
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy import ndimage


def square(shape=(32, 32), start=2, stop=12, label=1):
    mask = np.zeros(shape, np.uint8)
    mask[(slice(start, stop),) * len(shape)] = label
    return mask


def blobs(rng, shape, n_labels=1):
    """Random smooth regions that touch each other and the edges, and have holes and islands."""
    fields = [ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0.6, 2)) for _ in range(n_labels + 1)]
    return np.argmax([field / field.std() for field in fields], axis=0).astype(np.uint8)


def save(path, values, spacing=None, affine=None):
    """The array's axes are x, y and z, whatever the format's own order."""
    path.parent.mkdir(parents=True, exist_ok=True)
    spacing = spacing or (1,) * min(3, values.ndim)
    if path.name.endswith((".nii", ".nii.gz")):
        affine = np.diag([*spacing, 1, 1][:4]) if affine is None else affine
        nibabel.save(nibabel.Nifti1Image(values, affine, dtype=values.dtype), path)
    elif path.suffix in (".nrrd", ".nhdr", ".mha", ".mhd"):
        image = sitk.GetImageFromArray(values.T)
        image.SetSpacing([float(step) for step in spacing])
        image.SetDirection(np.diag([-1.0, -1.0, 1.0][: values.ndim]).ravel().tolist())
        sitk.WriteImage(image, str(path), useCompression=path.suffix in (".nrrd", ".mha"))
    elif path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".npz":
        np.savez_compressed(path, values)
    elif path.suffix in (".tif", ".tiff"):
        tifffile.imwrite(path, values)
    else:
        Image.fromarray(values).save(path)
    return path


def write(study, references=(), predictions=(), suffix=".npy", header=None, **settings):
    """Cases c0, c1, ... in the folders `ref` and `pred`."""
    for folder, arrays in (("ref", references), ("pred", predictions)):
        for number, values in enumerate(arrays):
            save(study.folder / folder / f"c{number}{suffix}", values, header)
    usual = {"task": "segmentation", "split_seed": None, "split_source": "external", "reference": "ref"}
    model = {"predictions": "pred", **settings.pop("model", {})}
    return study.write(model=model, **{**usual, **settings})


def per_case(study):
    study.measure()
    return pd.read_csv(study.model_file("per_case.csv"), dtype={"case_id": str, "target": str})


def one_case(study):
    (row,) = per_case(study).itertuples()
    return row


def shown(study):
    assert study.assess(with_report=True) == []
    return study.report("results.md")
