"""Writes small synthetic DICOM files: series, radiographs, SEGs and RTSTRUCTs.

Arrays have the axes (column, row, slice), which are x, y and z of an axial series. A `Scan` says where they lie:

    scan = Scan(shape=(12, 10, 5))
    slices = write_series(folder / "ct", scan)
    write_seg(folder / "seg.dcm", scan, {"liver": mask})
    write_rtstruct(folder / "rs.dcm", scan, {"liver": box_contours((2, 3, 1), (6, 8, 4))})

Each writer's further keywords set elements of the header, and None removes one.
"""

from dataclasses import dataclass, field

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

PATIENT_NAME = "Zebedee^Quillon"
LABEL_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.7"


@dataclass(frozen=True)
class Scan:
    """A series' grid, in DICOM's LPS coordinates, and its identifiers. `shear` is a gantry tilt's shift per slice."""

    shape: tuple = (12, 10, 5)
    spacing: tuple = (0.8, 0.6, 2.5)
    origin: tuple = (-20.0, 30.0, -100.0)
    orientation: tuple = (1, 0, 0, 0, 1, 0)
    shear: tuple = (0, 0, 0)
    patient_id: str = "MRN-7741905"
    study_uid: str = field(default_factory=uid.generate_uid)
    series_uid: str = field(default_factory=uid.generate_uid)
    frame_of_reference: str = field(default_factory=uid.generate_uid)

    @property
    def steps(self):
        along_row, along_column = np.reshape(self.orientation, (2, 3)).astype(float)
        steps = np.array([along_row, along_column, np.cross(along_row, along_column)]) * np.c_[list(self.spacing)]
        steps[2] += self.shear
        return steps

    @property
    def affine(self):
        """The RAS affine of a NIfTI file on the same grid."""
        affine = np.eye(4)
        affine[:3] = np.c_[self.steps.T, self.origin] * [[-1], [-1], [1]]
        return affine

    def positions(self, indices):
        return np.asarray(indices) @ self.steps + self.origin


def item(**elements):
    return _with(Dataset(), elements)


def edit(path, change=None, **elements):
    """Rewrites a file with other elements, or after `change(dataset)`."""
    dataset = _with(pydicom.dcmread(path), elements)
    if change:
        change(dataset)
    dataset.save_as(path)
    return path


def write_series(folder, scan, voxels=None, *, pixels=True, **elements):
    """Writes a CT file for each slice, and returns their paths from the first slice to the last."""
    voxels = np.zeros(scan.shape, np.int16) if voxels is None else voxels
    paths = []
    for index in range(scan.shape[2]):
        dataset = _header(scan, uid.CTImageStorage, "CT", scan.series_uid)
        dataset.update(_measures(scan))
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient = _decimals(scan.positions((0, 0, index)))
        dataset.ImageOrientationPatient = _decimals(scan.orientation)
        _set_pixels(dataset, voxels[:, :, index].T[np.newaxis])
        if not pixels:
            del dataset.PixelData
        paths.append(_save(folder / f"IM{index + 1:04}.dcm", dataset, elements))
    return paths


def write_multiframe(path, scan, voxels, *, order=None, slopes=None, **elements):
    """Writes an enhanced CT file, whose frames are the slices in `order`, with a rescale slope for each slice."""
    order = list(range(scan.shape[2]) if order is None else order)
    dataset = _header(scan, uid.EnhancedCTImageStorage, "CT", scan.series_uid)
    _set_frames(dataset, scan, order, _measures(scan))
    _set_pixels(dataset, voxels.T[order])
    for index, groups in zip(order, dataset.PerFrameFunctionalGroupsSequence, strict=True):
        if slopes:
            groups.PixelValueTransformationSequence = [item(RescaleSlope=slopes[index], RescaleIntercept=0)]
    return _save(path, dataset, elements)


def write_radiograph(path, image, scan=None, **elements):
    """Writes an image of rows and columns that has no position in space."""
    scan = scan or Scan()
    dataset = _header(scan, uid.DigitalXRayImageStorageForPresentation, "DX", scan.series_uid)
    del dataset.FrameOfReferenceUID
    _set_pixels(dataset, image[np.newaxis])
    return _save(path, dataset, elements)


def write_seg(path, scan, masks, *, kind="BINARY", omit_empty=True, measures=None, **elements):
    """Writes a SEG whose segments are numbered from 1.

    Args:
        masks: Each segment's name and mask, as a dictionary or as pairs. A FRACTIONAL mask holds 0 to 255.
        kind: BINARY, FRACTIONAL or LABELMAP.
        measures: Changes to the pixel measures, such as `{"SpacingBetweenSlices": None}`.
    """
    named = list(masks.items() if isinstance(masks, dict) else masks)
    is_label_map = kind == "LABELMAP"
    dataset = _header(scan, LABEL_MAP_STORAGE if is_label_map else uid.SegmentationStorage, "SEG")
    dataset.SegmentationType = kind
    dataset.ReferencedSeriesSequence = [item(SeriesInstanceUID=scan.series_uid)]
    dataset.SegmentSequence = [item(SegmentNumber=n, SegmentLabel=name) for n, (name, _) in enumerate(named, 1)]
    volumes = {number: np.asarray(mask, np.uint8) for number, (_, mask) in enumerate(named, 1)}
    if is_label_map:
        dataset.SegmentSequence.insert(0, item(SegmentNumber=0, SegmentLabel="Background"))
        volumes = {None: np.max([number * (mask > 0) for number, mask in volumes.items()], axis=0).astype(np.uint8)}

    every_frame = [(number, index) for number in volumes for index in range(scan.shape[2])]
    filled = [(number, index) for number, index in every_frame if volumes[number][:, :, index].any()]
    frames = filled if omit_empty and filled else every_frame
    _set_frames(dataset, scan, [index for _, index in frames], _with(_measures(scan), measures or {}))
    if not is_label_map:
        for (number, _), groups in zip(frames, dataset.PerFrameFunctionalGroupsSequence, strict=True):
            groups.SegmentIdentificationSequence = [item(ReferencedSegmentNumber=number)]
    values = np.array([volumes[number][:, :, index].T for number, index in frames])
    _set_pixels(dataset, values)
    if kind == "BINARY":
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 1, 1, 0
        dataset.PixelData = np.packbits(values, bitorder="little").tobytes()
    if kind == "FRACTIONAL":
        dataset.SegmentationFractionalType, dataset.MaximumFractionalValue = "PROBABILITY", 255
    return _save(path, dataset, elements)


def write_rtstruct(path, scan, rois, **elements):
    """Writes a structure set whose ROIs are numbered from 1.

    Args:
        rois: Each ROI's name and contours, as a dictionary or as pairs. A contour is its vertices as voxel indices
            (column, row, slice). One of a single vertex is a POINT, and one of two is an open line.
    """
    dataset = _header(scan, uid.RTStructureSetStorage, "RTSTRUCT")
    del dataset.FrameOfReferenceUID
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=scan.series_uid)])
    dataset.ReferencedFrameOfReferenceSequence = [
        item(FrameOfReferenceUID=scan.frame_of_reference, RTReferencedStudySequence=[study])
    ]
    dataset.StructureSetROISequence, dataset.ROIContourSequence = [], []
    for number, (name, contours) in enumerate(rois.items() if isinstance(rois, dict) else rois, 1):
        dataset.StructureSetROISequence.append(
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=scan.frame_of_reference)
        )
        items = [
            item(
                ContourGeometricType={1: "POINT", 2: "OPEN_PLANAR"}.get(len(vertices), "CLOSED_PLANAR"),
                NumberOfContourPoints=len(vertices),
                ContourData=_decimals(scan.positions(vertices)),
            )
            for vertices in contours
        ]
        dataset.ROIContourSequence.append(item(ReferencedROINumber=number, ContourSequence=items or None))
    return _save(path, dataset, elements)


def box_contours(start, stop):
    """The contours around the voxels `[start[0] : stop[0], start[1] : stop[1], start[2] : stop[2]]`."""
    (left, top), (right, bottom) = np.subtract(start[:2], 0.5), np.subtract(stop[:2], 0.5)
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    return [[(x, y, index) for x, y in corners] for index in range(start[2], stop[2])]


def _header(scan, sop_class, modality, series_uid=None):
    return item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(),
        Modality=modality,
        PatientName=PATIENT_NAME,
        PatientID=scan.patient_id,
        PatientBirthDate="19470302",
        StudyInstanceUID=scan.study_uid,
        SeriesInstanceUID=series_uid or uid.generate_uid(),
        FrameOfReferenceUID=scan.frame_of_reference,
    )


def _measures(scan):
    between_columns, between_rows, between_slices = _decimals(scan.spacing)
    return item(
        PixelSpacing=[between_rows, between_columns], SliceThickness=between_slices, SpacingBetweenSlices=between_slices
    )


def _set_frames(dataset, scan, slices, measures):
    dataset.NumberOfFrames = len(slices)
    orientation = item(ImageOrientationPatient=_decimals(scan.orientation))
    dataset.SharedFunctionalGroupsSequence = [
        item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=_decimals(scan.positions((0, 0, index))))])
        for index in slices
    ]


def _set_pixels(dataset, frames):
    if frames.dtype not in (np.uint8, np.uint16):
        frames = frames.astype(np.int16)
    dataset.Rows, dataset.Columns = frames.shape[1:3]
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    if frames.ndim == 4:
        dataset.SamplesPerPixel, dataset.PhotometricInterpretation, dataset.PlanarConfiguration = 3, "RGB", 0
    dataset.BitsAllocated = dataset.BitsStored = 8 * frames.itemsize
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelRepresentation = int(frames.dtype.kind == "i")
    dataset.PixelData = frames.tobytes()


def _decimals(numbers):
    return [f"{number:.9g}" for number in np.ravel(numbers)]


def _with(dataset, elements):
    for keyword, value in elements.items():
        if value is not None:
            setattr(dataset, keyword, value)
        elif keyword in dataset:
            delattr(dataset, keyword)
    return dataset


def _save(path, dataset, elements):
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    _with(dataset, elements).save_as(path, enforce_file_format=True)
    return path
