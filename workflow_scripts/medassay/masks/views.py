"""Draws slices of a case as small images for a report. Each is returned as a PNG file in base64."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from medassay.cohort.images import ImageFinder, as_stored, is_dicom_case, read_case_volume
from medassay.errors import InputError
from medassay.formats.grids import on_grid_of, upright
from medassay.formats.volume import Array, Volume
from medassay.notes import Note

# Blue and orange, which differ under any colour vision.
REFERENCE_COLOUR = (86, 180, 233)
PREDICTION_COLOUR = (255, 130, 20)
_HEAT_COLOURS = ((0, 0, 0), (90, 20, 110), (200, 60, 80), (250, 150, 30), (255, 255, 190))  # of rising lightness

_OUTPUT_SIDE = 256  # in pixels
_MIN_CROP_PIXELS = 24
_THICK_SLICE_RATIO = 1.2  # to the finest spacing
_WINDOW_PERCENTILES = (1, 99)

# A drawing's palette has its shades first, and then the colours of the two contours.
_N_SHADES = 254
_REFERENCE_INDEX = 254
_PREDICTION_INDEX = 255


class View:
    """Cuts volumes on one grid into slices, turned as a radiologist sees them.

    The slices are those that the scan was acquired in, if one axis is clearly the coarsest. Otherwise they are axial
    or, for a grid without a position in space, across its shortest axis.

    Args:
        spacing: The distance between voxels along each of the grid's axes.

    Attributes:
        pixel: The height and width of a slice's pixels.
    """

    def __init__(self, grid: Volume, spacing: Sequence[float]) -> None:
        order, flipped_after_transposing = upright(grid)
        self._shape = grid.shape
        self._flipped_axes = tuple(order[position] for position in flipped_after_transposing)
        if len(order) == 3:
            slice_axis = _slice_axis(grid, spacing, order)
            order = [slice_axis, *(axis for axis in order if axis != slice_axis)]
        self._order = order
        self.pixel = (spacing[order[-2]], spacing[order[-1]])

    def slices(self, voxels: Array) -> Array:
        """Returns an array on the grid as slices, rows, columns and any channels. A 2D image is one slice."""
        channel_axes = range(len(self._order), voxels.ndim)
        turned = np.flip(voxels, self._flipped_axes).transpose(*self._order, *channel_axes)
        return turned if len(self._order) == 3 else turned[np.newaxis]

    def slice_through(self, index: Array) -> int:
        """Returns which of the `slices` holds the voxel that has this index on the grid."""
        if len(self._order) < 3:
            return 0
        axis = self._order[0]
        if axis in self._flipped_axes:
            return int(self._shape[axis] - 1 - index[axis])
        return int(index[axis])


def _slice_axis(grid: Volume, spacing: Sequence[float], upright_order: list[int]) -> int:
    coarsest_axis = max(upright_order, key=lambda axis: spacing[axis])
    if spacing[coarsest_axis] > _THICK_SLICE_RATIO * min(spacing):
        return coarsest_axis
    if grid.steps is None:
        return int(np.argmin(grid.shape))
    return upright_order[0]


def image_behind(grid: Volume, images: ImageFinder | None, case_id: str) -> tuple[Volume | None, Note | None]:
    """Reads a case's image onto a grid, to draw masks over.

    Args:
        images: The study's images, or None if it has none.

    Returns:
        The image or None, and a note of why it cannot be shown, or None where there is nothing to say.
    """
    if images is None:
        return None, None
    paths = images.readable(case_id)
    if len(paths) != 1:
        return None, Note("IMAGE_NOT_FOUND", "`images` does not have exactly one readable file for the case")
    try:
        image = read_case_volume(paths[0])
        if is_dicom_case(paths[0]) and len(image.shape) == 2 and grid.steps is None and not grid.usual_reader:
            image = as_stored(image)  # the mask is a bitmap or an array, of rows and columns
        image, _ = on_grid_of(grid, image)
    except InputError as error:
        problem = error.problems[0]
        return None, Note("IMAGE_REFUSED", "{cause}", cause=problem.cause, problem_code=problem.code)
    return image, None


class _Crop:
    """A square part of a slice, sampled at the output's size by nearest neighbour.

    Attributes:
        is_on_slice: Which of the output's pixels lie on the slice, which may be narrower than the square.
    """

    def __init__(self, shape: tuple[int, ...], pixel: tuple[float, float], around: Array, context: float) -> None:
        centres = []
        side = _MIN_CROP_PIXELS * min(pixel)
        for indices, length, pixel_size in zip(np.nonzero(around), shape, pixel, strict=True):
            start, stop = (indices.min(), indices.max() + 1) if len(indices) else (0, length)
            centres.append((start + stop) / 2)
            side = max(side, context * (stop - start) * pixel_size)
        side = min(side, max(np.multiply(shape, pixel)))

        height, width = shape
        self._rows = _sampled_indices(centres[0], side / pixel[0], height)
        self._columns = _sampled_indices(centres[1], side / pixel[1], width)
        self.is_on_slice = np.outer(
            (self._rows >= 0) & (self._rows < height), (self._columns >= 0) & (self._columns < width)
        )

    def of(self, plane: Array) -> Array:
        return np.asarray(plane.take(self._rows, 0, mode="clip").take(self._columns, 1, mode="clip"))


def _sampled_indices(centre: float, span: float, length: int) -> Array:
    """The span is moved to lie within the axis or, if it is longer than the axis, centred on it."""
    start = np.clip(centre - span / 2, 0, length - span) if span < length else (length - span) / 2
    indices: Array = np.floor(start + (np.arange(_OUTPUT_SIDE) + 0.5) * span / _OUTPUT_SIDE).astype(int)
    return indices


def contour_image(
    truth: Array, predicted: Array, behind: Array, pixel: tuple[float, float], *, around: Array, context: float
) -> str:
    """Draws the contours of a reference and a prediction over a square crop of their slice.

    Args:
        truth: The reference's mask on the slice.
        predicted: The prediction's mask.
        behind: The image's slice, with any channels last. Without an image, it is a mask, which is drawn in dark grey.
        pixel: The height and width of a pixel.
        around: The mask to centre the crop on. If it is empty, the whole slice is.
        context: How many times as wide as that mask the crop is.
    """
    crop = _Crop(truth.shape, pixel, around, context)
    greys = behind if behind.ndim == 2 else behind[..., :3].mean(axis=-1)
    plane = np.nan_to_num(crop.of(greys).astype(float))
    if behind.dtype == bool:
        black, white = 0, 4  # so that the mask has a quarter of the full brightness
    else:
        black, white = np.percentile(plane[crop.is_on_slice], _WINDOW_PERCENTILES)
    brightness = np.where(crop.is_on_slice, _windowed(plane, black, white), 0)
    canvas = (brightness * (_N_SHADES - 1)).astype(np.uint8)
    # The reference's line is the wider, so that it shows where the two coincide.
    canvas[_contour(crop.of(truth) & crop.is_on_slice, width=4)] = _REFERENCE_INDEX
    canvas[_contour(crop.of(predicted) & crop.is_on_slice, width=2)] = _PREDICTION_INDEX
    grey_palette = np.arange(_N_SHADES).repeat(3).tolist()
    return _palette_png(canvas, [*grey_palette, *REFERENCE_COLOUR, *PREDICTION_COLOUR])


def plain_image(plane: Array, low: float, high: float, pixel: tuple[float, float]) -> str:
    """Draws a whole slice in its true proportions. Three channels are drawn as RGB; of any others, only the first.

    Args:
        low: The value that is drawn black.
        high: The value that is drawn white.
        pixel: The height and width of a pixel.
    """
    levels = (255 * _windowed(plane.astype(float), low, high)).round().astype(np.uint8)
    if levels.ndim > 2 and levels.shape[2:] != (3,):
        levels = levels[..., 0]
    extent = np.multiply(plane.shape[:2], pixel)
    longer_side = min(_OUTPUT_SIDE, max(plane.shape[:2]))
    height, width = np.maximum(1, extent / extent.max() * longer_side).round().astype(int).tolist()
    return png(Image.fromarray(levels).resize((width, height), Image.Resampling.BOX))


def heat_image(heat: Array, region: Array | None, behind: Array | None) -> str:
    """Draws a 2D heat map in colour.

    Args:
        heat: The map, from 0 to 1.
        region: A mask of the same shape, whose contour is drawn.
        behind: A grey image of the same shape, which is blended in.
    """
    stops = np.linspace(0, 1, len(_HEAT_COLOURS))
    colours = np.stack([np.interp(heat, stops, channel) for channel in np.transpose(_HEAT_COLOURS)], axis=-1)
    if behind is not None:
        plane = np.nan_to_num(behind)
        brightness = _windowed(plane, *np.percentile(plane, _WINDOW_PERCENTILES))
        colours = 0.6 * colours + 0.4 * 255 * brightness[..., np.newaxis]
    quantized = Image.fromarray(colours.astype(np.uint8)).quantize(_N_SHADES)
    canvas = np.array(quantized)
    if region is not None:
        canvas[_contour(region, width=2)] = _REFERENCE_INDEX
    # The palette is filled up with black, so that the contour's colour lands on its index.
    n_values = 3 * _N_SHADES
    shades = bytes(quantized.getpalette() or ())[:n_values].ljust(n_values, b"\0")
    return _palette_png(canvas, [*shades, *REFERENCE_COLOUR])


def png(image: Image.Image) -> str:
    """Returns an image as a PNG file in base64."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def _palette_png(indices: Array, palette: list[int]) -> str:
    image = Image.fromarray(indices)
    image.putpalette(palette)
    return png(image)


def _windowed(plane: Array, black: float, white: float) -> Array:
    """Returns each pixel's brightness from 0 to 1."""
    return np.clip((plane - black) / ((white - black) or 1), 0, 1)


def _contour(mask: Array, *, width: int) -> Array:
    """Returns the mask minus its erosion by `width` pixels."""
    eroded = mask
    for _ in range(width):
        framed = np.pad(eroded, 1)
        eroded = eroded & framed[:-2, 1:-1] & framed[2:, 1:-1] & framed[1:-1, :-2] & framed[1:-1, 2:]
    contour: Array = mask & ~eroded
    return contour
