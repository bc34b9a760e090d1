"""The figures of OOD detection, abstention and the disagreement between masks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from medassay.report.canvas import (
    COLOURS,
    DASHES,
    GREY,
    MARKERS,
    SINGLE_COLUMN,
    Drawing,
    Legend,
    draw_bands,
    single_plot,
)


def histograms(model: str, data: Mapping[str, Any]) -> Drawing:
    names = ["In-distribution cases", "Out-of-distribution cases"]
    if data["cut"] is not None:
        names.append("Threshold")

    def paint(axes: Axes) -> Sequence[Artist]:
        keys: list[Artist] = [
            axes.stairs(shares, data["edges"], color=COLOURS[style], linestyle=DASHES[style], linewidth=1.4)
            for style, shares in enumerate(data["shares"])
        ]
        if data["cut"] is not None:
            keys.append(axes.axvline(data["cut"], color=GREY, linestyle=":"))
        axes.set(xlabel="Score of the out-of-distribution detector", ylabel="Proportion of cases")
        axes.locator_params(nbins=5)
        return keys

    return single_plot(f"Model {model}", Legend(names, SINGLE_COLUMN), paint, height=1.8, width=4.1)


def risk_curves(title: str, curves: Mapping[str, Sequence[Sequence[float | None]]]) -> Drawing:
    def paint(axes: Axes) -> Sequence[Artist]:
        keys = draw_bands(axes, [np.array(points, dtype=float) for points in curves.values()])
        axes.set(xlabel="Coverage (proportion retained)", ylabel="Risk (mean error)")
        axes.set(xlim=(0, 1), ylim=(0, None))
        axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
        return keys

    return single_plot(title, Legend(list(curves), SINGLE_COLUMN), paint, height=2.1)


def disagreement_against_dice(
    model: str, points: Sequence[Sequence[float]], failure_dice: float, most_disagreement: float | None
) -> Drawing:
    """Each point is a case's disagreement and its Dice. Cases beyond `most_disagreement` are left to a person."""
    disagreement, dice = np.array(points).T
    names = ["Case", f"Failure below {failure_dice:g}"]
    if most_disagreement is not None:
        names.append("Abstention threshold")

    def paint(axes: Axes) -> Sequence[Artist]:
        keys: list[Artist] = [
            *axes.plot(disagreement, dice, MARKERS[0], color=COLOURS[0], markersize=3, alpha=0.6, clip_on=False),
            axes.axhline(failure_dice, color=COLOURS[1], linestyle=DASHES[1], linewidth=1),
        ]
        if most_disagreement is not None:
            keys.append(axes.axvline(most_disagreement, color=GREY, linestyle=":"))
        axes.set(xlabel="Disagreement (1 minus pairwise Dice)", ylabel="Dice of the model", xlim=(0, None), ylim=(0, 1))
        axes.locator_params(axis="x", nbins=5)
        return keys

    return single_plot(f"Model {model}", Legend(names, SINGLE_COLUMN), paint, height=2.1)
