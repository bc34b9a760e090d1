"""Distributions by structure, and Dice against size."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from medassay.report.canvas import (
    COLOURS,
    DOUBLE_COLUMN,
    MARKERS,
    SINGLE_COLUMN,
    WIDE,
    X_AXIS,
    Drawing,
    Legend,
    add_axes,
    log_ticks,
    marker_keys,
    room_for,
    row_height,
    single_plot,
    stripe_rows,
)
from medassay.report.lettering import fit

# By structure: the five `quartiles` of Dice and of HD95, and `points`, each a case's Dice, HD95 and size.
Distributions = Mapping[str, Mapping[str, Any]]
_DICE, _HD95, _SIZE = range(3)
MOST_VECTOR_POINTS = 600


def every_distribution(models: Mapping[str, Distributions]) -> list[Mapping[str, Any]]:
    """Returns that of each model and structure."""
    return [data for by_structure in models.values() for data in by_structure.values()]


def distributions(structures: Sequence[str], models: Mapping[str, Distributions], unit: str) -> Drawing:
    """Returns a panel for Dice and one for HD95, with a row for each structure. `unit` is that of distances."""
    names = [fit(structure, 2.1, lines=2) for structure in structures]
    height = len(names) * row_height(names, (0.17 if len(names) > 12 else 0.36) * (0.4 + 0.6 * len(models)))
    left, is_tall = room_for(names), len(names) > 20
    legend = Legend(list(models), DOUBLE_COLUMN)
    below = legend.height + X_AXIS

    def paint(figure: Figure) -> None:
        width = (figure.get_figwidth() - 0.5 - left) / 2
        for metric, title in ((_DICE, "Dice coefficient"), (_HD95, f"HD95 ({unit}, log scale)")):
            axes = add_axes(figure, left + metric * (width + 0.3), below, width, height)
            _draw_panel(axes, structures, models, metric)
            stripe_rows(axes, names, labelled=metric == _DICE)
            axes.set_xlabel(title)
            axes.tick_params(axis="x", top=is_tall, labeltop=is_tall)
            if metric == _DICE:
                axes.set_xlim(-0.02, 1.02)
            else:
                _set_distance_axis(axes, max(data["quartiles"][_HD95][4] for data in every_distribution(models)))
        legend.draw(figure, marker_keys(len(models)))

    return Drawing(WIDE, below + height + (0.3 if is_tall else 0.1), paint, [*names, *legend.entries, unit])


def _draw_panel(axes: Axes, structures: Sequence[str], models: Mapping[str, Distributions], metric: int) -> None:
    scale = np.log1p if metric == _HD95 else np.asarray
    n_models, as_pixels = len(models), _is_crowded(models)
    for style, by_structure in enumerate(models.values()):
        shift = 0.8 * ((style + 0.5) / n_models - 0.5)
        rows = {y + shift: by_structure[name] for y, name in enumerate(structures) if name in by_structure}
        middles = np.array(list(rows))
        _, lower, median, upper, _ = scale([data["quartiles"][metric] for data in rows.values()]).reshape(-1, 5).T
        values, heights = [], []
        for middle, data in rows.items():
            for number, point in enumerate(data["points"]):
                values.append(point[metric])
                # They are spread by the golden ratio, which needs no seed and leaves no pattern.
                heights.append(middle + (number * 0.618 + 0.5) % 1 * 0.5 / n_models - 0.25 / n_models)
        axes.barh(middles, upper - lower, 0.7 / n_models, lower, color=COLOURS[style], alpha=0.22)
        dots = dot_style(style, size=3, alpha=0.7, as_pixels=as_pixels)
        axes.plot(scale(values), heights, MARKERS[style], clip_on=False, **dots)
        axes.vlines(median, middles - 0.38 / n_models, middles + 0.38 / n_models, color="black", linewidth=1)


def _set_distance_axis(axes: Axes, largest: float) -> None:
    largest = max(1, largest)
    ticks = [tick for tick in (0, 1, 3, 10, 30, 100, 300, 1000, 3000) if tick <= largest * 1.2]
    axes.set_xticks(np.log1p(ticks), list(map(str, ticks)))
    axes.set_xlim(-0.08, np.log1p(largest * 1.25))


def dice_against_size(models: Mapping[str, Distributions], unit: str) -> Drawing:
    """Returns a dot for each structure that a case's reference has. `unit` is that of sizes."""

    def paint(axes: Axes) -> Sequence[Artist]:
        for style, by_structure in enumerate(models.values()):
            cases = [point for data in by_structure.values() for point in data["points"]]
            points = np.reshape([point for point in cases if point[_SIZE]], (-1, 3))
            dots = dot_style(style, size=4, alpha=0.6, as_pixels=_is_crowded(models))
            axes.plot(np.log10(points[:, _SIZE]), points[:, _DICE], MARKERS[style], **dots)
        log_ticks(axes)
        axes.set(ylim=(-0.03, 1.03), xlabel=f"Reference size ({unit}, log scale)", ylabel="Dice coefficient")
        axes.yaxis.set_major_locator(MaxNLocator(6))
        return marker_keys(len(models))

    return single_plot("", Legend(list(models), SINGLE_COLUMN), paint, height=2.6, width=6.4)


def dot_style(style: int, *, size: float, alpha: float, as_pixels: bool) -> dict[str, Any]:
    return {"color": COLOURS[style], "markersize": size, "alpha": alpha, "markeredgewidth": 0, "rasterized": as_pixels}


def _is_crowded(models: Mapping[str, Distributions]) -> bool:
    return sum(len(data["points"]) for data in every_distribution(models)) > MOST_VECTOR_POINTS
