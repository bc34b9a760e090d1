"""The report's sections for regression."""

from collections.abc import Collection, Mapping, Sequence

from medassay.phrases import sentences
from medassay.report.blocks import Answer, Block, Cell, Folded, Section, Table
from medassay.report.parts import Columns, Methods, SubgroupView, TaskReport
from medassay.report.results import ModelResults, Results
from medassay.report.tables import estimate_table, folded_if_long, number
from medassay.stats.estimates import Estimate
from medassay.stats.labels import in_a_sentence, split_name
from medassay.tasks.regression import metrics
from medassay.tasks.regression.measure import TARGET
from medassay.tasks.regression.options import RegressionOptions
from medassay.tasks.regression.report_figures import agreement_figures
from medassay.tasks.regression.report_methods import methods_sentences

_LINES = ("bias", "loa_lower", "loa_upper")
_COEFFICIENTS = ("ccc", "icc", "r2", "pearson", "spearman", "calibration_slope")
_TRENDS = ("proportional_bias", "error_trend")
_MOST_LISTED_TOLERANCES = 2  # by subgroup


class RegressionReport(TaskReport):
    def title(self, results: Results) -> str:
        return "Continuous output"

    def names_its_targets(self, results: Results) -> bool:
        return False

    def placed_metrics(self, results: Results) -> Collection[str]:
        distances = [metric.distance().name for metric in metrics.FORMULAS if metric.ideal is not None]
        return ("mae", "rmse", "within", *_LINES, *_COEFFICIENTS, *_TRENDS, *distances)

    def answers(self, results: Results) -> list[Answer]:
        lines = [_range_of_errors(results, model) for model in results.models_in_answers]
        return [Answer("How far off can one prediction be?", lines, "agreement")] if lines else []

    def remarks(self, results: Results) -> list[str]:
        remarks = []
        why = "which ignores bias: predictions that are all twice too high correlate perfectly."
        if results.measured and results.lead and results.lead[1] in metrics.CORRELATIONS:
            remarks.append(f"The primary metric is a correlation, {why} Judge the model by its errors.")
        criteria = {row["metric"] for entry in results.candidates.values() for row in entry.get("criteria", ())}
        if criteria and criteria.issubset(metrics.CORRELATIONS):
            remarks.append(f"The release decision rests on correlation alone, {why} Add a criterion on `mae`.")
        return remarks

    def headline_table(self, results: Results) -> list[Block]:
        return [_errors(results, results.first_split)]

    def split_sections(self, results: Results, split: str) -> list[Section]:
        pairs = {model.name: model.figures[split]["pairs"] for model in results.measured}
        blocks: list[Block] = [] if split == results.first_split else [_errors(results, split)]
        blocks += agreement_figures(results, split, TARGET, pairs, lines=_LINES, units=_units(results))
        blocks += [
            _coefficients(results, split),
            Folded("Whether the error depends on the value", [_trends(results, split)]),
        ]
        return [
            Section("Agreement with the reference standard", blocks, "agreement"),
            Section("Largest errors", _largest_errors(results, split), "errors"),
        ]

    def subgroup_view(self, results: Results, split: str) -> SubgroupView:
        shares = _shares(results)[:_MOST_LISTED_TOLERANCES]
        return SubgroupView(TARGET, drawn=("mae", "bias", *shares[:1]), listed=("mae", *_LINES, *shares))

    def unit_columns(self, results: Results) -> Columns:
        assert results.lead
        metric = results.lead[1]
        caption = (
            f"{_heading(results, metric)} in the {split_name(results.first_split)} under two weightings, with "
            f"{results.intervals} in brackets. They differ if the patients with many cases are easier or harder."
        )
        headings = {"case": "Each case weighs the same", "patient_mean": "Each patient weighs the same"}
        return Columns(caption, {f"{metric}@{unit}": heading for unit, heading in headings.items()})

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        return {Methods.METRICS: methods_sentences(results)}


def _units(results: Results) -> str:
    return RegressionOptions.of(results.settings).units or ""


def _shares(results: Results) -> list[str]:
    return [metrics.within(tolerance, "").name for tolerance in RegressionOptions.of(results.settings).tolerances]


def _heading(results: Results, metric: str) -> str:
    definition = results.definition(metric)
    return f"{definition.label} ({definition.unit})" if definition.unit else definition.label


def _shown(value: float) -> str:
    return number(value, "significant")


def _range_of_errors(results: Results, model: ModelResults) -> Cell:
    split, units = results.first_split, _units(results)
    bias, lower, upper = (model.value(split, TARGET, metric) for metric in _LINES)
    if bias is None or lower is None or upper is None:
        return Cell(f"{model.name}: not known.", "Limits of agreement need at least two patients.")
    limits = metrics.with_units(f"{_shown(lower)} to {_shown(upper)}", units)
    shares = [_share_in_words(row) for row in model.find_each(split, TARGET, _shares(results)[:1]) if row]
    return Cell(
        f"{model.name}: the 95% limits of agreement (prediction minus reference) are {limits}.",
        sentences(f"The bias is {metrics.with_units(_shown(bias), units)}.", *shares),
    )


def _share_in_words(row: Estimate) -> str:
    return f"The {in_a_sentence(row.definition.label)} is {number(row.estimate or 0)}."


def _table(results: Results, split: str, caption: str, names: Sequence[str], *, with_counts: bool = False) -> Table:
    rows = [([model.name], model.find_each(split, TARGET, names)) for model in results.measured]
    headings = [_heading(results, name) for name in names]
    return estimate_table(caption, ["Model"], rows, counts=results.counts if with_counts else None, headings=headings)


def _errors(results: Results, split: str) -> Table:
    caption = (
        f"Errors in the {split_name(split)}, with {results.intervals} in brackets. The bias is the mean of the "
        "prediction minus the reference value, and about 95% of those differences are expected between the limits of "
        "agreement. To judge a limit against a clinical requirement, use the end of its interval that is farther from "
        f"the bias. Each {results.unit} weighs the same."
    )
    return _table(results, split, caption, ("mae", "rmse", *_LINES, *_shares(results)), with_counts=True)


def _coefficients(results: Results, split: str) -> Table:
    most_cases = max((model.figures[split]["pairs"] for model in results.measured), key=lambda pairs: pairs["n"])
    lowest, lower, median, upper, highest = map(_shown, most_cases["quartiles"])
    caption = (
        f"Coefficients of agreement and correlation in the {split_name(split)}, with {results.intervals} in brackets. "
        "CCC is Lin's concordance correlation coefficient, and ICC(2,1) is the intraclass correlation for absolute "
        "agreement. All are best at 1. The two correlations ignore bias, so they do not show agreement. A wider range "
        "of values raises every coefficient but the slope, so compare them only between similar cohorts. Here the "
        f"reference values had a median of {metrics.with_units(median, _units(results))} (interquartile range {lower} "
        f"to {upper}, range {lowest} to {highest})."
    )
    return _table(results, split, caption, _COEFFICIENTS)


def _trends(results: Results, split: str) -> Table:
    caption = (
        f"Trends in the Bland-Altman plot of the {split_name(split)}, with {results.intervals} in brackets. The "
        "proportional bias is the slope of the differences. The trend in the scatter is a correlation, which is above "
        "0 if the differences spread out at higher values. The limits of agreement assume that both are 0."
    )
    return _table(results, split, caption, _TRENDS)


def _largest_errors(results: Results, split: str) -> list[Block]:
    rows = []
    for model in results.measured:
        for rank, case in enumerate(model.figures[split]["worst"], start=1):
            values = (case["reference"], case["predicted"], case["predicted"] - case["reference"])
            name = case["case"] if results.show_ids else str(rank)
            rows.append([Cell(model.name), Cell(name), *(Cell(_shown(value)) for value in values)])
    in_units = f", in {_units(results)}" if _units(results) else ""
    caption = (
        f"The cases with the largest errors in the {split_name(split)}{in_units}. Review them for a wrong reference "
        "value as well as a wrong prediction. per_case.csv lists every case."
    )
    header = ["Model", "Case" if results.show_ids else "Rank", "Reference", "Prediction", "Difference"]
    return folded_if_long(Table(caption, header, rows, n_labels=2), "Table of the largest errors")


REPORT = RegressionReport()
