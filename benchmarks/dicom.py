"""DICOM structures to masks: an RTSTRUCT's speed beside rt-utils, and the memory that 100 structures of a CT take."""

import json
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid

from harness import REFERENCE, Targets, one_core, timed, use_two_cores
from medassay.formats.dicom.structures import read_dicom_segments

REPEATS = 5
N_STRUCTURES, N_SLICES, SIDE = 100, 300, 512
MAX_MEMORY_MB = 1000


def ours(path: Path, series: Path) -> dict[str, int]:
    """Returns each structure's number of voxels."""
    counts = {}
    for segment in read_dicom_segments(path, sorted(series.iterdir())).segments:
        mask = segment.read()
        counts[segment.name] = 0 if mask is None else int(np.count_nonzero(mask.voxels))
    return counts


def theirs(path: Path, series: Path) -> dict[str, int]:
    from rt_utils import RTStructBuilder

    rtstruct = RTStructBuilder.create_from(str(series), str(path))
    return {name: int(np.count_nonzero(rtstruct.get_roi_mask_by_name(name))) for name in rtstruct.get_roi_names()}


def compare_speed(targets: Targets, scratch: Path) -> None:
    case = REFERENCE / "rtstruct-lung" / "dicom" / "LUNG1-001"
    series = scratch / "lung"
    series.mkdir()
    for path in (case / "image").iterdir():  # rt-utils skips a slice without pixels
        image = pydicom.dcmread(path)
        image.add_new("PixelData", "OW", bytes(image.Rows * image.Columns * image.BitsAllocated // 8))
        image.save_as(series / path.name)
    rtstruct = next((case / "mask").iterdir())

    our_seconds, our_counts = timed(ours, rtstruct, series, repeats=REPEATS)
    their_seconds, their_counts = timed(theirs, rtstruct, series, repeats=REPEATS)
    expected = json.loads((REFERENCE / "rtstruct-lung" / "expected.json").read_text())[case.name]["rois"]
    for name, known in expected.items():
        targets.check(
            f"{name}: {our_counts[name]:,} voxels; plastimatch {known['plastimatch']['voxels']:,}, "
            f"rt-utils {their_counts[name]:,}",
            our_counts[name] == known["voxel_centre_even_odd"]["voxels"],
        )
    targets.check(
        f"RTSTRUCT to {len(expected)} masks: {our_seconds:.2f} s, rt-utils {their_seconds:.2f} s, "
        f"{their_seconds / our_seconds:.1f} times as fast",
        our_seconds < their_seconds,
    )


def item(**elements: Any) -> Dataset:
    """Its sequences have no stated length, as in most real files. pydicom cannot put off parsing those."""
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
        dataset[keyword].is_undefined_length = dataset[keyword].VR == "SQ"
    return dataset


def save(path: Path, sop_class: uid.UID, **elements: Any) -> None:
    dataset = item(SOPClassUID=sop_class, SOPInstanceUID=uid.generate_uid(), FrameOfReferenceUID="1.2", **elements)
    dataset.save_as(path, implicit_vr=True, little_endian=True, enforce_file_format=True)


def write_whole_body(folder: Path) -> None:
    """Writes a series' headers, and the same cylinders as a SEG and as an RTSTRUCT. Each runs through every slice."""
    (folder / "ct").mkdir()
    geometry = {"Rows": SIDE, "Columns": SIDE, "PixelSpacing": [1, 1], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    for z in range(N_SLICES):
        save(folder / "ct" / f"{z}.dcm", uid.CTImageStorage, ImagePositionPatient=[0, 0, z], **geometry)
    radii = dict(enumerate(np.linspace(10, 250, N_STRUCTURES), 1))
    write_seg(folder / "SEG", radii, geometry)
    write_rtstruct(folder / "RTSTRUCT", radii)


def write_seg(path: Path, radii: dict[int, float], geometry: dict[str, Any]) -> None:
    distances = np.hypot(*(np.indices((SIDE, SIDE)) - SIDE / 2))
    discs = [np.packbits(distances < radius, bitorder="little").tobytes() for radius in radii.values()]
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
        )
        for number in radii
        for z in range(N_SLICES)
    ]
    save(
        path,
        uid.SegmentationStorage,
        SegmentationType="BINARY",
        SegmentSequence=[item(SegmentNumber=number) for number in radii],
        NumberOfFrames=len(frames),
        PerFrameFunctionalGroupsSequence=frames,
        BitsAllocated=1,
        BitsStored=1,
        PixelData=b"".join(disc for disc in discs for _ in range(N_SLICES)),
        **geometry,
    )


def write_rtstruct(path: Path, radii: dict[int, float]) -> None:
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    rois = []
    for number, radius in radii.items():
        circle = SIDE / 2 + radius * np.c_[np.cos(angles), np.sin(angles)]
        template = "\\".join(f"{x:.2f}\\{y:.2f}\\Z" for x, y in circle)
        contours = [item(ContourGeometricType="CLOSED_PLANAR") for _ in range(N_SLICES)]
        for z, contour in enumerate(contours):
            # As text, because pydicom would take minutes to make an object of each number. The file holds no VRs.
            contour.add_new("ContourData", "UT", template.replace("Z", str(z)))
        rois.append(item(ReferencedROINumber=number, ContourSequence=contours))
    listed = [item(ROINumber=number, ReferencedFrameOfReferenceUID="1.2") for number in radii]
    save(path, uid.RTStructureSetStorage, StructureSetROISequence=listed, ROIContourSequence=rois)


def read_all(path: Path) -> tuple[int, float, float]:
    """Returns the number of structures that have voxels, the seconds of CPU, and the process's peak memory in MB."""
    started = time.process_time()
    counts = ours(path, path.parent / "ct")
    # Unlike `getrusage`, this does not count the memory of the parent process.
    peak_kb = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return sum(map(bool, counts.values())), time.process_time() - started, peak_kb * 1024 / 1e6


def measure_memory(targets: Targets, scratch: Path) -> None:
    write_whole_body(scratch)
    for path in (scratch / "SEG", scratch / "RTSTRUCT"):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            n_read, seconds, peak_mb = pool.apply(read_all, [path])
        targets.check(
            f"{n_read} structures of a {SIDE} x {SIDE} x {N_SLICES} CT, as {path.name} of "
            f"{path.stat().st_size / 1e6:.0f} MB: {seconds:.0f} s of CPU, {peak_mb:.0f} MB of memory",
            n_read == N_STRUCTURES and peak_mb < MAX_MEMORY_MB,
        )


if __name__ == "__main__":
    use_two_cores()
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch, one_core():
        compare_speed(targets, Path(scratch))
        measure_memory(targets, Path(scratch))
    sys.exit(targets.exit_code)
