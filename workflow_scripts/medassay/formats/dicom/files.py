"""Tells what a DICOM file holds, and whose it is."""

from pathlib import Path
from typing import Literal, NamedTuple

from medassay.formats.dicom.parsing import DicomFile, first_item, open_dicom, refuse_damaged, text_of

Kind = Literal["seg", "rtstruct", "image", "other"]

_AFTER_IMAGE_SIZE = 0x00280012
_AFTER_REFERENCED_FRAMES_OF_REFERENCE = 0x30060011
_KINDS_BY_SOP_CLASS: dict[str, Kind] = {
    "1.2.840.10008.5.1.4.1.1.66.4": "seg",
    "1.2.840.10008.5.1.4.1.1.66.7": "seg",  # a label map
    "1.2.840.10008.5.1.4.1.1.66.5": "other",  # a surface mesh, whose modality is SEG too
    "1.2.840.10008.5.1.4.1.1.481.2": "other",  # a dose, which has rows and columns too
    "1.2.840.10008.5.1.4.1.1.481.3": "rtstruct",
    "1.2.840.10008.5.1.4.1.1.4.2": "other",  # MR spectra, which have rows and columns too
}
_KINDS_BY_MODALITY: dict[str, Kind] = {"SEG": "seg", "RTSTRUCT": "rtstruct", "RTDOSE": "other"}


class Identity(NamedTuple):
    """The identifiers in a file's header, each empty where there is none. They must never reach a result."""

    patient_id: str
    study_uid: str
    series_uid: str
    instance_uid: str
    frame_of_reference_uid: str


def kind_of(path: Path) -> Kind:
    """Returns what a DICOM file holds, from the start of its header. Doses, plans and reports are "other"."""
    with open_dicom(path) as file:
        return read_kind(file)


def read_kind(file: DicomFile) -> Kind:
    """Returns the kind of a file that has just been opened."""
    from pydicom.uid import UID

    header = file.read_before(_AFTER_IMAGE_SIZE)
    sop_class, modality = text_of(header, "SOPClassUID"), text_of(header, "Modality")
    if sop_class in _KINDS_BY_SOP_CLASS:
        return _KINDS_BY_SOP_CLASS[sop_class]
    if modality in _KINDS_BY_MODALITY:
        return _KINDS_BY_MODALITY[modality]
    # A slice that is cut short before its size must not pass for another kind of file, and be left out.
    if "Rows" in header or "Image Storage" in UID(sop_class).name:
        file.required("Rows")
        file.required("Columns")
        return "image"
    if not sop_class and not modality and not file.has_more:
        raise refuse_damaged(file.path)
    return "other"


def identity_of(path: Path) -> Identity:
    """Returns the patient id and the UIDs of a DICOM file."""
    with open_dicom(path) as file:
        read_kind(file)  # which refuses a file that is not DICOM
        header = file.read_before(_AFTER_REFERENCED_FRAMES_OF_REFERENCE)
        frame_of_reference = text_of(header, "FrameOfReferenceUID")
        referenced = first_item(header, "ReferencedFrameOfReferenceSequence")  # where an RTSTRUCT keeps it
        if not frame_of_reference and referenced is not None:
            frame_of_reference = text_of(referenced, "FrameOfReferenceUID")
        return Identity(
            patient_id=text_of(header, "PatientID"),
            study_uid=text_of(header, "StudyInstanceUID"),
            series_uid=text_of(header, "SeriesInstanceUID"),
            instance_uid=text_of(header, "SOPInstanceUID"),
            frame_of_reference_uid=frame_of_reference,
        )
