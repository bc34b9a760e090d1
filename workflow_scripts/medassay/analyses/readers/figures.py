"""The figures of a reader study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from medassay.report.canvas import (
    COLOURS,
    CURVE_SIDE,
    DASHES,
    GREY,
    MARKERS,
    SINGLE_COLUMN,
    X_AXIS,
    Drawing,
    Legend,
    Title,
    add_axes,
    room_for,
    single_plot,
    stripe_rows,
)
from medassay.report.lettering import fit

Point = Sequence[float]  # 1 - specificity, and sensitivity
Curve = Sequence[Sequence[float]]  # those of its points, as two lists

_ROW_HEIGHT, _TALLEST = 0.2, 6.0  # inches


@dataclass(frozen=True)
class Side:
    """A model or an arm in ROC space. `style` is its place among the colours, which is the same in every figure."""

    name: str
    style: int
    curves: Sequence[Curve] = ()
    points: Sequence[Point] = field(default_factory=list)


def roc_space(title: str, models: Sequence[Side], arms: Sequence[Side]) -> Drawing:
    """Returns the models' curves with the readers on them: as points where they gave calls, or else as curves."""

    def paint(axes: Axes) -> Sequence[Artist]:
        axes.plot((0, 1), (0, 1), color=GREY, linewidth=0.8, linestyle=":")
        if len(arms) == 2 and len(arms[0].points) == len(arms[1].points):
            for before, after in zip(arms[0].points, arms[1].points, strict=True):
                axes.plot(*zip(before, after, strict=True), color=GREY, linewidth=0.5)
        keys = [*(_draw_model(axes, model) for model in models), *(_draw_arm(axes, arm) for arm in arms)]
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
        return keys

    legend = Legend([side.name for side in (*models, *arms)], SINGLE_COLUMN)
    return single_plot(title, legend, paint, height=CURVE_SIDE)


def _draw_model(axes: Axes, model: Side) -> Artist:
    colour, marker = COLOURS[model.style], MARKERS[model.style] if model.points else ""
    for x, y in model.curves:
        axes.plot(x, y, color=colour, linestyle=DASHES[model.style], linewidth=1.8, zorder=3)
    for x_of_point, y_of_point in model.points:
        axes.plot(x_of_point, y_of_point, marker, color=colour, markeredgecolor="white", markersize=8, zorder=5)
    return axes.plot([], [], color=colour, linestyle=DASHES[model.style] if model.curves else "", marker=marker)[0]


def _draw_arm(axes: Axes, arm: Side) -> Artist:
    colour, marker = COLOURS[arm.style], MARKERS[arm.style]
    if not arm.points:
        for x, y in arm.curves:
            axes.plot(x, y, color=colour, linestyle=DASHES[arm.style], linewidth=0.7, alpha=0.7)
        return axes.plot([], [], color=colour, linestyle=DASHES[arm.style], linewidth=0.7)[0]
    points = np.array(arm.points)
    (key,) = axes.plot(*points.T, marker, color=colour, markerfacecolor="white", markersize=4, zorder=4)
    axes.plot(*points.mean(axis=0), marker, color=colour, markeredgecolor="white", markersize=8, zorder=5)
    return key


def by_reader(
    title: str,
    axis_label: str,
    rows: Sequence[str],
    arms: Mapping[str, tuple[int, Sequence[float]]],
    models: Mapping[str, tuple[int, float]],
) -> Drawing:
    """Returns a row for each reader, with a marker for each arm, and a line down the rows for each model.

    Args:
        rows: The readers' names, and last that of their mean.
        arms: Each arm's style, and its value in each row, which may be NaN.
        models: Each model's style and value.
    """
    names, axis_label = [fit(row, 1.1, lines=1) for row in rows], fit(axis_label, 2, lines=1)
    left, height = room_for(names), min(_TALLEST, _ROW_HEIGHT * max(len(rows), 4))
    legend, heading = Legend([*models, *arms], SINGLE_COLUMN), Title(title, left=min(left, 0.7))
    below, positions = legend.height + X_AXIS, np.arange(len(rows))

    def paint(figure: Figure) -> None:
        axes = add_axes(figure, left, below, figure.get_figwidth() - left - 0.2, height)
        keys = [axes.axvline(value, color=COLOURS[style], linestyle=DASHES[style]) for style, value in models.values()]
        values = np.array([own for _, own in arms.values()], dtype=float)
        axes.hlines(positions, np.fmin.reduce(values), np.fmax.reduce(values), color=GREY, linewidth=1)
        for style, own in arms.values():
            colour, marker = COLOURS[style], MARKERS[style]
            keys += axes.plot(own[:-1], positions[:-1], marker, color=colour, markerfacecolor="white", markersize=5)
            axes.plot(own[-1], positions[-1], marker, color=colour, markersize=6)
        stripe_rows(axes, names)
        axes.margins(x=0.12)
        axes.set_xlabel(axis_label)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        legend.draw(figure, keys)
        heading.draw(figure)

    texts = [heading.text, axis_label, *names, *legend.entries]
    return Drawing(SINGLE_COLUMN, below + height + heading.height, paint, texts)
