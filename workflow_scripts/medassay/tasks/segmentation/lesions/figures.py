"""Lesion-wise Dice against Dice."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from medassay.report.canvas import MARKERS, SINGLE_COLUMN, Drawing, Legend, marker_keys, single_plot
from medassay.tasks.segmentation.figures import MOST_VECTOR_POINTS, dot_style


def lesion_dice_against_dice(models: Mapping[str, Sequence[Sequence[float]]]) -> Drawing:
    """Each model's points are a case's Dice and its lesion-wise Dice, for one structure."""
    is_crowded = sum(map(len, models.values())) > MOST_VECTOR_POINTS

    def paint(axes: Axes) -> Sequence[Artist]:
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":", linewidth=0.8)
        for style, points in enumerate(models.values()):
            dice, lesion_dice = np.reshape(points, (-1, 2)).T
            axes.plot(dice, lesion_dice, MARKERS[style], **dot_style(style, size=4, alpha=0.6, as_pixels=is_crowded))
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="Dice coefficient", ylabel="Lesion-wise Dice")
        return marker_keys(len(models))

    return single_plot("", Legend(list(models), SINGLE_COLUMN), paint, height=2.6)
