"""Lesion matching, against slow and obvious versions that work on whole masks."""

import math
from itertools import permutations

import numpy as np
import pytest
import surface_distance
from medpy.metric import binary
from scipy import ndimage

from medassay.masks.distances import MaskPair
from medassay.masks.lesions import LesionPair, Matching, Outcome

FOUND, MISSED, FALSE, TOO_SMALL = Outcome


def scattered(rng, shape, n_boxes):
    """Small boxes of the labels 1 to 3, which may touch each other and the edges."""
    mask = np.zeros(shape, np.uint8)
    for _ in range(n_boxes):
        mask[tuple(slice(start, start + rng.integers(1, 5)) for start in rng.integers(shape))] = rng.integers(1, 4)
    return mask


def random_pair(seed, n_boxes):
    rng = np.random.default_rng(seed)
    shape = (26, 19, 12) if seed % 3 else (37, 22)
    reference = scattered(rng, shape, n_boxes)
    prediction = np.maximum(np.roll(reference, 1, axis=0) * (rng.random(shape) < 0.9), scattered(rng, shape, 2))
    order = "CF"[seed % 2]
    return reference.copy(order), prediction.copy(order), (0.8, 1.0, 2.5)[: len(shape)]


def dilated(mask, times):
    return ndimage.binary_dilation(mask, ndimage.generate_binary_structure(mask.ndim, 2), times) if times else mask


def regions(mask, connectivity=26, dilation=0):
    element = ndimage.generate_binary_structure(mask.ndim, {6: 1, 18: 2, 26: 3}[connectivity])
    numbers, n_regions = ndimage.label(dilated(mask, dilation), element)
    return [mask & (numbers == number) for number in range(1, n_regions + 1)]


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def lesions_in(reference, prediction, spacing=1.0, **matching):
    """Each mask is a row of digits."""
    masks = [np.array([[int(digit) for digit in row]], np.uint8) for row in (reference, prediction)]
    found = LesionPair(MaskPair(*masks, (1, spacing)), [1], Matching(**matching)).lesions("border")
    return [(lesion.outcome, lesion.n_reference, lesion.n_predicted) for lesion in found]


@pytest.mark.parametrize("seed", range(36))
def test_any_overlap_follows_the_brats_rule(seed):
    reference, prediction, spacing = random_pair(seed, n_boxes=9)
    dilation = seed % 4
    truth, predicted = np.isin(reference, [1, 3]), np.isin(prediction, [1, 3])
    pieces = regions(predicted)
    expected, used = [], set()
    for lesion in regions(truth, dilation=dilation):
        matches = [number for number, piece in enumerate(pieces) if (piece & dilated(lesion, dilation)).any()]
        used.update(matches)
        union = np.any([np.zeros_like(truth), *(pieces[number] for number in matches)], axis=0)
        outcome, hd95 = FOUND if matches else MISSED, math.nan
        if lesion.sum() * math.prod(spacing) <= 5:
            outcome = TOO_SMALL
        elif matches:
            distances = surface_distance.compute_surface_distances(lesion, union, spacing)
            hd95 = surface_distance.compute_robust_hausdorff(distances, 95)
        expected.append([outcome, lesion.sum(), union.sum(), (lesion & union).sum(), hd95])
        expected[-1] += ndimage.center_of_mass(lesion)
    for number, piece in enumerate(pieces):
        if number not in used:
            expected.append([FALSE, 0, piece.sum(), 0, math.nan, *ndimage.center_of_mass(piece)])

    matching = Matching(min_iou=None, dilation=dilation, min_volume=5, counts_small_false_lesions=True)
    pair = LesionPair(MaskPair(reference, prediction, spacing), [1, 3], matching)
    np.testing.assert_allclose([[*lesion[:-1], *lesion.centre] for lesion in pair.lesions("area")], expected)
    assert pair.n_false_positive == sum(piece.sum() for piece in regions(predicted, 18) if not (piece & truth).any())
    assert pair.n_false_negative == sum(piece.sum() for piece in regions(truth, 18) if not (piece & predicted).any())


@pytest.mark.parametrize("seed", range(36))
def test_one_to_one_gives_the_best_of_all_assignments(seed):
    reference, prediction, spacing = random_pair(seed, n_boxes=3)
    connectivity, dilation, min_iou = (6, 18, 26)[seed // 3 % 3], seed // 18, (0, 0.1, 0.3, 0.5)[seed % 4]
    lesions, pieces = (regions(mask > 0, connectivity, dilation) for mask in (reference, prediction))
    ious = [[iou(lesion, piece) for piece in pieces] + [0] * len(lesions) for lesion in lesions]

    def matches_in(assignment):
        return [(row, column) for row, column in enumerate(assignment) if ious[row][column] >= max(min_iou, 1e-9)]

    assignments = map(matches_in, permutations(range(len(pieces) + len(lesions)), len(lesions)))
    best = max(assignments, key=lambda matches: (len(matches), sum(ious[row][column] for row, column in matches)))

    matching = Matching(min_iou=min_iou, connectivity=connectivity, dilation=dilation)
    result = list(LesionPair(MaskPair(reference, prediction, spacing), [1, 2, 3], matching).lesions("pooled"))
    outcomes = [lesion.outcome for lesion in result]
    assert [outcomes.count(outcome) for outcome in (FOUND, MISSED, FALSE)] == [
        len(best),
        len(lesions) - len(best),
        len(pieces) - len(best),
    ]
    for row, column in best:
        assert result[row].n_both == (lesions[row] & pieces[column]).sum()
        assert result[row].hd95 == pytest.approx(binary.hd95(lesions[row], pieces[column], spacing))


@pytest.mark.parametrize("min_iou", [None, 1.0])
@pytest.mark.parametrize("dilation", [0, 2])
def test_a_perfect_prediction_has_no_missed_or_false_lesion(min_iou, dilation):
    reference, _, spacing = random_pair(1, n_boxes=14)
    matching = Matching(min_iou=min_iou, dilation=dilation)
    lesions = list(LesionPair(MaskPair(reference, reference, spacing), [1, 2, 3], matching).lesions("border"))
    assert len(lesions) > 1
    assert {(lesion.outcome, lesion.n_predicted - lesion.n_both, lesion.hd95) for lesion in lesions} == {(FOUND, 0, 0)}


def test_the_best_pair_gives_way_where_that_finds_two_lesions():
    assert lesions_in("11111111011", "10111111110", min_iou=0.1) == [(FOUND, 8, 1), (FOUND, 2, 8)]


def test_one_prediction_over_two_lesions_finds_one_unless_any_overlap_counts():
    assert lesions_in("111011", "111111", min_iou=0.1) == [(FOUND, 3, 6), (MISSED, 2, 0)]
    assert lesions_in("111011", "111111", min_iou=None) == [(FOUND, 3, 6), (FOUND, 2, 6)]


def test_a_lesion_predicted_in_two_pieces_has_a_false_one_unless_any_overlap_counts():
    assert lesions_in("111111", "111011", min_iou=0.1) == [(FOUND, 6, 3), (FALSE, 0, 2)]
    assert lesions_in("111111", "111011", min_iou=None) == [(FOUND, 6, 5)]


def test_an_iou_of_exactly_the_minimum_is_a_match():
    assert lesions_in("1111111111", "1000000000", min_iou=0.1) == [(FOUND, 10, 1)]
    assert lesions_in("11111111111", "10000000000", min_iou=0.1) == [(MISSED, 11, 0), (FALSE, 0, 1)]


def test_a_small_lesion_excuses_its_prediction_but_takes_none_from_a_larger_lesion():
    assert lesions_in("0110", "1111", min_iou=0.1, min_volume=2) == [(TOO_SMALL, 2, 4)]
    assert lesions_in("110111111", "111100000", min_iou=0.1, min_volume=2) == [(TOO_SMALL, 2, 0), (FOUND, 6, 4)]
    assert lesions_in("0000000", "1100111", min_iou=0.1, min_volume=2) == [(TOO_SMALL, 0, 2), (FALSE, 0, 3)]


def test_a_lesion_of_exactly_the_minimum_volume_is_left_out_despite_a_float32_spacing():
    spacing = float(np.float32(0.8))
    assert lesions_in("11111", "00000", spacing, min_iou=0.1, min_volume=4) == [(TOO_SMALL, 5, 0)]


def test_empty_masks_have_no_lesions():
    assert lesions_in("000", "000", min_iou=None, dilation=2) == []


def test_a_lesions_distance_follows_a_sheared_grid():
    reference, prediction = np.zeros((2, 9, 9), np.uint8)
    reference[2:5, 2:5] = prediction[3:7, 3:7] = 1
    masks = MaskPair(reference, prediction, (1, 1), np.array([[1, 0], [0.6, 0.8]]))
    (lesion,) = LesionPair(masks, [1], Matching(min_iou=0.1)).lesions("border")
    assert lesion.hd95 == pytest.approx(masks.surface_distances([1], "border").hd95())
    assert lesion.hd95 > MaskPair(reference, prediction, (1, 1)).surface_distances([1], "border").hd95()
