"""The flow of cases and patients, from the cases table to the analysis, as the boxes of a diagram."""

from collections.abc import Sequence
from dataclasses import dataclass

from medassay.cohort.cohort import Cohort
from medassay.cohort.partitions import EXCLUDED, is_fold
from medassay.grouping import grouped
from medassay.phrases import count, listing, sentences
from medassay.report.results import ModelResults, Results
from medassay.stats.labels import split_name


@dataclass(frozen=True)
class Box:
    title: str
    lines: Sequence[str]
    is_exclusion: bool = False


@dataclass(frozen=True)
class Flow:
    """The box of all cases, and below it the boxes of each split."""

    source: Box
    branches: Sequence[Sequence[Box]]
    caption: str


@dataclass(frozen=True)
class _Analysed:
    """One model's numbers in one split."""

    n_cases: int
    n_patients: int
    n_unpredicted: int
    n_in_headline: int


def flow_of(results: Results) -> Flow:
    assert results.cohort
    cohort = results.cohort
    branches = [_branch(results, cohort, split) for split in cohort.partitions]
    n_listed = sum(sizes["cases"] + sizes["unannotated"] for sizes in cohort.partitions.values())
    if n_listed == cohort.n_table_rows and not cohort.n_folds:
        source = Box("All cases", [_size(cohort, n_listed, _all_patients(results, cohort))])
        overlap = ""
    else:  # a case is in several splits or has several rows, so the number of distinct cases is not known here
        overlap = (
            "A case can be listed more than once, as in the folds of a cross-validation, so the sets below need not "
            "add up to the number of rows. Each set counts a case once."
        )
        source = Box("Table of cases", [count(cohort.n_table_rows, "row"), overlap])
    caption = sentences(
        f"Flow of {'patients and cases' if cohort.patient_level else 'cases'} from the data set to the analysis.",
        "" if cohort.patient_level else "Patients were not identified in the data, so only cases are counted.",
        overlap.replace(" below", ""),
        "Exclusions that were made before the table of cases was compiled are not shown.",
    )
    return Flow(source, branches, caption)


def _all_patients(results: Results, cohort: Cohort) -> int | None:
    """The splits' patients add up only if none has been left out, and the audit counted as many."""
    if any(sizes["unannotated"] for sizes in cohort.partitions.values()):
        return None
    n_patients = sum(sizes["patients"] for sizes in cohort.partitions.values())
    return n_patients if n_patients == results.split_gate.facts.get("n_subjects") else None


def _size(cohort: Cohort, n_cases: int, n_patients: int | None) -> str:
    if cohort.patient_level and n_patients:
        return f"{count(n_cases, 'case')} from {count(n_patients, 'patient')}"
    return count(n_cases, "case")


def _branch(results: Results, cohort: Cohort, split: str) -> list[Box]:
    sizes = cohort.partitions[split]
    included = _size(cohort, sizes["cases"], sizes["patients"])
    if split == EXCLUDED:
        return [Box("Excluded", [included, "Marked as excluded in the data split"], is_exclusion=True)]
    name, uses = split_name(split), _uses(cohort, split)
    name = name[0].upper() + name[1:]
    if n_left_out := sizes["unannotated"]:
        boxes = [
            Box(name, [count(sizes["cases"] + n_left_out, "case"), *uses]),
            Box("Excluded", [f"{count(n_left_out, 'case')} {why_left_out(results)}"], is_exclusion=True),
            Box("Included", [included]),
        ]
    else:
        boxes = [Box(name, [included, *uses])]
    if split in cohort.evaluate_on:
        boxes += _analysis(results, cohort, split)
    return boxes


def _uses(cohort: Cohort, split: str) -> list[str]:
    if is_fold(split) and cohort.n_folds:
        return ["Held out in turn, and pooled with the other folds"]
    uses = []
    if scheme := cohort.scheme_of(split):
        uses.append(f"Held-out cases of a {scheme}, pooled")
    if split == cohort.tune_on:
        uses.append("Used for tuning")
    elif split not in cohort.evaluate_on:
        uses.append("Not evaluated")
    return uses


def why_left_out(results: Results) -> str:
    """A task either keeps only the cases that its reference standard names, or leaves out those with unsure labels."""
    if results.settings.options.get("only_annotated"):
        return "without an annotation in the reference standard"
    if results.cohort and results.cohort.timeline:
        return "whose reference standard had not arrived yet, or was uncertain"
    if results.unit == "patient":
        return "of patients with an uncertain or missing label"
    return "with an uncertain or missing label"


def _analysis(results: Results, cohort: Cohort, split: str) -> list[Box]:
    """Models that analysed the same numbers share a line."""
    n_included = len(cohort.splits[split])
    is_repeated = n_included > cohort.partitions[split]["cases"]
    groups = grouped((_analysed(results, model, split, n_included), model.name) for model in results.measured)
    excluded, analysed = [], []
    for numbers, names in groups.items():
        whose = f"{listing(names, most=6)}: " if len(groups) > 1 else ""
        reasons = {
            "without a prediction": numbers.n_unpredicted,
            "for which no metric is defined": n_included - numbers.n_unpredicted - numbers.n_cases,
        }
        excluded += [f"{whose}{count(n_cases, 'case')} {reason}" for reason, n_cases in reasons.items() if n_cases]
        line = whose + _size(cohort, numbers.n_cases, numbers.n_patients)
        if numbers.n_in_headline < numbers.n_cases:
            line += f" ({count(numbers.n_in_headline, 'case')} for the primary metric)"
        analysed.append(line)
    if is_repeated:
        analysed.append("A case counts once for each of its folds")
    boxes = [Box("Excluded", excluded, is_exclusion=True)] if excluded else []
    return [*boxes, Box("Analysed", analysed)]


def _analysed(results: Results, model: ModelResults, split: str, n_included: int) -> _Analysed:
    """The cases that were analysed are the most that any of the model's estimates is based on."""
    n_unpredicted = 0
    for note in model.warnings:
        if note.code == "PREDICTIONS_MISSING" and note.fields["split"] == split:
            n_unpredicted += int(note.fields["n_missing"] or 0)
    of_other_cases = {metric for part in results.parts for metric in part.metrics_of_other_cases}
    sizes = [
        (row.n_cases, row.n_patients)
        for row in model.estimates
        if row.cohort == split and row.metric not in of_other_cases and row.n_cases <= n_included - n_unpredicted
    ]
    n_cases, n_patients = max(sizes, default=(0, 0))
    headline = model.find(split, *results.lead) if results.lead else None
    return _Analysed(n_cases, n_patients, n_unpredicted, headline.n_cases if headline else n_cases)
