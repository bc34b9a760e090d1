"""Predictions against their reference values, and the Bland-Altman plot. Segmentation draws its volumes with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from medassay.report.canvas import COLOURS, CURVE_SIDE, GREY, MARKERS, SINGLE_COLUMN, Drawing, Legend, single_plot
from medassay.report.lettering import fit
from medassay.report.tables import number
from medassay.stats.arrays import Floats
from medassay.stats.estimates import Estimate

_MOST_VECTOR_POINTS = 600


@dataclass(frozen=True)
class Scatter:
    """One model's pairs.

    Attributes:
        style: The model's position, so that it looks the same in every figure.
        points: A row a case, with its reference value and its prediction.
        every_model: Those of all the models that are drawn, so that their figures have the same axes.
    """

    title: str
    style: int
    points: Floats
    every_model: Floats
    units: str

    def label(self, words: str) -> str:
        return fit(f"{words} ({self.units})" if self.units else words, CURVE_SIDE, lines=1)


def prediction_against_reference(scatter: Scatter) -> Drawing:
    def paint(axes: Axes) -> Sequence[Artist]:
        ends = _padded(scatter.every_model)
        _draw_dots(axes, scatter, *scatter.points.T)
        equality = axes.plot(ends, ends, color="black", linestyle=":", linewidth=1)
        axes.set(xlim=ends, ylim=ends, xlabel=scatter.label("Reference"), ylabel=scatter.label("Prediction"))
        return equality

    return single_plot(scatter.title, Legend(["Line of equality"], SINGLE_COLUMN), paint, height=CURVE_SIDE)


def bland_altman(
    scatter: Scatter, bias: Estimate, lower: Estimate, upper: Estimate, *, reach: Sequence[float]
) -> Drawing:
    """Returns the differences against the means, with each line's interval as a band.

    Args:
        reach: Further differences that the axis must hold, such as every model's limits.
    """
    names, summaries = ["Bias"], [_shown(bias)]
    if lower.estimate is not None:
        names.append("Limits of agreement")
        summaries.append(f"{_shown(lower)} to {_shown(upper)}")

    def paint(axes: Axes) -> Sequence[Artist]:
        axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
        _draw_dots(axes, scatter, scatter.points.mean(axis=1), np.diff(scatter.points).ravel())
        for row, dash in ((bias, "-"), (lower, "--"), (upper, "--")):
            if row.estimate is not None:
                axes.axhline(row.estimate, color="black", linewidth=1, linestyle=dash)
            if row.ci_low is not None and row.ci_high is not None:
                axes.axhspan(row.ci_low, row.ci_high, color=GREY, alpha=0.25, linewidth=0, zorder=0)
        axes.set(
            xlim=_padded(scatter.every_model.mean(axis=1)),
            ylim=_padded(np.r_[np.diff(scatter.every_model).ravel(), reach, 0]),
            xlabel=scatter.label("Mean of the pair"),
            ylabel=scatter.label("Difference"),
        )
        solid = Line2D([], [], color="black", linewidth=1)
        dashed = Line2D([], [], color="black", linewidth=1, linestyle="--")
        return [solid, dashed][: len(names)]

    return single_plot(scatter.title, Legend(names, SINGLE_COLUMN, summaries), paint, height=CURVE_SIDE)


def _shown(row: Estimate) -> str:
    return "undefined" if row.estimate is None else number(row.estimate, row.definition.rounding)


def _draw_dots(axes: Axes, scatter: Scatter, x: Floats, y: Floats) -> None:
    is_crowded = len(x) > _MOST_VECTOR_POINTS
    axes.plot(
        x,
        y,
        MARKERS[scatter.style],
        color=COLOURS[scatter.style],
        markersize=2.5 if is_crowded else 4,
        alpha=0.35 if is_crowded else 0.6,
        markeredgewidth=0,
        rasterized=is_crowded,
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _padded(values: Floats) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    room = 0.05 * (high - low or abs(high) or 1)
    return low - room, high + room
