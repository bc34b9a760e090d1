"""The forest plot of one metric: a row for each site, then their average, and the range for a new site."""

import math
from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from medassay.analyses.sites.pooling import Pooled, Range
from medassay.analyses.sites.scales import PoolingScale
from medassay.report.canvas import (
    COLOURS,
    DOUBLE_COLUMN,
    GREY,
    WIDE,
    X_AXIS,
    Drawing,
    add_axes,
    log_ticks,
    room_for,
    row_height,
    stripe_rows,
)
from medassay.report.lettering import fit
from medassay.report.tables import interval, number

MOST_DRAWN_SITES = 60


@dataclass(frozen=True)
class _Row:
    name: str
    text: str
    kind: Literal["site", "left_out", "average", "new_site"]
    estimate: float | None = None
    limits: Range | None = None
    weight: float = 0.0


def forest_plot(pooled: Pooled, label: str) -> Drawing:
    """`label` names the x axis. A ratio is drawn on a log axis, so that half and double are equally far from 1."""
    rows = _rows(pooled)
    names, texts = [fit(row.name, 1.9, lines=2) for row in rows], [row.text for row in rows]
    height, left, right = len(rows) * row_height(names, 0.24), room_for(names), room_for(texts)
    is_ratio = pooled.ideal == 1 and PoolingScale.of(pooled.metric).name == "log"
    label = fit(f"{label} (log scale)" if is_ratio else label, DOUBLE_COLUMN - left - right)

    def position(value: float) -> float:
        if not is_ratio:
            return value
        return math.log10(value) if value > 0 else math.nan

    def paint(figure: Figure) -> None:
        axes = add_axes(figure, left, X_AXIS, figure.get_figwidth() - left - right, height)
        heaviest = max(row.weight for row in rows) or 1.0
        for y, row in enumerate(rows):
            centre = math.nan if row.estimate is None else position(row.estimate)
            _draw_row(axes, row, y, centre, [position(end) for end in row.limits or ()], row.weight / heaviest)
            axes.annotate(
                row.text,
                (1, y),
                (6, 0),
                xycoords=("axes fraction", "data"),
                textcoords="offset points",
                va="center",
                annotation_clip=False,
            )
        if pooled.ideal is not None:
            axes.axvline(position(pooled.ideal), color=GREY, linestyle="--", linewidth=0.8)
        stripe_rows(axes, names)
        axes.set_xlabel(label)
        if is_ratio:
            log_ticks(axes)

    return Drawing(WIDE, X_AXIS + height + 0.1, paint, [*names, *texts, label])


def _rows(pooled: Pooled) -> list[_Row]:
    rounding, rows = pooled.metric.rounding, []
    for name, value in list(pooled.values.items())[:MOST_DRAWN_SITES]:
        limits = None if value.ci_low is None or value.ci_high is None else (value.ci_low, value.ci_high)
        if value.estimate is None:
            rows.append(_Row(name, "no estimate", "left_out"))
        elif value.se is None:
            rows.append(_Row(name, f"{number(value.estimate, rounding)}, not pooled", "left_out", value.estimate))
        else:
            text = f"{number(value.estimate, rounding)} {interval(value.ci_low, value.ci_high, rounding)}"
            rows.append(_Row(name, text, "site", value.estimate, limits, pooled.weights.get(name, 1.0)))
    if average := pooled.average:
        text = f"{number(average.estimate, rounding)} {interval(*average.interval, rounding)}"
        rows.append(_Row("Average of the sites", text, "average", average.estimate, average.interval))
        if average.new_site:
            text = " to ".join(number(end, rounding) for end in average.new_site)
            rows.append(_Row("Range for a new site", text, "new_site", limits=average.new_site))
    return rows


def _draw_row(axes: Axes, row: _Row, y: int, centre: float, ends: list[float], weight: float) -> None:
    if row.kind == "left_out":
        axes.plot(centre, y, "s", color=GREY, markerfacecolor="white", markersize=4)
    elif row.kind == "site":
        axes.plot(ends, [y] * len(ends), color=COLOURS[0])
        axes.plot(centre, y, "s", color=COLOURS[0], markersize=2.5 + 4.5 * math.sqrt(weight))
    elif row.kind == "average":
        axes.fill([ends[0], centre, ends[1], centre], [y, y - 0.32, y, y + 0.32], color="#222222", linewidth=0)
    else:
        axes.plot(ends, [y, y], color=COLOURS[1], linewidth=4, solid_capstyle="butt")
