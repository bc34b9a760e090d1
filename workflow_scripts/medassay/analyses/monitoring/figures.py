"""The CUSUM chart, and one metric by period."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import dates as date_axis
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from medassay.analyses.monitoring.wording import chart_name
from medassay.report.canvas import COLOURS, DOUBLE_COLUMN, GREY, SINGLE_COLUMN, WIDE, Drawing, Legend, single_plot
from medassay.stats.estimates import Estimate

_CHART_HEIGHT, _PERIODS_HEIGHT = 2.1, 1.7
_PERIOD_AXIS_LETTERS = 40  # that fit side by side
_LIMIT_DASHES = ("--", ":", "-.")


def cusum_chart(
    title: str,
    charts: Sequence[Mapping[str, Any]],
    paths: Sequence[Mapping[str, Any]],
    signals: Sequence[Mapping[str, Any]],
) -> Drawing:
    """Returns one target's charts on one axis of time, each with its limit, and a ring where it first crossed that."""
    has_one_limit = len({chart["limit"] for chart in charts}) == 1
    names = [chart_name(chart["chart"]) for chart in charts]
    names += ["Limit"] if has_one_limit else [f"Limit for {name.lower()}" for name in names]
    if signals:
        names.append("Signal")

    def paint(axes: Axes) -> Sequence[Artist]:
        keys: list[Artist] = []
        limits: list[Artist] = []
        for style, (chart, path) in enumerate(zip(charts, paths, strict=True)):
            days = np.array(path["dates"], dtype="datetime64[D]")
            marker = "." if len(set(path["dates"])) == 1 else ""
            keys += axes.plot(days, path["values"], color=COLOURS[style], linewidth=1.3 - 0.3 * style, marker=marker)
            colour, dashes = ("black", "--") if has_one_limit else (COLOURS[style], _LIMIT_DASHES[style])
            limits.append(axes.axhline(chart["limit"], color=colour, linestyle=dashes, linewidth=1))
        keys += limits[:1] if has_one_limit else limits
        limit_of = {chart["chart"]: chart["limit"] for chart in charts}
        if signals:
            days = np.array([signal["date"] for signal in signals], dtype="datetime64[D]")
            heights = [limit_of[signal["chart"]] for signal in signals]
            keys += axes.plot(days, heights, "o", color="black", markerfacecolor="none", markersize=9)
        _label_dates(axes)
        axes.set_ylim(0, 1.12 * max(max(chart["limit"], chart["highest"]) for chart in charts))
        axes.set(xlabel="Date of the case", ylabel="Cumulative sum")
        return keys

    return single_plot(title, Legend(names, DOUBLE_COLUMN), paint, height=_CHART_HEIGHT, width=WIDE)


def _label_dates(axes: Axes) -> None:
    first, last = axes.get_xlim()
    axes.set_xlim(min(first, last - 7), last)  # so that no tick falls within a day
    locator = date_axis.AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(date_axis.DateFormatter("%Y-%m-%d"))  # type: ignore[no-untyped-call]


def metric_by_period(
    title: str, periods: Sequence[str], rows: Sequence[Estimate | None], baseline: Estimate | None
) -> Drawing:
    """Returns each period's estimate and interval over those of the baseline. A period without one keeps its place."""

    def paint(axes: Axes) -> Sequence[Artist]:
        if baseline and baseline.estimate is not None:
            axes.axhline(baseline.estimate, color="black", linewidth=1)
        if baseline and baseline.ci_low is not None and baseline.ci_high is not None:
            axes.axhspan(baseline.ci_low, baseline.ci_high, color=GREY, alpha=0.25, linewidth=0)
        for x, row in enumerate(rows):
            if row and row.estimate is not None and row.ci_low is not None and row.ci_high is not None:
                axes.plot(x, row.estimate, "o", color=COLOURS[0], markersize=4)
                axes.plot([x, x], [row.ci_low, row.ci_high], color=COLOURS[0], linewidth=1)
        ticks = range(0, len(periods), math.ceil(len(periods) * (len(periods[0]) + 2) / _PERIOD_AXIS_LETTERS))
        axes.set_xticks(ticks, [periods[tick] for tick in ticks])
        axes.set(xlim=(-0.6, len(periods) - 0.4), xlabel="Period")
        return [Line2D([], [], color=COLOURS[0], marker="o", markersize=4, linewidth=0), Patch(color=GREY, alpha=0.4)]

    return single_plot(title, Legend(["Period", "Baseline"], SINGLE_COLUMN), paint, height=_PERIODS_HEIGHT)
