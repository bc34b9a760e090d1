"""A mask or an image in memory, with where its voxels lie and what its labels stand for.

Every reader converts to one convention. Lengths are in mm, and coordinates are RAS, as in NIfTI: x increases to the
right, y to anterior and z to superior. The voxel at index (i, j, k) lies at

    origin + i * steps[0] + j * steps[1] + k * steps[2]

The voxels keep the order of axes that their file has. `formats.grids` reorders them to match another volume.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from medassay.errors import InputError
from medassay.formats.folders import refuse_case_file
from medassay.notes import Note

Array = NDArray[Any]
# Narrows a mask's values to labels. Its second argument is how far the file's scaling may have moved a value.
ToLabels = Callable[[Array, float], Array]

LPS_TO_RAS = (-1, -1, 1)  # ITK's coordinates increase to the left and to posterior
_MAX_RIGHT_ANGLE_COSINE = 1e-3  # beyond it two axes are not at right angles; the rounding in headers stays below it


class Affine(NamedTuple):
    """A grid's position in space, as in `Volume.steps` and `Volume.origin`."""

    steps: Array
    origin: Array


@dataclass(frozen=True)
class Volume:
    """A 2D or 3D mask or image.

    Attributes:
        path: The file that it was read from.
        voxels: Two or three spatial axes, and then channels if `has_channels`. An axis has length 1 only where there
            would otherwise be fewer than two.
        has_channels: Whether the last axis of `voxels` holds channels.
        spacing: The distance between voxels along each spatial axis, or None if the file gives none.
        steps: One row per spatial axis, with the RAS vector from one voxel to the next. It is None if the file has no
            position in space.
        origin: The RAS position of the first voxel. It is None when `steps` is.
        usual_reader: The library that usually reads this format, if the format's axes are x, y and z. It tells the
            likely order of a bare array saved from such a file: nibabel gives (x, y, z), and SimpleITK (z, y, x).
        written_by_itk: Whether the file looks like ITK's output.
        qform: A NIfTI file's second position in space, where it contradicts the first.
        frame_of_reference: A DICOM file's Frame of Reference UID. Positions in two different frames are unrelated.
        omits_empty_slices: Whether the grid spans only the slices with a label, as that of a SEG without its series.
        rounding: How far the file's scale factor may have moved a value.
        meanings: Each label's segment name, or its colour as #rrggbb.
        labels_are_arbitrary: Whether an image library chose the labels, so that only their colours mean anything.
        other_labels: A second number that each label could be read as, such as the grey of a palette index.
        assumptions: What had to be assumed to read the file, for the report's first screen.
    """

    path: Path
    voxels: Array
    has_channels: bool = False
    spacing: tuple[float, ...] | None = None
    steps: Array | None = None
    origin: Array | None = None
    usual_reader: Literal["", "nibabel", "SimpleITK"] = ""
    written_by_itk: bool = False
    qform: Affine | None = None
    frame_of_reference: str = ""
    omits_empty_slices: bool = False
    rounding: float = 0.0
    meanings: Mapping[int, str] = field(default_factory=dict)
    labels_are_arbitrary: bool = False
    other_labels: Mapping[int, int] = field(default_factory=dict)
    assumptions: tuple[Note, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of the spatial axes."""
        if self.has_channels:
            return tuple(self.voxels.shape[:-1])
        return tuple(self.voxels.shape)

    @property
    def is_bare_array(self) -> bool:
        """Whether nothing says which of the axes are spatial, so that a short one may hold channels."""
        return self.spacing is None and not self.usual_reader

    @property
    def sheared_steps(self) -> Array | None:
        """The steps if the axes are not at right angles, as after a gantry tilt, and otherwise None."""
        if self.steps is None:
            return None
        directions = self.steps / np.linalg.norm(self.steps, axis=1, keepdims=True)
        cosines = directions @ directions.T - np.eye(len(directions))
        return self.steps if np.abs(cosines).max() > _MAX_RIGHT_ANGLE_COSINE else None

    @property
    def voxel_size(self) -> float:
        """A voxel's volume or a pixel's area, which is 1 if the file gives no spacing.

        It is the product of the spacings or, under shear, sqrt(det(S @ S.T)) with S the steps.
        """
        steps = self.sheared_steps
        if steps is not None:
            return math.sqrt(np.linalg.det(steps @ steps.T))
        return math.prod(self.spacing or [1])

    def refuse(self, cause: str, remedy: str, *, code: str) -> InputError:
        """Returns the error to raise for a fault in this volume's file."""
        return refuse_case_file(self.path, cause, remedy, code=code)
