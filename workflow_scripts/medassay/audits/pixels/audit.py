"""Gathers the pixel audit's evidence: every pair of copies, and thumbnails of as many as a report can hold."""

from collections import Counter
from typing import Any

import numpy as np
from PIL import Image

from medassay.audits.pixels.duplicates import Pair, find_duplicates, has_two_sides
from medassay.audits.pixels.signatures import resized
from medassay.audits.pixels.sources import Block, Item, Source
from medassay.masks.views import png
from medassay.stats.arrays import Floats

_LONGEST_SIDE = 112  # of a thumbnail, in pixels
_MOST_SHOWN_PAIRS = 200
_MOST_THUMBNAIL_BYTES = 1_500_000


def audit_pixels(source: Source, *, threads: int) -> dict[str, Any]:
    """Compares the images across partitions, and returns the evidence as plain JSON.

    Returns:
        `n_images`, the number of images compared; `not_checked`, why some or all were not; `public_names`, whether
        their names may be shown; `pairs`, with exact copies first and label conflicts first among each kind; `cases`,
        the keys of those with a copy or near-copy in another partition; `images`, the first pairs' thumbnails;
        `shares`, as in `Duplicates`; `split_sizes`, each split's number of images; and `n_with_copy` and
        `n_with_near_copy`, how many of those have one in an earlier split.
    """
    if not has_two_sides(source.items):
        detail = f": {source.gap}" if source.gap else ""
        return _nothing_compared(f"Images were available for fewer than two data sets{detail}.")
    pairs, copied_items, shares = find_duplicates(source, threads=threads)
    pairs.sort(key=lambda pair: (not pair.exact, not _labels_conflict(source, pair)))
    return {
        "n_images": len(source.items),
        "not_checked": f"Not all images could be compared: {source.gap}." if source.gap else "",
        "public_names": source.public_names,
        "pairs": [_pair_to_json(source, pair) for pair in pairs],
        "cases": sorted({source.items[item].case for item in copied_items} - {""}),
        "images": _thumbnail_pairs(source, pairs[:_MOST_SHOWN_PAIRS]),
        "shares": shares,
        "split_sizes": dict(Counter(split for item in source.items for split in _splits_of(item))),
        "n_with_copy": _count_by_split(source, [pair for pair in pairs if pair.exact]),
        "n_with_near_copy": _count_by_split(source, [pair for pair in pairs if not pair.exact]),
    }


def _count_by_split(source: Source, pairs: list[Pair]) -> dict[str, int]:
    """Counts each split's images that are the later one of a pair."""
    affected = set()
    for pair in pairs:
        affected.add((pair.split, pair.item))
        # A pair is listed once, although in another fold the two images may have changed sides.
        if _folds(source, pair.other, pair.split) & _folds(source, pair.item, pair.other_split):
            affected.add((pair.split, pair.other))
    return dict(Counter(split for split, _ in sorted(affected)))


def _splits_of(item: Item) -> list[str]:
    return sorted({split for split, _ in item.memberships})


def _folds(source: Source, item: int, split: str) -> set[str]:
    return {fold for item_split, fold in source.items[item].memberships if item_split == split}


def _nothing_compared(reason: str) -> dict[str, Any]:
    return {"n_images": 0, "not_checked": reason, "public_names": False, "pairs": [], "cases": [], "images": []}


def _labels_conflict(source: Source, pair: Pair) -> bool | None:
    """Whether the two images' labels differ, or None where one is not known."""
    label = source.items[pair.item].label
    other_label = source.items[pair.other].label
    if not label or not other_label:
        return None
    return label.casefold() != other_label.casefold()


def _pair_to_json(source: Source, pair: Pair) -> dict[str, Any]:
    item = source.items[pair.item]
    other = source.items[pair.other]
    return {
        "exact": pair.exact,
        "correlation": pair.correlation,
        "turn": pair.turn.words if pair.turn else "",
        "labels_conflict": _labels_conflict(source, pair),
        "images": [
            {"id": item.name, "split": pair.split, "label": item.label},
            {"id": other.name, "split": pair.other_split, "label": other.label},
        ],
    }


def _thumbnail_pairs(source: Source, pairs: list[Pair]) -> list[list[str]]:
    """Returns the two thumbnails of each pair, for as many pairs as fit in a report."""
    thumbnails = [
        _thumbnail(block) for block in source.take([item for pair in pairs for item in (pair.item, pair.other)])
    ]
    shown = []
    n_bytes = 0
    for first, second in zip(thumbnails[::2], thumbnails[1::2], strict=True):
        n_bytes += len(first) + len(second)
        if n_bytes > _MOST_THUMBNAIL_BYTES:
            break
        shown.append([first, second])
    return shown


def _thumbnail(block: Block) -> str:
    """Returns a block's one image as a PNG in base64."""
    is_volume = block.ndim == 5
    values = _middle_slices(block) if is_volume else _shrunk(block)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    if block.dtype != np.uint8 or values.max() <= 1:
        values = 255 * (values - values.min()) / (np.ptp(values) or 1)
    is_colour = values.shape[-1] == 3
    if not is_colour:
        values = values[..., 0]
    return png(Image.fromarray(values.round().astype(np.uint8)))


def _middle_slices(block: Block) -> Floats:
    """Returns a volume's middle slice along each axis, one above another."""
    side = min(_LONGEST_SIDE // 2, max(block.shape[1:-1]))
    slices = [resized(block.take(block.shape[axis] // 2, axis), [side, side])[0] for axis in (1, 2, 3)]
    return np.concatenate(slices)


def _shrunk(block: Block) -> Floats:
    sides = block.shape[1:-1]
    scale = min(1, _LONGEST_SIDE / max(sides))
    image: Floats = resized(block, [max(1, round(side * scale)) for side in sides])[0]
    return image
