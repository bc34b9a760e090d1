"""The pairs of pictures that a split should have kept together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from medassay.io.partitions import EXCLUDED, split_order
from medassay.pixels.neighbours import Signatures, copy_distances, nearest
from medassay.pixels.signatures import SIDES, digests, signatures
from medassay.pixels.sources import Block, Item, Source


class Pair(NamedTuple):
    item: int
    split: str
    other: int  # in an earlier split: train, then val, then test
    other_split: str
    exact: bool
    correlation: float


def find_duplicates(source: Source, *, threads: int = 1) -> list[Pair]:
    """For each picture and each earlier split, its copy or else its nearest near-copy there. Copies come first."""
    hashes: list[bytes] = []
    small: dict[int, Signatures] = {}  # pictures and volumes are compared apart
    has_detail = {n_axes: np.zeros(len(source.items), dtype=bool) for n_axes in SIDES}

    def summarise(block: Block) -> tuple[list[bytes], Signatures]:
        return digests(block), signatures(block)

    for own_hashes, own in source.blocks(summarise, threads):
        rows, n_axes = slice(len(hashes), len(hashes) + len(own)), own.ndim - 1
        if n_axes not in small:
            small[n_axes] = np.zeros((len(source.items), *own.shape[1:]), dtype=np.float16)
        small[n_axes][rows], has_detail[n_axes][rows] = own, own.reshape(len(own), -1).any(axis=1)
        hashes += own_hashes

    pairs: dict[tuple[int, int], Pair] = {}
    for splits in _comparisons(source.items):
        for split, other_split in ((a, b) for i, a in enumerate(splits) for b in list(splits)[:i]):
            # One of each set of copies stands for it, or they would pass for a crowd of look-alikes.
            pool = {hashes[item]: item for item in reversed(splits[other_split])}
            for item in splits[split]:
                if (other := pool.get(hashes[item], item)) != item:
                    pairs.setdefault((item, other), Pair(item, split, other, other_split, True, 1.0))
            rest = [item for item in splits[split] if hashes[item] not in pool]
            for n_axes, own in small.items():
                queries, others = (
                    [i for i in items if has_detail[n_axes][i]] for items in (rest, sorted(pool.values()))
                )
                for item, other, correlation in _near_copies(own, queries, others):
                    pairs.setdefault((item, other), Pair(item, split, other, other_split, False, correlation))
    unordered = {frozenset(key): pair for key, pair in reversed(pairs.items())}  # folds meet a pair from both sides
    return sorted(unordered.values(), key=lambda pair: (not pair.exact, -pair.correlation, pair.item, pair.other))


def has_two_sides(items: Sequence[Item]) -> bool:
    return any(len(splits) > 1 for splits in _comparisons(items))


def _near_copies(small: Signatures, queries: list[int], others: list[int]) -> Iterator[tuple[int, int, float]]:
    if queries and others:
        found, distances = nearest(small, np.array(queries), np.array(others))
        for row in np.flatnonzero(distances[:, 0] <= copy_distances(distances)):
            yield queries[row], int(found[row, 0]), round(1 - float(distances[row, 0]), 5)


def _comparisons(items: Sequence[Item]) -> Iterator[dict[str, list[int]]]:
    """Each fold's splits, in order, with their items. Without folds there is one."""
    for fold in sorted({fold for item in items for _, fold in item.places} - {""}) or [""]:
        splits = defaultdict(list)
        for position, item in enumerate(items):
            for split in {split for split, own in item.places if own in ("", fold)} - {EXCLUDED}:
                splits[split].append(position)
        yield {split: splits[split] for split in sorted(splits, key=split_order)}
