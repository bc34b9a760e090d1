"""FROC curves with their bands, and the ROC and precision-recall curves of PI-CAI."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from medassay.report.canvas import (
    CURVE_SIDE,
    GREY,
    SINGLE_COLUMN,
    Drawing,
    Legend,
    Line,
    draw_bands,
    draw_line,
    single_plot,
)

_MOST_TICKS = 9


def froc_curves(
    title: str,
    curves: Mapping[str, Sequence[Sequence[float | None]]],
    *,
    small: bool,
    summaries: Sequence[str] = (),
) -> Drawing:
    """Each point is a rate of false positives, the sensitivity there and its interval.

    Args:
        summaries: What follows each model's name in the legend.
    """

    def paint(axes: Axes) -> Sequence[Artist]:
        points = [np.array(curve, dtype=float) for curve in curves.values()]
        keys = draw_bands(axes, [np.column_stack([np.log2(curve[:, 0]), curve[:, 1:]]) for curve in points])
        rates = points[0][:, 0]
        powers = range(int(np.ceil(np.log2(rates[0]))), int(np.log2(rates[-1])) + 1)
        powers = powers[:: len(powers) // (_MOST_TICKS + 1) + 1]
        axes.set_xticks(powers, [f"1/{2**-power}" if power < 0 else str(2**power) for power in powers])
        axes.set(xlim=np.log2(rates[[0, -1]]), ylim=(0, 1.02))
        axes.set(xlabel="False positives per case (log scale)", ylabel="Sensitivity per lesion")
        axes.grid(color="#eceff2", linewidth=0.7)
        axes.set_axisbelow(True)
        return keys

    legend = Legend(list(curves), SINGLE_COLUMN, summaries)
    if small:
        return single_plot(title, legend, paint, height=2)
    return single_plot(title, legend, paint, height=2.6, width=5.9)


def unit_square_curves(
    title: str, lines: Sequence[Line], x_label: str, y_label: str, *, with_diagonal: bool
) -> Drawing:
    """Each line's data are its points, as x and y from 0 to 1."""

    def paint(axes: Axes) -> Sequence[Artist]:
        if with_diagonal:
            axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, linestyle=":")
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.02), xlabel=x_label, ylabel=y_label)
        return [draw_line(axes, line, [x for x, _ in line.data], [y for _, y in line.data]) for line in lines]

    return single_plot(title, Legend.of_lines(lines), paint, height=CURVE_SIDE)
