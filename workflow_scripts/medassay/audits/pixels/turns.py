"""The ways in which a copy can be flipped or turned by right angles: 7 for an image, and 47 for a volume."""

from functools import cache
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# By whether the rows and columns change places, and then whether the rows and the columns are reversed.
_WORDS_IN_A_PLANE = {
    (False, False, False): "",
    (False, False, True): "flipped left to right",
    (False, True, False): "flipped top to bottom",
    (False, True, True): "turned by 180°",
    (True, False, True): "turned 90° clockwise",
    (True, True, False): "turned 90° anticlockwise",
    (True, True, True): "flipped left to right and turned 90° clockwise",
    (True, False, False): "flipped left to right and turned 90° anticlockwise",
}


class Turn(NamedTuple):
    """How a copy was made from its original: the axes were put in this `order`, and then some were reversed."""

    order: tuple[int, ...]
    reversed_axes: tuple[int, ...]

    def undo(self, copy: NDArray[Any]) -> NDArray[Any]:
        """Returns a view of the copy as its original lay. An axis of channels at the end stays as it is."""
        channel_axes = range(len(self.order), copy.ndim)
        return np.flip(copy, self.reversed_axes).transpose(*np.argsort(self.order), *channel_axes)

    @property
    def words(self) -> str:
        """Words that complete "the copy is". A volume's slices are those along its first axis."""
        is_volume = len(self.order) == 3
        if is_volume and self.order[0] != 0:
            return "mirrored and turned into another plane" if self._mirrors() else "turned into another plane"
        rows, columns = (1, 2) if is_volume else (0, 1)
        in_plane = _WORDS_IN_A_PLANE[
            self.order[rows] != rows, rows in self.reversed_axes, columns in self.reversed_axes
        ]
        if is_volume and 0 in self.reversed_axes:
            return f"{in_plane}, with its slices in reverse order" if in_plane else "stacked in reverse slice order"
        return in_plane

    def _mirrors(self) -> bool:
        n_swaps = sum(first > second for first, second in combinations(self.order, 2))
        return (n_swaps + len(self.reversed_axes)) % 2 == 1


@cache
def all_turns(n_axes: int) -> tuple[Turn, ...]:
    """Returns every turn but the one that changes nothing. Plain flips come first, so that they win a tie."""
    axes = range(n_axes)
    reversals = [subset for size in range(n_axes + 1) for subset in combinations(reversed(axes), size)]
    return tuple(Turn(order, reversed_axes) for order in permutations(axes) for reversed_axes in reversals)[1:]
