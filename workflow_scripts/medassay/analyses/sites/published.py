"""Reads a table of published estimates: `site,metric,estimate`, with `ci_low,ci_high` or `se`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from medassay.analyses.sites.catalogue import known_metrics, metric_called
from medassay.analyses.sites.evidence import CALIBRATION, Evidence, Key, Site, SiteValue
from medassay.analyses.sites.scales import PoolingScale
from medassay.analyses.sites.summary import Contribution
from medassay.analyses.sites.values import with_error
from medassay.errors import Problems
from medassay.formats.tables import Column, Table, name_key, read_table
from medassay.formats.values import is_missing, read_numbers, tidy, without_zero_decimals
from medassay.formats.write import from_text_cell
from medassay.phrases import quoted, suggestion
from medassay.stats.metric import Metric

ANY_TARGET = "all"  # where the table has no `target` column
_LEVEL = 0.95
_NAMES = {
    "site": ("site", "study", "centre", "center", "hospital"),
    "metric": ("metric",),
    "target": ("target", "class", "structure"),
    "estimate": ("estimate", "value"),
    "ci_low": ("ci_low", "ci_lower", "lower"),
    "ci_high": ("ci_high", "ci_upper", "upper"),
    "se": ("se", "standard_error", "std_error"),
}
_LAYOUT = "A table of estimates has the columns site, metric and estimate, and either ci_low and ci_high, or se."


def read_published(path: str) -> Contribution:
    """Every number is on the metric's own scale, and every interval is a 95% one."""
    table = read_table(path, known_names=[name for names in _NAMES.values() for name in names])
    columns = _columns_of(table)
    rows = range(len(table))
    problems = Problems()
    numbers = {role: [math.nan] * len(table) for role in ("estimate", "ci_low", "ci_high", "se")}
    for role in numbers:
        with problems.gathering():
            if role in columns:
                numbers[role] = read_numbers(table, columns[role], rows, allow_missing=True)
    words = {}
    for role in ("site", "metric", "target"):
        with problems.gathering():
            words[role] = _words(table, columns[role]) if role in columns else [ANY_TARGET] * len(table)
    problems.raise_any()
    records = _records_of(table, columns["metric"], words["metric"])

    sites_named = _first_spellings(words["site"], name_key)
    targets_named = _first_spellings(words["target"], str.casefold)  # HER2+ is not HER2-
    values: dict[str, list[SiteValue]] = {}
    first_rows: dict[tuple[str, Key], int] = {}
    for row in rows:
        site, target, metric = sites_named[row], targets_named[row], records[words["metric"][row]]
        with problems.gathering():
            if (first := first_rows.setdefault((site, (target, metric.name)), row)) != row:
                cause = f"the site {site!r} has two rows for {metric.name}"
                remedy = "Keep one. If they are of different classes or structures, name those in a `target` column."
                raise table.refuse(cause, remedy, rows=[first, row], code="DUPLICATE_SITE")
            stated = [numbers[role][row] for role in ("estimate", "ci_low", "ci_high", "se")]
            _check_row(table, row, metric, *stated)
            values.setdefault(site, []).append(_value_of(target, metric, *stated))
    problems.raise_any()

    metrics = {metric.name: metric for metric in records.values()}
    keys = sorted(dict.fromkeys(key for _, key in first_rows), key=lambda key: metrics[key[1]].base_name in CALIBRATION)
    sites = [Site(name, of_site) for name, of_site in values.items()]
    return Contribution(path, Evidence(keys, metrics, sites, _LEVEL))


def _columns_of(table: Table) -> dict[str, Column]:
    columns = {}
    for role, names in _NAMES.items():
        if found := [column for name in names if (column := table.find(name))]:
            columns[role] = found[0]
    needed = ["site", "metric", "estimate"]
    if "se" not in columns or "ci_low" in columns or "ci_high" in columns:
        needed += ["ci_low", "ci_high"]
    if missing := [role for role in needed if role not in columns]:
        remedy = f"{_LAYOUT} From a run of medassay, give its site_summary.json or its results folder."
        raise table.refuse(f"there is no column {quoted(missing)}", remedy, code="MISSING_COLUMN")
    if not len(table):
        raise table.refuse("the table has no rows", "Add a row for each site and metric.", code="EMPTY_FILE")
    return columns


def _words(table: Table, column: Column) -> list[str]:
    if blank := [row for row, cell in enumerate(column.cells) if is_missing(cell)]:
        raise table.refuse(
            "a cell is blank", "Fill it in on every row.", rows=blank, column=column, code="MISSING_VALUE"
        )
    return [without_zero_decimals(" ".join(tidy(from_text_cell(cell)).split())) for cell in column.cells]


def _first_spellings(names: Sequence[str], key: Callable[[str], str]) -> list[str]:
    """Spells all names with one key, such as `Liver` and `liver`, as the first of them is."""
    spellings: dict[str, str] = {}
    return [spellings.setdefault(key(name), name) for name in names]


def _records_of(table: Table, column: Column, names: Sequence[str]) -> dict[str, Metric]:
    records = {}
    for name in dict.fromkeys(names):
        metric = metric_called(name)
        if metric is None:
            cause = f"{name!r} is not a metric that medassay knows, so neither is the scale on which to pool it"
            remedy = f"{suggestion(name, known_metrics())}Use a name from docs/metrics.md, such as auroc or oe_ratio."
            raise table.refuse(cause, remedy, rows=[names.index(name)], column=column, code="INVALID_VALUE")
        records[name] = metric
    return records


def _check_row(table: Table, row: int, metric: Metric, estimate: float, low: float, high: float, se: float) -> None:
    """A comparison with NaN is false, so a blank cell passes each test."""
    scale = PoolingScale.of(metric)
    if any(value < scale.lowest or value > scale.highest for value in (estimate, low, high)):
        cause = f"a value is outside the range of {metric.name}, which is {scale.lowest:g} to {scale.highest:g}"
        remedy = (
            "Give it on the metric's own scale: 0.81 or 81%, not 81 and not a logit. If a published interval passes "
            "the end of the range, give its standard error in a column `se` instead."
        )
    elif math.isnan(low) != math.isnan(high):
        cause, remedy = "the confidence interval has only one limit", "Give both limits, or neither."
    elif low > estimate or estimate > high or low >= high:
        cause = "the confidence interval does not run from below the estimate to above it"
        remedy = "Check the three numbers against their source, and the order of the columns."
    elif se <= 0 or se > (scale.highest - scale.lowest) / 2:
        cause = f"{se:g} cannot be the standard error of {metric.name}"
        remedy = "Give a number above 0 on the metric's own scale, or leave the cell blank."
    else:
        return
    raise table.refuse(cause, remedy, rows=[row], code="INVALID_VALUE")


def _value_of(target: str, metric: Metric, estimate: float, low: float, high: float, se: float) -> SiteValue:
    """A row that has both is pooled by its standard error, since published limits are rounded more coarsely."""
    if math.isnan(estimate):
        return SiteValue(target, metric.name, left_out="the table gives no estimate")
    scale, value, error = PoolingScale.of(metric), SiteValue(target, metric.name, estimate), math.nan
    if not math.isnan(low):
        value = replace(value, ci_low=low, ci_high=high)
        error = scale.error_from_interval(estimate, low, high, _LEVEL)
    if not math.isnan(se):
        error = scale.error_from_own(estimate, se)
    elif math.isnan(low):
        value = replace(value, left_out="the table gives neither an interval nor a standard error")
    value = with_error(value, metric, error)
    if value.se is not None and value.ci_low is None:
        low, high = scale.interval(estimate, value.se, _LEVEL)
        value = replace(value, ci_low=low, ci_high=high)
    return value
