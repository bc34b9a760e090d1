"""Matches the lesions of one structure in a reference mask with those in a predicted mask."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from medassay.grouping import grouped
from medassay.masks.distances import MaskPair
from medassay.masks.regions import PackedGrid, Regions
from medassay.stats.arrays import Bools, Ints

_VOLUME_SLACK = 1 + 1e-6  # a header's float32 spacing can put a lesion of exactly the minimum volume just above it

_Pair = tuple[int, int]  # the number of a reference lesion, and that of a predicted one


@dataclass(frozen=True, kw_only=True)
class Matching:
    """What a lesion is, and when it is found.

    Attributes:
        min_iou: Lesions are matched one to one where they overlap with at least this IoU. With None, a reference lesion
            is matched with all the predicted lesions that reach into it once it is dilated, as in BraTS.
        connectivity: The number of neighbours through which a voxel connects: 6, 18 or 26.
        dilation: Regions that connect after this many dilations are one lesion.
        min_volume: A reference lesion up to this volume does not count, and nor does a prediction that matches it.
        counts_small_false_lesions: Whether a false lesion counts even if it is no larger than `min_volume`.
    """

    min_iou: float | None
    connectivity: int = 26
    dilation: int = 0
    min_volume: float = 0
    counts_small_false_lesions: bool = False


class Outcome(IntEnum):
    FOUND = 0
    MISSED = 1
    FALSE = 2
    TOO_SMALL = 3  # and so not counted


class Lesion(NamedTuple):
    """A reference lesion with whatever matches it, or a predicted lesion that matches nothing.

    Attributes:
        n_reference: Its voxels in the reference.
        n_predicted: Its voxels in the prediction.
        n_both: Its voxels in both.
        hd95: The HD95 of a lesion that is found, and otherwise NaN.
        centre: The mean index of its voxels along each axis, in the reference unless it is only predicted.
    """

    outcome: Outcome
    n_reference: int
    n_predicted: int
    n_both: int
    hd95: float
    centre: list[float]


class LesionPair:
    """The lesions of one structure in two label maps, at least one of which has it.

    Args:
        masks: The two label maps.
        labels: The labels whose union is the structure.
        matching: What a lesion is, and when it is found.

    Attributes:
        n_false_positive: The voxels of the connected regions of the prediction that share none with the reference.
        n_false_negative: The voxels of the connected regions of the reference that share none with the prediction.
    """

    def __init__(self, masks: MaskPair, labels: Sequence[int], matching: Matching) -> None:
        self._masks = masks
        self._matching = matching
        reference = masks.reference.voxels(labels)
        prediction = masks.prediction.voxels(labels)
        grid = PackedGrid(reference, prediction, matching.dilation)

        reference_map = grid.region_map(grid.reference, matching.connectivity, 0)
        predicted_map = grid.region_map(grid.prediction, matching.connectivity, 0)
        is_predicted = predicted_map[grid.reference] >= 0
        is_in_reference = reference_map[grid.prediction] >= 0
        self.n_false_negative = _n_in_untouched_regions(reference_map[grid.reference], is_predicted)
        self.n_false_positive = _n_in_untouched_regions(predicted_map[grid.prediction], is_in_reference)

        if matching.dilation:
            reference_map = grid.region_map(grid.reference, matching.connectivity, matching.dilation)
        if matching.dilation and matching.min_iou is not None:
            # Unless both masks are grouped alike, a perfect prediction of a lesion in pieces has false lesions.
            predicted_map = grid.region_map(grid.prediction, matching.connectivity, matching.dilation)
        self._reference = Regions(reference, reference_map[grid.reference])
        self._prediction = Regions(prediction, predicted_map[grid.prediction])

        lesion_reached = reference_map[grid.prediction]  # by each predicted voxel, with the lesions dilated
        self._n_shared = self._count_pairs(lesion_reached, is_in_reference)
        if matching.min_iou is None:
            self._matches = list(self._count_pairs(lesion_reached, lesion_reached >= 0))
        else:
            self._matches = self._match_by_iou(matching.min_iou)

    def lesions(self, surface: str | None) -> Iterator[Lesion]:
        """Yields each reference lesion, and then each predicted lesion that matches none.

        Args:
            surface: The convention for surface distances. None skips them, which is the slow part.
        """
        matches_by_lesion = grouped(self._matches)
        for number in range(len(self._reference)):
            yield self._reference_lesion(number, matches_by_lesion.get(number, []), surface)

        matched = {predicted for _, predicted in self._matches}
        for number in range(len(self._prediction)):
            if number in matched:
                continue
            voxels = self._prediction.voxels_of([number])
            is_counted = self._matching.counts_small_false_lesions or self._is_large_enough(len(voxels))
            outcome = Outcome.FALSE if is_counted else Outcome.TOO_SMALL
            yield Lesion(outcome, 0, len(voxels), 0, math.nan, voxels.mean(axis=0).tolist())

    def _reference_lesion(self, number: int, matches: list[int], surface: str | None) -> Lesion:
        voxels = self._reference.voxels_of([number])
        if not self._is_large_enough(len(voxels)):
            outcome = Outcome.TOO_SMALL
        elif matches:
            outcome = Outcome.FOUND
        else:
            outcome = Outcome.MISSED
        hd95 = math.nan
        if surface and outcome == Outcome.FOUND:
            cropped = self._masks.of_voxels(voxels, self._prediction.voxels_of(matches))
            hd95 = cropped.surface_distances([1], surface).hd95()
        n_predicted = int(self._prediction.sizes[matches].sum())
        n_both = sum(self._n_shared[number, predicted] for predicted in matches)
        return Lesion(outcome, len(voxels), n_predicted, n_both, hd95, voxels.mean(axis=0).tolist())

    def _is_large_enough(self, n_voxels: int) -> bool:
        return n_voxels * self._masks.voxel_size > self._matching.min_volume * _VOLUME_SLACK

    def _count_pairs(self, lesion_reached: Ints, is_counted: Bools) -> Counter[_Pair]:
        """Returns how many of the counted predicted voxels each pair of a reference and a predicted lesion has."""
        n_predicted = len(self._prediction)
        codes = lesion_reached[is_counted].astype(np.int64) * n_predicted + self._prediction.numbers[is_counted]
        codes, sizes = np.unique(codes, return_counts=True)
        pairs = [divmod(code, n_predicted) for code in codes.tolist()]
        return Counter(dict(zip(pairs, sizes.tolist(), strict=True)))

    def _match_by_iou(self, min_iou: float) -> list[_Pair]:
        """A lesion that is too small to count must not take a prediction from one that counts, so it comes second."""
        of_counted = {}
        of_small = {}
        for (lesion, predicted), n_shared in self._n_shared.items():
            n_reference = int(self._reference.sizes[lesion])
            iou = n_shared / (n_reference + int(self._prediction.sizes[predicted]) - n_shared)
            if iou < min_iou:
                continue
            if self._is_large_enough(n_reference):
                of_counted[lesion, predicted] = iou
            else:
                of_small[lesion, predicted] = iou
        matches = _one_to_one(of_counted)
        taken = {predicted for _, predicted in matches}
        return [*matches, *((lesion, predicted) for lesion, predicted in of_small if predicted not in taken)]


def _n_in_untouched_regions(regions: Ints, is_in_other_mask: Bools) -> int:
    """Returns the size of the regions with no voxel in the other mask. Both arguments have an entry for each voxel."""
    sizes = np.bincount(regions)
    sizes[regions[is_in_other_mask]] = 0
    return int(sizes.sum())


def _one_to_one(ious: dict[_Pair, float]) -> list[_Pair]:
    """Returns as many of the pairs as possible with no lesion in two and, of such sets, that with the most IoU."""
    n_by_lesion = Counter(lesion for lesion, _ in ious)
    n_by_predicted = Counter(predicted for _, predicted in ious)
    contested = {pair: iou for pair, iou in ious.items() if n_by_lesion[pair[0]] > 1 or n_by_predicted[pair[1]] > 1}
    matches = [pair for pair in ious if pair not in contested]
    if not contested:
        return matches

    from scipy.optimize import linear_sum_assignment

    lesions, rows = np.unique([lesion for lesion, _ in contested], return_inverse=True)
    predictions, columns = np.unique([predicted for _, predicted in contested], return_inverse=True)
    gains = np.zeros((len(lesions), len(predictions)))
    gains[rows, columns] = len(lesions) + np.array(list(contested.values()))  # one more pair outweighs any IoU
    for row, column in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
        if gains[row, column]:
            matches.append((int(lesions[row]), int(predictions[column])))
    return matches
