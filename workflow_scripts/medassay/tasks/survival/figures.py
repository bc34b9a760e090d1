"""Kaplan-Meier curves above their numbers at risk, and calibration curves."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from medassay.report.canvas import (
    COLOURS,
    CURVE_SIDE,
    DASHES,
    GREY,
    MARKERS,
    PLOT_LEFT,
    SINGLE_COLUMN,
    X_AXIS,
    Drawing,
    Legend,
    Line,
    Title,
    add_axes,
    single_plot,
)
from medassay.report.lettering import SMALLEST_SIZE, line_height, widest

# From the lowest risk to the highest. The dashes tell the groups apart without colour.
_GROUP_COLOURS = {
    "everyone": COLOURS[0],
    "lowest": COLOURS[5],
    "low": COLOURS[0],
    "medium": COLOURS[2],
    "high": COLOURS[1],
    "highest": COLOURS[3],
}
_PLOT_HEIGHT, _PLOT_RIGHT = 2.1, 0.16


def kaplan_meier(title: str, curves: Mapping[str, Any], time_label: str, horizons: Sequence[float]) -> Drawing:
    """Draws what `curves.kaplan_meier_curves` gives, with a dotted line at each horizon."""
    groups, ticks = curves["groups"], curves["ticks"]
    names = [group["name"].capitalize() for group in groups]
    colours = [_GROUP_COLOURS[group["name"]] for group in groups]
    largest_count = f"{max(group['at_risk'][0] for group in groups):,}"
    count_width = widest([largest_count], SMALLEST_SIZE)
    left = max(PLOT_LEFT, widest(names, SMALLEST_SIZE) + count_width / 2 + 0.16)
    width = SINGLE_COLUMN - left - _PLOT_RIGHT
    end = max(curves["longest"], 1e-9) * 1.02
    # Where the counts are long, every second tick has to go.
    stride = 2 if len(ticks) > 1 and width * ticks[1] / end < count_width + 0.04 else 1
    heading, legend = Title(title, left=left), Legend(names, SINGLE_COLUMN)
    row_height = line_height(SMALLEST_SIZE) + 0.02
    table_height = row_height * (len(groups) + 1) + 0.1
    below = legend.height + table_height + X_AXIS

    def paint(figure: Figure) -> None:
        axes = add_axes(figure, left, below, width, _PLOT_HEIGHT)
        for horizon in horizons:
            axes.axvline(horizon, color=GREY, linewidth=0.8, linestyle=":")
        keys = []
        for group, colour, dashes in zip(groups, colours, DASHES, strict=False):
            keys += axes.step(group["times"], group["event_free"], where="post", color=colour, linestyle=dashes)
        axes.set(xlim=(0, end), ylim=(0, 1.02), xlabel=time_label, ylabel="Proportion without the event")
        axes.set_xticks(ticks[::stride], [f"{tick:,.10g}" for tick in ticks[::stride]])

        def write(x: float, row: int, text: str, **style: Any) -> None:
            y = below - X_AXIS - row_height * (row + 0.5)
            figure.text(x / SINGLE_COLUMN, y / figure.get_figheight(), text, va="center", size=SMALLEST_SIZE, **style)

        write(0.06, 0, "Number at risk", weight="bold")
        for row, (group, name) in enumerate(zip(groups, names, strict=True), start=1):
            write(0.06, row, name)
            for tick, n_at_risk in zip(ticks[::stride], group["at_risk"][::stride], strict=True):
                write(left + width * tick / end, row, f"{n_at_risk:,}", ha="center")
        legend.draw(figure, keys)
        heading.draw(figure)

    return Drawing(SINGLE_COLUMN, below + _PLOT_HEIGHT + heading.height, paint, [heading.text, time_label])


def calibration(title: str, lines: Sequence[Line]) -> Drawing:
    """Each line's data are its points, which have `predicted` and `observed`, and may have `low` and `high`."""
    highest = max(max(point["predicted"], point["high"] or point["observed"]) for line in lines for point in line.data)
    end = next(limit for limit in (0.05, 0.1, 0.2, 0.5, 1.0) if highest <= limit or limit == 1)  # for a rare event

    def paint(axes: Axes) -> Sequence[Artist]:
        axes.plot((0, end), (0, end), color=GREY, linewidth=0.8, linestyle=":")
        keys = []
        for line in lines:
            colour = COLOURS[line.style]
            predicted, observed = ([point[key] for point in line.data] for key in ("predicted", "observed"))
            style = {"linestyle": DASHES[line.style], "marker": MARKERS[line.style], "markersize": 4, "linewidth": 1.1}
            keys += axes.plot(predicted, observed, color=colour, **style)  # type: ignore[arg-type]
            for point in line.data:
                if point["low"] is not None:
                    axes.vlines(point["predicted"], point["low"], point["high"], color=colour, alpha=0.4, linewidth=1)
        limits = (-0.02 * end, 1.02 * end)
        axes.set(xlim=limits, ylim=limits, xlabel="Predicted risk", ylabel="Observed risk (Kaplan-Meier)")
        return keys

    return single_plot(title, Legend.of_lines(lines), paint, height=CURVE_SIDE)
