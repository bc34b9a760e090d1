"""The subgroup sections of any task. The task's `subgroup_view` says what the first of them shows."""

from collections.abc import Collection, Mapping, Sequence

from medassay.analyses.subgroups import report_differences
from medassay.cohort.factors import bin_names
from medassay.phrases import series
from medassay.report.blocks import Block, Figure, Figures, Folded, Section, Table
from medassay.report.canvas import COLOURS
from medassay.report.forest import Panel, forest
from medassay.report.parts import Methods, ReportPart, SubgroupView
from medassay.report.results import Results
from medassay.report.tables import estimate_table, folded_if_long
from medassay.stats.labels import split_name, subgroup_name

_MOST_DRAWN_LEVELS = 60
_OF_CROSS_VALIDATION = ("fold", "fold_mean", "fold_sd")  # they have a section of their own


class SubgroupsReport(ReportPart):
    has_leading_remarks = True

    def remarks(self, results: Results) -> list[str]:
        return report_differences.warnings(results)

    def not_checked(self, results: Results, topics: Collection[str]) -> list[str]:
        return [] if "subgroups" in topics else ["performance in subgroups of patients"]

    def split_sections(self, results: Results, split: str) -> list[Section]:
        topic = "subgroups" if results.settings.subgroups else ""
        return [
            Section("Subgroups", _blocks(results, split), topic),
            Section(report_differences.TITLE, report_differences.blocks(results, split), "subgroup_differences"),
        ]

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        if not results.settings.subgroups:
            return {}
        names = []
        for name, setting in results.settings.subgroups.items():
            bands = f" ({'; '.join(bin_names(setting['bins']))})" if "bins" in setting else ""
            crossed = f" (each combination of {series(list(setting['cross']))})" if "cross" in setting else ""
            names.append((name + crossed).replace("_", " ") + bands)
        return {
            Methods.ANALYSES: [
                f"The metrics were also computed within subgroups defined by {series(names)}.",
                "The CIs of the subgroups were not corrected for multiple comparisons.",
                *report_differences.methods(results),
            ]
        }


def _blocks(results: Results, split: str) -> list[Block]:
    view = results.task.subgroup_view(results, split)
    # Without cross-validation, a config may have a factor of its own that is called `fold`.
    elsewhere = {*view.factors_shown_elsewhere, *_OF_CROSS_VALIDATION} - results.settings.subgroups.keys()
    subgroups = [
        subgroup
        for subgroup in dict.fromkeys(row.subgroup for row in results.estimates_on(split))
        if subgroup.partition("=")[0] not in elsewhere
    ]
    if len(subgroups) < 2:
        return []

    def table(target: str) -> Table:
        rows = [
            ([subgroup_name(subgroup), model.name], model.find_each(split, target, view.listed, subgroup))
            for subgroup in subgroups
            for model in results.measured
        ]
        caption = f"{_title(results, split, target)}, with {results.intervals} in brackets."
        return estimate_table(caption, ["Subgroup", "Model"], rows, counts=results.counts)

    blocks = _forest_plot(results, split, view, subgroups)
    blocks += folded_if_long(table(view.target), "Table of results by subgroup")
    further_targets = [target for target in view.further_targets if target != view.target]
    if others := [Folded(results.name_of(target), [table(target)]) for target in further_targets]:
        blocks.append(Folded(f"Results by subgroup for each {view.target_noun}", others))
    return blocks


def _title(results: Results, split: str, target: str) -> str:
    where = f"by subgroup in the {split_name(split)}"
    if target == "macro":
        return f"Results {where}, as macro averages (unweighted means)"
    if target == "all":
        return f"Results {where}"
    return f"Results for {results.name_of(target)} {where}"


def _forest_plot(results: Results, split: str, view: SubgroupView, subgroups: Sequence[str]) -> list[Block]:
    shown, panels = subgroups[:_MOST_DRAWN_LEVELS], {}
    for metric in view.drawn:
        panel = {
            model.name: [model.find(split, view.target, metric, subgroup) for subgroup in shown]
            for model in results.measured[-len(COLOURS) :]
        }
        if _has_a_value(panel):
            label = results.definition(metric).label
            panels[f"{label} (macro)" if view.target == "macro" else label] = panel
    if not panels:
        return []
    caption = (
        f"{_title(results, split, view.target)}. The bars are {results.intervals}, not corrected for multiple "
        "comparisons. A hollow marker is an estimate with too few patients for an interval, and the faint vertical "
        "lines are the results for the whole set."
    )
    if len(shown) < len(subgroups):
        caption += f" Only the first {len(shown)} of {len(subgroups)} rows are drawn."
    drawing = forest([subgroup_name(subgroup) for subgroup in shown], panels)
    return [Figures(caption, [Figure("Results by subgroup", drawing, wide=True)])]


def _has_a_value(panel: Panel) -> bool:
    return any(row and row.estimate is not None for rows in panel.values() for row in rows)


REPORT = SubgroupsReport()
