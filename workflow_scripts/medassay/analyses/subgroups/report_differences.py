"""What the report says of the tests between subgroups: a warning on the first screen, a section and the Methods."""

from collections.abc import Iterable, Sequence

from medassay.analyses.subgroups.contrasts import REST
from medassay.analyses.subgroups.differences import OF_CALIBRATION, SIGNIFICANCE, Difference, differences_in
from medassay.analyses.subgroups.smallest_gaps import smallest_gap_of
from medassay.cohort.factors import SIZE_FACTOR
from medassay.grouping import grouped
from medassay.phrases import count, listing, sentences, series
from medassay.report.blocks import Block, Cell, Folded, Table, Text
from medassay.report.headline import direction, has_median, short_description
from medassay.report.results import ModelResults, Results
from medassay.report.tables import UNDEFINED, folded_if_long, number, value_cell
from medassay.report.verdict import of_models
from medassay.stats.labels import in_a_sentence, split_name
from medassay.stats.metric import Metric

TITLE = "Differences between subgroups"

_MOST_WARNED_MODELS = 2
_MOST_NAMED = 3
_MOST_OPEN_ROWS = 10
_MOST_ROWS = 200  # in a table; the CSV file has them all
_SMALLEST_P = 0.001

_Row = tuple[str, Difference]  # with its model's name


def warnings(results: Results) -> list[str]:
    """Returns a sentence on the widest clear gap of each model that has one, or of the last few such models."""
    with_gaps = []
    for model in results.measured:
        if gaps := [row for row in _distinct(results, model) if row.is_clear_gap]:
            with_gaps.append((model, gaps))
    lines = [_warning(results, model, gaps) for model, gaps in with_gaps[-_MOST_WARNED_MODELS:]]
    if others := [model.name for model, _ in with_gaps[:-_MOST_WARNED_MODELS]]:
        lines.append(of_models(others, "There are clear gaps between subgroups too."))
    return lines


def blocks(results: Results, split: str) -> list[Block]:
    """Returns the section on one split: what was found, the significant differences, and then the others."""
    rows = [(model.name, row) for model in results.measured for row in _distinct(results, model) if row.cohort == split]
    if not rows:
        return []
    significant = [(name, row) for name, row in rows if row.is_significant]
    significant.sort(key=lambda named: _prominence(results, named[1]))
    found: list[Block] = [Text(_summary(results, [row for _, row in rows]))]
    caption = f"Differences in the {split_name(split)} that remain significant after Holm's correction."
    if significant:
        found.append(_table(results, caption, significant[:_MOST_OPEN_ROWS]))
    if further := significant[_MOST_OPEN_ROWS:]:
        found.append(Folded(f"Further significant differences ({len(further):,})", [_table(results, caption, further)]))

    others = [(name, row) for name, row in rows if not row.is_significant]
    others.sort(key=lambda named: (named[1].p_value is None, named[1].p_value or 0))
    caption = f"Differences in the {split_name(split)} that chance could explain, from the lowest p-value up."
    return [*found, *folded_if_long(_table(results, caption, others), "Other differences")]


def methods(results: Results) -> list[str]:
    rows = [row for model in results.measured for row in differences_in(model.figures) if row.p_value is not None]
    if not rows:
        return []
    definitions = [results.definition(metric) for metric in dict.fromkeys(row.metric for row in rows)]
    labels = series(
        [("mean " if has_median(results, metric.name) else "") + in_a_sentence(metric.label) for metric in definitions]
    )
    references = list(dict.fromkeys(f"{row.against} for {_words(row.factor)}" for row in rows if row.against != REST))
    against = "all other cases together"
    if references:
        against = f"the reference level ({series(references)})"
        if any(row.against == REST for row in rows):
            against += ", or otherwise with all other cases together"
    has_fits = any(OF_CALIBRATION in of_split for of_split in _figures(results))
    by_factor = grouped((_words(row.factor), row.level) for row in rows)
    mirrored = [factor for factor, levels in by_factor.items() if len(set(levels)) == 2 and not references]
    if len(mirrored) == len(by_factor) == 1:
        compared = f"The two subgroups by {mirrored[0]} were compared with each other"
    elif len(by_factor) == 1:
        compared = f"Each subgroup by {next(iter(by_factor))} was compared with {against}"
    else:
        compared = f"For one variable at a time ({series(list(by_factor))}), each subgroup was compared with {against}"
    has_sizes = any(row.subgroup.startswith(f"{SIZE_FACTOR}=") for row in results.estimates_on(results.first_split))
    return [
        f"{compared}, in {labels}.",
        "A comparison was made only if the metric had a CI in both groups.",
        _for_each_target(results, {row.target for row in rows}),
        "Each difference between the groups was tested with a two-sided t test.",
        "Its standard error came from the bootstrap"
        + (" (from the jackknife for the calibration intercept and slope)" if has_fits else "")
        + ", and allowed for patients with cases in both groups.",
        "Because a small group can look too precise by chance, a second standard error was calculated on the "
        "assumption that patients vary equally in both groups, and the larger of the two was used.",
        "The formulas are given in the medassay manual (page “Subgroups”).",
        f"The p-values were adjusted by Holm's method (Holm 1979) over all of these tests together"
        f"{', separately for each model' if len(results.measured) > 1 else ''}; the CIs of the differences were not "
        "adjusted.",
        f"A difference was called a clear gap if its adjusted p-value was below {SIGNIFICANCE:g}"
        + _smallest_gaps(definitions),
        "The warnings mention and count only clear gaps.",
        "The groups by lesion size were only described, and were not part of these tests." if has_sizes else "",
    ]


def _for_each_target(results: Results, targets: set[str]) -> str:
    if len(targets) == 1:
        return ""
    overall = ""
    if "macro" in targets:
        overall = ", and for their unweighted average"
    elif "all" in targets:
        overall = ", and for all of them pooled"
    return f"The comparisons were made for each {results.target_noun}{overall}."


def _figures(results: Results) -> Iterable[dict[str, object]]:
    return (of_split for model in results.measured for of_split in model.figures.values())


def _smallest_gaps(definitions: Sequence[Metric]) -> str:
    labels_by_rule: dict[str, list[str]] = {}
    for definition in definitions:
        if rule := smallest_gap_of(definition).in_words():
            labels_by_rule.setdefault(rule, []).append(in_a_sentence(definition.label))
    rules = [f"For {series(labels)}, that minimum was {rule}." for rule, labels in labels_by_rule.items()]
    return sentences(" and it reached a minimum size.", *rules) if rules else "."


def _distinct(results: Results, model: ModelResults) -> list[Difference]:
    """Of two rows that mirror each other, it keeps the one whose level does worse."""
    rows: dict[object, Difference] = {}
    for row in differences_in(model.figures):
        if row.test not in rows or _is_worse(results, row):
            rows[row.test] = row
    return list(rows.values())


def _is_worse(results: Results, row: Difference) -> bool:
    return results.definition(row.metric).direction * (row.difference or 0) < 0


def _prominence(results: Results, row: Difference) -> tuple[bool, bool, bool, float]:
    """Clear gaps come first, then those in which the level does worse, and then the metrics that run up to 1.

    Those are ordered by the width of the gap, and the others by its width as a share of the larger value.
    """
    size, is_unbounded = abs(row.difference or 0), results.definition(row.metric).highest is None
    if is_unbounded and size:
        size /= max(abs(row.estimate or 0), abs(row.other_estimate or 0))
    return not row.is_clear_gap, not _is_worse(results, row), is_unbounded, -size


def _warning(results: Results, model: ModelResults, gaps: Sequence[Difference]) -> str:
    row = min(gaps, key=lambda row: _prominence(results, row))
    assert row.estimate is not None and row.other_estimate is not None
    definition = results.definition(row.metric)
    unit = definition.unit_in(results.task.file_units(model))
    own, other = (sentences(number(value, definition.rounding), unit) for value in (row.estimate, row.other_estimate))
    finding = sentences(
        _metric_name(results, row),
        f"in the {split_name(row.cohort)}" if len(results.splits) > 1 else "",
        f"is {own} in the subgroup “{_words(row.factor)}: {row.level}”, against {other}",
        f"{_other_side(row)}.",
        "This gap is statistically significant.",
        _further_gaps(results, [other for other in gaps if other is not row]),
        _meaning(results, definition),
    )
    return of_models([model.name], finding)


def _meaning(results: Results, definition: Metric) -> str:
    """Explains an abbreviation that the first screen may not have explained yet."""
    if not definition.label.isupper() or (results.lead and results.lead[1] == definition.name):
        return ""
    return sentences(short_description(definition), direction(definition))


def _further_gaps(results: Results, others: Sequence[Difference]) -> str:
    if not others:
        return ""
    subgroups = list(dict.fromkeys(f"“{_words(row.factor)}: {row.level}”" for row in others))
    if len(others) == 1:
        (row,) = others
        side = "lower" if (row.difference or 0) < 0 else "higher"
        metric = in_a_sentence(_metric_name(results, row))
        return f"Its {metric} is also significantly {side} in {subgroups[0]} than {_other_side(row)}."
    what = f"combinations of metric and {results.target_noun}" if len({row.target for row in others}) > 1 else "metrics"
    if len(subgroups) == 1 and all(_is_worse(results, row) for row in others):
        comparison = f"in {subgroups[0]} than {_other_side(others[0])}"
        return f"The same model also does significantly worse {comparison} in {len(others):,} other {what}."
    return f"The same model has {len(others):,} more clear gaps, in {listing(subgroups, most=_MOST_NAMED)}."


def _other_side(row: Difference) -> str:
    return "in all other cases" if row.other_level is None else f"in “{_words(row.factor)}: {row.other_level}”"


def _metric_name(results: Results, row: Difference) -> str:
    of_target = results.task.describe_target(results, row.target) if results.task.names_its_targets(results) else ""
    return sentences(results.definition(row.metric).label, of_target)


def _summary(results: Results, rows: Sequence[Difference]) -> str:
    n_tested = sum(row.p_value is not None for row in rows)
    n_clear = sum(row.is_clear_gap for row in rows)
    n_small = sum(row.is_significant for row in rows) - n_clear
    if not n_tested:
        return "No difference between subgroups could be tested, so a gap is not ruled out. The table says why."
    tests = count(n_tested, "comparison") + (" across the models" if len(results.measured) > 1 else "")
    if n_clear:
        found = (
            f"Of {tests}, {count(n_clear, 'shows', 'show')} a clear gap: one that is sizeable, and that chance is "
            "unlikely to explain. A gap does not say why the results differ. The subgroups may also differ in the "
            "severity of disease, in image quality or in how they were labelled."
        )
    else:
        found = (
            f"No clear gap was found in {tests}. This does not show that the results are the same in every subgroup: "
            "each interval shows how large a difference is still possible."
        )
    small = f"{count(n_small, 'difference is', 'differences are')} significant but small." if n_small else ""
    n_untested = len(rows) - n_tested
    untested = f"{count(n_untested, 'further comparison')} could not be tested." if n_untested else ""
    return sentences(found, small, untested)


def _table(results: Results, caption: str, rows: Sequence[_Row]) -> Table:
    caption += (
        f" A difference is the subgroup's value minus the other's, with {results.intervals} in brackets, which are not "
        "corrected for multiple comparisons."
    )
    if len(rows) > _MOST_ROWS:
        caption += f" These are the first {_MOST_ROWS} of {len(rows):,} rows; subgroup_differences.csv has them all."
    labels = ["Model", "Subgroup", "Compared with", "Metric"]
    footnotes: dict[str, int] = {}
    body = [[Cell(name), *_cells(results, row, footnotes)] for name, row in rows[:_MOST_ROWS]]
    header = [*labels, "In the subgroup", "In the other", "Difference", "Adjusted p"]
    return Table(caption, header, body, len(labels), list(footnotes))


def _cells(results: Results, row: Difference, footnotes: dict[str, int]) -> list[Cell]:
    definition = results.definition(row.metric)
    values = [
        UNDEFINED if value is None else Cell(number(value, definition.rounding))
        for value in (row.estimate, row.other_estimate)
    ]
    if row.p_holm is None:
        mark = footnotes.setdefault(f"Not tested, because {row.why_untested}.", len(footnotes) + 1)
        p_value = Cell("not tested", marks=str(mark), tone="muted")
    else:
        text = f"< {_SMALLEST_P:g}" if row.p_holm < _SMALLEST_P else f"{row.p_holm:.3f}"
        p_value = Cell(text, "clear gap", tone="warn") if row.is_clear_gap else Cell(text)
    return [
        Cell(f"{row.factor}: {row.level}"),
        Cell(row.other_level or "the rest"),
        Cell(_metric_name(results, row)),
        *values,
        value_cell(row.difference, row.ci_low, row.ci_high, definition.rounding),
        p_value,
    ]


def _words(factor: str) -> str:
    return factor.replace("_", " ")
