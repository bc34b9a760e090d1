"""A case's structures as separate masks, which may overlap: a DICOM SEG, an RTSTRUCT, or a file for each structure."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from medassay.formats.volume import Volume
from medassay.notes import Note


@dataclass(frozen=True)
class Segment:
    """One structure of a case.

    Attributes:
        name: What the file calls it: a segment's label, an ROI's name or the file's stem.
        number: Its segment or ROI number, or None where it has none.
        read: Returns its mask, in which every voxel but 0 belongs to the structure, or None if it is empty. The mask
            may cover only a box around the structure. It is read on demand, because a hundred masks of a whole CT
            scan do not fit in memory together.
        is_drawn: False for an ROI that has a name but no contours.
    """

    name: str
    number: int | None
    read: Callable[[], Volume | None]
    is_drawn: bool = True


@dataclass(frozen=True)
class Segments:
    """All structures of a case.

    Attributes:
        path: The case's file or folder.
        grid: The voxels that the masks are drawn on. Only its shape and its position in space count. It is None where
            each mask is a file with a whole grid of its own, and `read` then never returns None.
        notes: How the masks were made, for the Methods. Each completes the words "In 3 cases, ...".
    """

    path: Path
    grid: Volume | None
    segments: tuple[Segment, ...]
    notes: tuple[Note, ...] = ()
