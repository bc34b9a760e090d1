"""What a task, an analysis or an audit hands the report.

Its folder's `report.py` has a `REPORT`, which is an instance of a subclass of `TaskReport` or `ReportPart`. Every hook
has a default, so a subclass writes only those that it needs. A section without blocks is left out, and so is an empty
sentence. The hooks get results from which the identifiers have already been removed.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, ClassVar

from medassay.report.blocks import Answer, Block, Notice, Section, Table
from medassay.report.results import ModelResults, Results
from medassay.report.tables import model_table
from medassay.stats.labels import averaged_over, split_name
from medassay.verdicts import Claim

NEW_PARAGRAPH = "\n"  # among the sentences of the Methods

_MOST_HEADLINE_METRICS, _MOST_DRAWN_METRICS = 5, 3


class Methods(Enum):
    """The places in the Methods, in their order. Each analysis gets a paragraph of its own."""

    LABELS = auto()  # how the reference standard was read
    AUDITS = auto()
    METRICS = auto()
    AVERAGES = auto()  # over classes; the sentences on confidence intervals follow
    ANALYSES = auto()


class ReportPart:
    """One folder's share of the report. The hooks stand in the order of the page."""

    # The words for each check that its gate may list as not checked, by the check's code.
    check_names: ClassVar[Mapping[str, str]] = {}
    # The metrics whose counts are not of the split that their rows name, as for a value fixed on the tuning split.
    metrics_of_other_cases: ClassVar[Collection[str]] = ()
    # Whether its `remarks` stand before the other warnings, the last of which a full first screen folds away.
    has_leading_remarks: ClassVar[bool] = False

    def answers(self, results: Results) -> list[Answer]:
        """Returns its questions and answers for the first screen, which must still fit without scrolling.

        The lines of an answer with the topic `release` stand under "May it be released?".
        """
        return []

    def blocked_banner(self, results: Results, failed: Sequence[Claim]) -> Notice | None:
        """Returns the banner of a blocked run, if the `failed` verdicts are all its own and leave the numbers valid."""
        return None

    def not_assessed(self, results: Results) -> Notice | None:
        """Returns the banner of a run that is not blocked, if it could not answer the question that it was run for.

        The terminal, the index and `status.json` then say so too, wherever they would otherwise say only "passed".
        """
        return None

    def design_evidence(self, results: Results) -> Mapping[str, str]:
        """Returns what its results show of a key of the config's `design`, by that key."""
        return {}

    def remarks(self, results: Results) -> list[str]:
        """Returns the sentences that qualify a pass, on the first screen and in `status.json`. They hold no id."""
        return []

    def not_checked(self, results: Results, topics: Collection[str]) -> list[str]:
        """Returns a few words for each thing that it could have measured and did not.

        Args:
            topics: Those of the sections that the report has.
        """
        return []

    def opening_sections(self, results: Results) -> list[Section]:
        """Returns the sections that follow the headline metrics. It is asked even if nothing was measured."""
        return []

    def study_sections(self, results: Results) -> list[Section]:
        """Returns the sections on the data, which follow all results. It is asked even if nothing was measured."""
        return []

    def split_sections(self, results: Results, split: str) -> list[Section]:
        """Returns the sections on one evaluated split. They follow the warnings, one split after the other."""
        return []

    def further_sections(self, results: Results) -> list[Section]:
        """Returns the sections that follow those of the last split."""
        return []

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        """Returns its sentences for the Methods."""
        return {}

    def closing_sections(self, results: Results, earlier: Sequence[Section]) -> list[Section]:
        """Returns the sections that follow the Methods, and that may refer to the `earlier` ones."""
        return []

    def paper_tables(self, results: Results) -> Mapping[str, Sequence[Table]]:
        """Returns its tables for the paper, by their subject. Those of one subject are the parts of one table."""
        return {}

    def study_methods(self, results: Results) -> Sequence[str]:
        """Returns its sentences for the Methods on the study as a whole. It is asked even if no model was measured."""
        return ()

    def placed_metrics(self, results: Results) -> Collection[str]:
        """Returns the names of the metrics that its sections show, or that it leaves to `metrics.csv` on purpose.

        A name also stands for that metric's median and levels. A metric that no part names gets a row in a table of
        other metrics, and its description in the Methods.
        """
        return ()


@dataclass(frozen=True)
class SubgroupView:
    """What the section on subgroups shows of a task.

    Attributes:
        target: The class or the summary that is drawn and listed.
        drawn: The metrics of the forest plot.
        listed: The metrics of the tables.
        further_targets: Each gets a table under a fold.
        target_noun: What such a target is.
        factors_shown_elsewhere: Those that the task has a section of its own for.
    """

    target: str
    drawn: Sequence[str]
    listed: Sequence[str]
    further_targets: Sequence[str] = ()
    target_noun: str = "class"
    factors_shown_elsewhere: Collection[str] = ()


@dataclass(frozen=True)
class Columns:
    """A table's caption, and the heading of each of its metrics."""

    caption: str
    headings: Mapping[str, str]


class TaskReport(ReportPart):
    """A task's share of the report. As it stands, it serves a task that has no `report.py`."""

    # The heading of `n_events` in tables. Without one, the column is left out.
    events_heading: ClassVar[str] = ""
    # The targets and metrics that a benchmark ranks by, which are repeated wherever the headline is recomputed.
    benchmark_metrics: ClassVar[Sequence[tuple[str, str]]] = ()
    # Whether no input file can be named for a patient, so that the report may name them all.
    has_public_file_names: ClassVar[bool] = False
    # What a case's risk is, where the task's options say that it has one.
    case_risk: ClassVar[str] = "a case's error"
    # What a positive patient has, as in "patients with the finding".
    finding: ClassVar[str] = "the finding"
    # The Methods' sentence on what an interval needs besides enough patients in all, with `{fewest}` and `{counted}`.
    also_needed_for_a_ci: ClassVar[str] = ""

    def title(self, results: Results) -> str:
        """Returns what the line under the report's title calls the task."""
        return f"{results.settings.task.capitalize()} task"

    def event_noun(self, results: Results) -> str:
        """Returns what `n_events` counts, in the singular. Without a noun, the first screen leaves the count out."""
        return ""

    def names_its_targets(self, results: Results) -> bool:
        """Returns whether a sentence needs to say which class or structure a figure is of."""
        return True

    def describe_target(self, results: Results, target: str) -> str:
        """Returns the words after a metric's label that say what it is of, such as `for effusion`."""
        if target == "all":
            return ""
        noun = self.subgroup_view(results, results.first_split).target_noun
        if target == "macro":
            return averaged_over(noun)
        name = results.name_of(target)
        return f"for the {noun} labelled {name}" if name.isdigit() else f"for {name}"

    def file_units(self, model: ModelResults) -> Mapping[str, Any]:
        """Returns what the scoring found of the files' units, for `Metric.unit_in`."""
        return model.about

    def headline_table(self, results: Results) -> list[Block]:
        """Returns the blocks that sum up each model on the first split."""
        split, target = results.first_split, results.headline_target
        caption = f"Results per {results.unit} in the {split_name(split)}, with {results.intervals} in brackets."
        return [model_table(results, caption, split, target, _leading_metrics(results), counts=results.counts)]

    def subgroup_view(self, results: Results, split: str) -> SubgroupView:
        """Returns what to show by subgroup."""
        metrics = _leading_metrics(results)
        return SubgroupView(results.headline_target, metrics[:_MOST_DRAWN_METRICS], metrics)

    def further_paper_metrics(self, results: Results) -> Sequence[str]:
        """Returns the metrics at a level that a paper's main table gives, beside those listed by subgroup."""
        return ()

    def unit_columns(self, results: Results) -> Columns | None:
        """Returns the figures to compare between units of analysis, where they are not the headline's own."""
        return None


def for_split(results: Results, split: str, sections: Sequence[Section]) -> list[Section]:
    """Returns the sections with their split in their titles, where several splits are evaluated."""
    if len(results.splits) == 1:
        return list(sections)
    return [replace(section, title=f"{section.title}: {split_name(split)}") for section in sections]


def remarks_on_unlike_support(results: Results) -> list[str]:
    """Returns a warning where the models' headlines count different things, for a task in which they can."""
    if not results.cohort or not results.headline:
        return []
    rows = [model.find(results.first_split, *results.headline) for model in results.measured]
    if len({(row.n_cases, row.n_events) for row in rows if row}) > 1:
        return ["The models were evaluated on different cases or objects, so their results cannot be compared."]
    return []


def _leading_metrics(results: Results) -> list[str]:
    """Returns the headline's metric, and then the first others that the task gave for the same target."""
    metrics = [results.headline_metric]
    for row in results.estimates_on(results.first_split):
        if row.target == results.headline_target and not row.definition.level:
            metrics.append(row.metric)
    return list(dict.fromkeys(metrics))[:_MOST_HEADLINE_METRICS]
