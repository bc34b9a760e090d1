"""Estimates with their intervals, a row a subgroup. Any task can use it."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from medassay.report.canvas import COLOURS, MARKERS, add_axes, label, to_svg
from medassay.stats.estimates import Estimate

Panel = Mapping[str, Sequence[Estimate | None]]  # model to its estimate in each row


def forest(rows: Sequence[str], panels: Mapping[str, Panel]) -> str:
    """The first row is the whole split, and a faint line carries its value down the panel."""
    models = list(next(iter(panels.values())))
    height = len(rows) * max(0.26, 0.13 * len(models))
    left, gap, width = 2.7, 0.35, 6.7 / len(panels) - 0.35

    def paint(figure: Figure) -> None:
        for column, (title, panel) in enumerate(panels.items()):
            axes = add_axes(figure, left + column * (width + gap), 0.5, width, height)
            for m, estimates in enumerate(panel.values()):
                shift = 0.7 * ((m + 0.5) / len(models) - 0.5)
                for y, row in enumerate(estimates):
                    if row is None or row.estimate is None:
                        continue
                    if y == 0:
                        axes.axvline(row.estimate, color=COLOURS[m], linewidth=0.7, alpha=0.35)
                    if row.ci_low is not None and row.ci_high is not None:
                        axes.plot([row.ci_low, row.ci_high], [y + shift] * 2, color=COLOURS[m])
                    face = "white" if row.ci_low is None else COLOURS[m]
                    axes.plot(row.estimate, y + shift, MARKERS[m], color=COLOURS[m], markerfacecolor=face, markersize=4)
            for y in range(0, len(rows), 2):
                axes.axhspan(y - 0.5, y + 0.5, color="#f3f5f7", zorder=0, linewidth=0)
            axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=title)
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.set_yticks(
                range(len(rows)) if column == 0 else [], [label(row, 42) for row in rows] if column == 0 else []
            )
            axes.tick_params(axis="y", length=0)
        keys = [Line2D([], [], color=COLOURS[m], marker=MARKERS[m], markersize=4) for m in range(len(models))]
        figure.legend(keys, [label(model, 20) for model in models], loc="upper right", ncols=len(models))

    return to_svg(9.3, height + 0.85, paint)
