"""How many voxels each pair of a reference label and a predicted label shares."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 1 << 18  # voxels at a time, so that the temporaries stay in the processor's cache


class Overlap:
    def __init__(self, reference: NDArray[Any], prediction: NDArray[Any]) -> None:
        """Takes the two maps flat. It counts runs of equal labels, of which there are far fewer than voxels."""
        self.shared: Counter[tuple[int, int]] = Counter()
        for start in range(0, reference.size, BLOCK):
            first, second = reference[start : start + BLOCK], prediction[start : start + BLOCK]
            changes = np.flatnonzero((first[1:] != first[:-1]) | (second[1:] != second[:-1])) + 1
            starts = np.concatenate([[0], changes])
            pairs, which = np.unique(first[starts].astype(np.int64) << 32 | second[starts], return_inverse=True)
            sizes = np.bincount(which, np.diff(starts, append=first.size))
            for pair, size in zip(pairs.tolist(), sizes.tolist(), strict=True):
                self.shared[pair >> 32, pair & 0xFFFFFFFF] += int(size)
        del self.shared[0, 0]
        self.in_reference: Counter[int] = Counter()
        self.in_prediction: Counter[int] = Counter()
        for (label, predicted), size in self.shared.items():
            self.in_reference[label] += size
            self.in_prediction[predicted] += size
        del self.in_reference[0], self.in_prediction[0]

    def sizes(self, labels: Collection[int]) -> tuple[int, int, int]:
        """A structure's voxels in the reference, in the prediction, and in both."""
        own = [label for label in labels if label in self.in_reference]
        predicted = [label for label in labels if label in self.in_prediction]
        both = sum(self.shared[label, other] for label in own for other in predicted)
        return sum(self.in_reference[label] for label in own), sum(map(self.in_prediction.__getitem__, predicted)), both

    def dice(self, label: int, predicted: int) -> float:
        total = self.in_reference[label] + self.in_prediction[predicted]
        return 2 * self.shared[label, predicted] / total if total else 0.0

    def confusions(self) -> list[tuple[int, int]]:
        """The reference labels that another predicted label fits, and fits far better than their own does."""
        return [
            (label, other)
            for label, other in sorted(self.shared)
            if label and other and label != other
            if self.dice(label, other) >= max(0.3, 2 * self.dice(label, label), 2 * self.dice(other, other))
        ]
