"""The rows of `monitoring.csv` and `cusum.csv`, and the points that the report draws."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from medassay.analyses.monitoring.findings import Findings
from medassay.analyses.monitoring.signals import Watched
from medassay.stats.labels import period_subgroup

PERIOD_COLUMNS = ("period", "target", "metric", "estimate", "ci_low", "ci_high", "n_cases", "n_labelled")
CUSUM_COLUMNS = ("case_id", "date", "chart", "value", "limit", "signal")

_MOST_STRETCHES = 500  # of a drawn path, each of which keeps its lowest and its highest point


def period_rows(found: Findings) -> Iterator[list[object]]:
    """A period without labels has its counts, and no estimates."""
    estimates = {(row.subgroup, row.target, row.metric): row for row in found.estimates}
    figures = list(dict.fromkeys((row.target, row.metric) for row in found.estimates)) or [("", "")]
    for counted in (found.baseline, *found.periods):
        for target, metric in figures:
            row = estimates.get((period_subgroup(counted.period), target, metric))
            numbers = (row.estimate, row.ci_low, row.ci_high) if row else (None, None, None)
            yield [counted.period, target, metric, *numbers, counted.n_cases, counted.n_labelled]


def cusum_table(charts: Sequence[Watched]) -> tuple[Sequence[str], list[list[object]]]:
    """Returns the header and the rows. A last column gives the class, where there are several."""
    has_classes = len({chart.fixed.target for chart in charts}) > 1
    rows: list[list[object]] = []
    for chart in charts:
        fixed = chart.fixed
        target = [fixed.target] if has_classes else []
        for case_id, date, value in zip(chart.case_ids, chart.dates, chart.path.tolist(), strict=True):
            signal = "true" if value > fixed.limit else "false"
            rows.append([case_id, date, fixed.chart, value, fixed.limit, signal, *target])
    return (*CUSUM_COLUMNS, "target") if has_classes else CUSUM_COLUMNS, rows


def drawn_paths(found: Findings) -> list[dict[str, Any]]:
    """Returns each chart's dates and values, thinned so that no peak is lost."""
    paths = []
    for chart in found.watched:
        kept = {signal.position - 1 for signal in chart.signals}
        for stretch in filter(len, np.array_split(np.arange(len(chart.path)), _MOST_STRETCHES)):
            values = chart.path[stretch]
            kept |= {int(stretch[values.argmin()]), int(stretch[values.argmax()])}
        points = sorted(kept | {len(chart.path) - 1}) if kept else []
        paths.append({"dates": [chart.dates[point] for point in points], "values": chart.path[points].tolist()})
    return paths
