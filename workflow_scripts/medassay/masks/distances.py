"""Measures the distances between two masks' surfaces, under the three conventions in use."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from medassay.masks.surfaces import FramedMap, Surface
from medassay.stats.arrays import Floats, Ints

_TOLERANCE_SLACK = 1 + 1e-6  # a header's float32 spacing of 0.8 is a little more than a tolerance of 0.8
_WORTH_COMPILED_CODE = 10_000  # points on a surface; Numba takes half a second to import


class Boundary(NamedTuple):
    """A structure's boundary metrics. The three distances are in the unit of the spacing."""

    hd95: float  # the 95th-percentile Hausdorff distance
    hausdorff: float
    assd: float  # the average symmetric surface distance
    nsd: float  # the normalised surface Dice, which is NaN without a tolerance


@dataclass(frozen=True)
class SurfaceDistances:
    """The distance from each point of either surface to the other. Points have areas only by the convention "area"."""

    from_reference: Floats
    from_prediction: Floats
    reference_areas: Floats | None
    predicted_areas: Floats | None
    convention: str

    @cached_property
    def pooled(self) -> Floats:
        return np.concatenate([self.from_reference, self.from_prediction])

    @cached_property
    def pooled_areas(self) -> Floats | None:
        if self.reference_areas is None or self.predicted_areas is None:
            return None
        return np.concatenate([self.reference_areas, self.predicted_areas])

    def hd95(self) -> float:
        if self.convention == "pooled":
            return _percentile_95(self.pooled, None)
        return max(
            _percentile_95(self.from_reference, self.reference_areas),
            _percentile_95(self.from_prediction, self.predicted_areas),
        )

    def mean(self) -> float:
        return float(np.average(self.pooled, weights=self.pooled_areas))

    def share_within(self, tolerance: float) -> float:
        return float(np.average(self.pooled <= tolerance * _TOLERANCE_SLACK, weights=self.pooled_areas))


class MaskPair:
    """A reference label map and a predicted one, on the same grid.

    Args:
        spacing: The distance between voxels along each axis.
        sheared_steps: If the axes are not at right angles, one row per axis with the vector from one voxel to the next.

    Attributes:
        voxel_size: A voxel's volume, or a pixel's area.
        diagonal: The length of the whole grid's diagonal.
    """

    def __init__(
        self,
        reference: NDArray[Any],
        prediction: NDArray[Any],
        spacing: Sequence[float],
        sheared_steps: Floats | None = None,
    ) -> None:
        first_axis_is_fastest = abs(reference.strides[0]) < abs(reference.strides[-1])
        order: Literal["C", "F"] = "F" if first_axis_is_fastest else "C"
        self.reference = FramedMap(reference, order)
        self.prediction = FramedMap(prediction, order)
        self.spacing = tuple(spacing)
        self._sheared_steps = sheared_steps
        self._is_sheared = sheared_steps is not None
        self._steps = _triangular_steps(spacing, sheared_steps)
        self.voxel_size = float(np.prod(np.diag(self._steps)))
        self.diagonal = float(np.linalg.norm(self._coordinates(np.array([reference.shape]))))

    def of_voxels(self, reference: Ints, prediction: Ints) -> "MaskPair":
        """Returns a pair of masks with only these voxels, as the label 1, cropped to the box that holds them.

        Each argument has one row per voxel, with its index along each axis.
        """
        corner = np.minimum(reference.min(axis=0), prediction.min(axis=0))
        far_corner = np.maximum(reference.max(axis=0), prediction.max(axis=0))
        masks = np.zeros((2, *(far_corner - corner + 1)), dtype=np.uint8)
        for mask, voxels in zip(masks, (reference, prediction), strict=True):
            mask[tuple((voxels - corner).T)] = 1
        return MaskPair(masks[0], masks[1], self.spacing, self._sheared_steps)

    def boundary(self, labels: Sequence[int], convention: str, tolerance: float | None) -> Boundary:
        """Returns the boundary metrics of a structure that both maps have.

        Let d(R, P) be the distances from each point of the reference's surface to the nearest of the prediction's,
        d(P, R) the reverse, and D the two pooled. Then:

            HD95 = max(95th percentile of d(R, P), 95th percentile of d(P, R))
            Hausdorff = max(D)
            ASSD = mean(D)
            NSD = the share of D that is at most the tolerance

        Args:
            labels: The labels whose union is the structure.
            convention: With "border", the points are the border voxels, as in MONAI. "pooled" is the same, but HD95 is
                the 95th percentile of D, as in MedPy. With "area", the points are surface elements, and each distance
                is weighted by its element's area (Nikolov et al. 2021).
            tolerance: The NSD's tolerance, in the unit of the spacing.
        """
        distances = self.surface_distances(labels, convention)
        nsd = np.nan if tolerance is None else distances.share_within(tolerance)
        return Boundary(distances.hd95(), float(distances.pooled.max()), distances.mean(), nsd)

    def surface_distances(self, labels: Sequence[int], convention: str) -> SurfaceDistances:
        """Returns the distances that the boundary metrics sum up. The arguments are those of `boundary`."""
        reference = self._surface(self.reference, labels, convention)
        prediction = self._surface(self.prediction, labels, convention)
        return SurfaceDistances(
            from_reference=self._distances(reference, prediction),
            from_prediction=self._distances(prediction, reference),
            reference_areas=reference.areas,
            predicted_areas=prediction.areas,
            convention=convention,
        )

    def farthest(self, labels: Sequence[int]) -> Ints:
        """Returns the index of the structure's border voxel, in either map, that is farthest from the other's."""
        reference = self.reference.border(labels)
        prediction = self.prediction.border(labels)
        positions = np.concatenate([reference.positions, prediction.positions])
        distances = np.concatenate([self._distances(reference, prediction), self._distances(prediction, reference)])
        index: Ints = self.reference.indices(positions[[distances.argmax()]])[0]
        return index

    def _surface(self, label_map: FramedMap, labels: Sequence[int], convention: str) -> Surface:
        if convention == "area":
            return label_map.elements(labels, self._steps)
        return label_map.border(labels)

    def _coordinates(self, indices: Ints) -> Floats:
        if not self._is_sheared:
            return np.asarray(indices * np.array(self.spacing))
        coordinates: Floats = np.einsum("ij,jk->ik", indices, self._steps)
        return coordinates

    def _distances(self, source: Surface, target: Surface) -> Floats:
        """Returns the distance from each point of one surface to the nearest point of another.

        A quick search answers for the points that are close to the target, and a k-d tree for the rest.
        """
        if len(source.positions) >= _WORTH_COMPILED_CODE and not self._is_sheared:
            distances = self._distances_if_nearby(source.positions, target.positions)
        else:
            distances = _zero_if_shared(source.positions, target.positions)
        is_unknown = np.isnan(distances)
        if is_unknown.any():
            distances[is_unknown] = self._distances_by_tree(source.positions[is_unknown], target.positions)
        return distances

    def _distances_if_nearby(self, sources: Ints, targets: Ints) -> Floats:
        from medassay.masks.nearby import distances_nearby

        shape = self.reference.shape
        spacing = self.spacing
        if self.reference.order == "C":  # the search takes the fastest axis first
            shape = shape[::-1]
            spacing = spacing[::-1]
        return distances_nearby(sources, targets, shape, spacing)

    def _distances_by_tree(self, sources: Ints, targets: Ints) -> Floats:
        from scipy.spatial import cKDTree

        source_points = self._coordinates(self.reference.indices(sources))
        target_points = self._coordinates(self.reference.indices(targets))
        tree = cKDTree(target_points, leafsize=32, balanced_tree=False, compact_nodes=False)
        distances: Floats = tree.query(source_points)[0]
        return distances


def _triangular_steps(spacing: Sequence[float], sheared_steps: Floats | None) -> Floats:
    """Returns the axes' steps as a triangular matrix, with one coordinate per axis. No distance is changed by that."""
    if sheared_steps is None:
        return np.diag(spacing).astype(np.float64)
    return np.linalg.cholesky(sheared_steps @ sheared_steps.T).astype(np.float64)


def _zero_if_shared(sources: Ints, targets: Ints) -> Floats:
    """Returns 0 for each source that is also among the sorted targets, and NaN for the others."""
    candidates = np.minimum(np.searchsorted(targets, sources), len(targets) - 1)
    return np.where(targets[candidates] == sources, 0.0, np.nan)


def _percentile_95(distances: Floats, areas: Floats | None) -> float:
    """Without areas, this interpolates as NumPy does. With them, it is the first distance to reach 95% of the area."""
    if areas is None:
        return float(np.percentile(distances, 95))
    order = np.argsort(distances, kind="stable")
    cumulative_shares = np.cumsum(areas[order]) / areas.sum()
    rank = int(np.searchsorted(cumulative_shares, 0.95 - 1e-12))  # a share of exactly 95% may round down
    return float(distances[order[min(rank, len(order) - 1)]])
