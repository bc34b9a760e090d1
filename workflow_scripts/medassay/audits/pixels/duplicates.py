"""Finds the pairs of images that a split should have kept together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from medassay.audits.pixels.neighbours import (
    Signatures,
    copy_distances,
    growth_of,
    has_enough_neighbours,
    nearest,
    nearness_share,
)
from medassay.audits.pixels.signatures import digests, signatures
from medassay.audits.pixels.sources import Block, Item, Source
from medassay.audits.pixels.turned_copies import TurnedMatch, turned_matches
from medassay.audits.pixels.turns import Turn
from medassay.cohort.partitions import EXCLUDED, split_order
from medassay.grouping import grouped
from medassay.stats.arrays import Bools, Ints


class Pair(NamedTuple):
    """An image and its copy or near-copy in another split. Each is given by its position in the source's items."""

    item: int
    split: str
    other: int  # in an earlier split: train, then val, then test
    other_split: str
    exact: bool
    correlation: float
    turn: Turn | None = None  # what makes the item out of the other, where the two do not lie the same way


class Partition(NamedTuple):
    """A split of one fold, with the positions of its images in the source's items."""

    name: str
    items: list[int]


class _SignatureTable(NamedTuple):
    """The signatures of either the 2D images or the volumes, with one row for every item of the source."""

    signatures: Signatures
    has_detail: Bools  # false for a blank image, and for an item of the other kind


class _Match(NamedTuple):
    """The images of an earlier partition that are copies or near-copies of an item, in one turn or in none."""

    item: int
    others: list[int]  # nearest first
    exact: bool  # this and the correlation are of the nearest
    correlation: float
    turn: Turn | None = None


class _Images(NamedTuple):
    source: Source
    hashes: list[bytes]
    tables: list[_SignatureTable]
    shares: list[float]  # each search adds its `Duplicates.shares`


class Duplicates(NamedTuple):
    """What the search found.

    Attributes:
        pairs: For each image and each earlier split, its copy there or else its nearest near-copy, with exact copies
            first. Of either kind, one that is flipped or turned is taken only if there is no other.
        items: Every image that has a copy or near-copy in another split, whether or not it is in a pair.
        shares: The `nearness_share` of each comparison of two splits that had enough images for one.
    """

    pairs: list[Pair]
    items: set[int]
    shares: list[float]


def find_duplicates(source: Source, *, threads: int = 1) -> Duplicates:
    """Compares the images of each split with those of every earlier split."""
    hashes, tables = _summarise(source, threads)
    images = _Images(source, hashes, tables, [])
    pairs: dict[frozenset[int], Pair] = {}
    copied_hashes: set[bytes] = set()
    for partitions in comparisons(source.items):
        for position, later in enumerate(partitions):
            for earlier in partitions[:position]:
                new_pairs, new_hashes = _compare(later, earlier, images)
                copied_hashes |= new_hashes
                for pair in new_pairs:
                    # Folds meet a pair from both sides, and it is listed once.
                    pairs.setdefault(frozenset((pair.item, pair.other)), pair)
    ordered = sorted(pairs.values(), key=lambda pair: (not pair.exact, -pair.correlation, pair.item, pair.other))
    return Duplicates(ordered, {item for item, digest in enumerate(hashes) if digest in copied_hashes}, images.shares)


def has_two_sides(items: Sequence[Item]) -> bool:
    """Returns whether there are images in two partitions that can be compared."""
    return any(len(partitions) > 1 for partitions in comparisons(items))


def _summarise(source: Source, threads: int) -> tuple[list[bytes], list[_SignatureTable]]:
    """Reads each image once, and returns the hashes and the signatures. 2D images and volumes are compared apart."""
    n_items = len(source.items)
    hashes: list[bytes] = []
    tables: dict[int, _SignatureTable] = {}  # by the number of axes
    for block_hashes, block_signatures in source.blocks(_hashes_and_signatures, threads):
        n_images, *shape = block_signatures.shape
        if len(shape) not in tables:
            empty = np.zeros((n_items, *shape), dtype=np.float16)
            tables[len(shape)] = _SignatureTable(empty, np.zeros(n_items, dtype=bool))
        table = tables[len(shape)]
        rows = slice(len(hashes), len(hashes) + n_images)
        table.signatures[rows] = block_signatures
        table.has_detail[rows] = block_signatures.reshape(n_images, -1).any(axis=1)
        hashes += block_hashes
    return hashes, list(tables.values())


def _hashes_and_signatures(block: Block) -> tuple[list[bytes], Signatures]:
    return digests(block), signatures(block)


def _compare(later: Partition, earlier: Partition, images: _Images) -> tuple[list[Pair], set[bytes]]:
    """Returns the pairs between two partitions, and the hashes of all images that have a copy or near-copy."""
    hashes = images.hashes
    # The first of each set of exact copies stands for it, or they would pass for a crowd of look-alikes.
    first_with_hash = {hashes[item]: item for item in reversed(earlier.items)}
    matches = [
        _Match(item, [first_with_hash[hashes[item]]], exact=True, correlation=1.0)
        for item in later.items
        if hashes[item] in first_with_hash
    ]
    for table in images.tables:
        queries = np.array([item for item in later.items if table.has_detail[item]])
        pool = np.array([item for item in sorted(first_with_hash.values()) if table.has_detail[item]])
        if len(queries) and len(pool):
            matches += _search(table.signatures, queries, pool, images)

    best: dict[int, _Match] = {}
    copied_hashes: set[bytes] = set()
    for match in sorted(matches, key=lambda match: (not match.exact, match.turn is not None)):
        best.setdefault(match.item, match)
        if match.others != [match.item]:  # a case that is listed in both partitions finds itself
            copied_hashes.update(hashes[image] for image in (match.item, *match.others))
    pairs = [
        Pair(item, later.name, match.others[0], earlier.name, match.exact, match.correlation, match.turn)
        for item, match in best.items()
        if match.others[0] != item
    ]
    return pairs, copied_hashes


def _search(signatures: Signatures, queries: Ints, pool: Ints, images: _Images) -> Iterator[_Match]:
    """Yields the near-copies, and then the copies and near-copies that are flipped or turned."""
    neighbours, distances = nearest(signatures, queries, pool)
    growth = growth_of(distances)
    limits = copy_distances(distances, growth, len(queries))
    if has_enough_neighbours(distances):
        images.shares.append(nearness_share(growth, len(queries)))
    is_near = distances <= limits[:, None]
    for row in np.flatnonzero(is_near[:, 0]):
        others = neighbours[row, is_near[row]].tolist()
        yield _Match(int(queries[row]), others, exact=False, correlation=_correlation(distances[row, 0]))

    turned = turned_matches(signatures, queries, pool, limits)
    yield from _exact_when_turned([match for match in turned if match.may_be_exact], pool, images)
    for match in turned:
        if match.others:
            yield _Match(match.item, match.others, False, _correlation(match.distance), match.turn)


def _exact_when_turned(matches: list[TurnedMatch], pool: Ints, images: _Images) -> Iterator[_Match]:
    """Reads these images again, and yields those that have just the pixels of one in the pool once turned back."""
    with_hash = {images.hashes[item]: item for item in pool.tolist()}
    by_item = grouped((match.item, match.turn) for match in matches)
    # An image that has a plain copy there needs no turning, and it may be a symmetric one that matches in every turn.
    items = sorted(item for item in by_item if images.hashes[item] not in with_hash)
    for item, block in zip(items, images.source.take(items), strict=True):
        for turn in by_item[item]:
            (digest,) = digests(turn.undo(block[0])[None])
            if digest in with_hash:
                yield _Match(item, [with_hash[digest]], exact=True, correlation=1.0, turn=turn)


def _correlation(distance: float) -> float:
    return round(1 - float(distance), 5)


def comparisons(items: Sequence[Item]) -> Iterator[list[Partition]]:
    """Yields each fold's partitions in the order train, val, test. A split without folds yields one list."""
    folds = sorted({fold for item in items for _, fold in item.memberships} - {""})
    for fold in folds or [""]:
        members = defaultdict(list)
        for position, item in enumerate(items):
            splits = {split for split, item_fold in item.memberships if item_fold in ("", fold)}
            for split in splits - {EXCLUDED}:
                members[split].append(position)
        yield [Partition(split, members[split]) for split in sorted(members, key=split_order)]
