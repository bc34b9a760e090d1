"""Table 1: who is in each cohort, in the unit of analysis. `cohort/characteristics.py` does the counting."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from medassay.cohort.cohort import Cohort
from medassay.phrases import count, sentences
from medassay.report.blocks import Cell, Table
from medassay.report.paper.cells import UNNAMED_CLASS, Footnotes, capitalised, cohort_heading, in_parts, number_cell
from medassay.report.paper.flow import why_left_out
from medassay.report.results import Results

Summary = Mapping[str, Any]

_MOST_COHORTS = 5  # in one table
_NOT_AVAILABLE = "not available"
_LABELS_OF_PATIENTS = {
    "binary": "A patient is positive if any of their cases is positive.",
    "classes": "A patient has a class if any of their cases has it.",
    "grades": "A patient has the highest grade among their cases.",
}
_MIXED = (
    "These patients have cases in different categories. They are counted once here, in this row, but they appear in "
    "each of their categories in the results by subgroup."
)
_ANY_UNKNOWN = "A patient is counted here, and in no row above, if this holds for the label of any of their cases."
_FOLDS_JOINED = "Each cohort holds its cases of all folds, each once, so a case may be in several cohorts."
_MEAN_OF_CASES = "The value for a patient with several cases is the mean over those cases."


def table_one(results: Results) -> list[Table]:
    """Returns the table, in several parts if it has too many cohorts for a page."""
    assert results.cohort
    splits = list(results.cohort.characteristics["sizes"])
    return [_TableOne(results, results.cohort, part).table() for part in in_parts(splits, _MOST_COHORTS)]


class _TableOne:
    def __init__(self, results: Results, cohort: Cohort, splits: Sequence[str]) -> None:
        self._results, self._cohort, self._splits = results, cohort, splits
        self._data = cohort.characteristics
        self._footnotes = Footnotes()

    def table(self) -> Table:
        rows = [*self._sizes(), *self._labels()]
        for name, summaries in self._data["factors"].items():
            is_numeric = any("quartiles" in summary for summary in summaries.values())
            rows += self._numbers(name, summaries) if is_numeric else self._levels(name, summaries)
        unit, basis = self._data["unit"], ""
        if self._data["labels"] or self._data["factors"]:
            repeats = ", so a patient with several cases counts several times" if self._repeats_patients() else ""
            basis = f"The summaries are of all {unit}s in the cohort{repeats}."
        caption = sentences(
            f"Characteristics of each cohort, per {unit}.",
            basis,
            *self._exclusions(),
            _FOLDS_JOINED if self._joins_folds() else "",
            "" if self._cohort.patient_level else "The number of patients is not known.",
            "IQR, interquartile range (25th to 75th percentile)." if self._has_numbers() else "",
        )
        header = ["Characteristic", *(cohort_heading(self._results, split) for split in self._splits)]
        return Table(caption, header, rows, footnotes=self._footnotes.texts)

    def _joins_folds(self) -> bool:
        return bool(self._cohort.n_folds) and "train" in self._cohort.partitions

    def _exclusions(self) -> list[str]:
        """Says on which side of each of the flow diagram's exclusions the table stands."""
        said = []
        if n_left_out := sum(self._cohort.partitions[split]["unannotated"] for split in self._splits):
            said.append(f"The table leaves out {count(n_left_out, 'case')} {why_left_out(self._results)}.")
        warnings = [note for model in self._results.measured for note in model.warnings]
        if any(note.code == "PREDICTIONS_MISSING" and note.fields["split"] in self._splits for note in warnings):
            said.append("Cases without a prediction are counted here, but not in the results.")
        return said

    def _has_numbers(self) -> bool:
        return any("quartiles" in summary for own in self._data["factors"].values() for summary in own.values())

    def _has_several_cases(self) -> bool:
        sizes = [self._cohort.partitions[split] for split in self._splits]
        return self._cohort.patient_level and any(size["cases"] > size["patients"] for size in sizes)

    def _repeats_patients(self) -> bool:
        return self._data["unit"] == "case" and self._has_several_cases()

    def _combines_cases(self) -> bool:
        return self._data["unit"] == "patient" and self._has_several_cases()

    def _sizes(self) -> list[list[Cell]]:
        partitions, profile = self._cohort.partitions, self._cohort.profile
        counts = {"Patients": "patients", "Cases": "cases"} if self._cohort.patient_level else {"Cases": "cases"}
        rows = [
            [Cell(f"{name}, n"), *(Cell(f"{partitions[split][key]:,}") for split in self._splits)]
            for name, key in counts.items()
        ]
        n_sites = [len(list(filter(None, profile[split]["sites"]))) for split in self._splits]
        if any(n_sites):
            rows.append([Cell("Sites, n"), *(Cell(f"{n:,}" if n else _NOT_AVAILABLE) for n in n_sites)])
        months = [" to ".join(day[:7] for day in profile[split]["dates"]) for split in self._splits]
        if any(months):
            rows.append([Cell("Period"), *(Cell(text or _NOT_AVAILABLE) for text in months)])
        return rows

    def _labels(self) -> list[list[Cell]]:
        summaries, kind = self._data["labels"], self._data["label_kind"]
        if not summaries:
            return []
        mark = self._footnotes.mark(_LABELS_OF_PATIENTS[kind] if self._combines_cases() else "")
        rows = [[Cell("Reference standard, n (%)", marks=mark)]]
        for target in _levels_in(summaries):
            name = self._results.name_of(target)
            if kind == "binary":
                name = "Positive" if name == UNNAMED_CLASS else f"Positive ({name})"
            rows.append(self._level_row(name, target, summaries))
        rows += self._row_if_any("Negative" if kind == "binary" else "None of these", "n_without_class", summaries)
        note = _ANY_UNKNOWN if self._combines_cases() else ""
        return rows + self._row_if_any("Missing or not recognised", "n_missing", summaries, note)

    def _levels(self, name: str, summaries: Mapping[str, Summary]) -> list[list[Cell]]:
        rows = [[Cell(f"{capitalised(name)}, n (%)")]]
        rows += [self._level_row(level, level, summaries) for level in _levels_in(summaries)]
        rows += self._row_if_any("More than one category", "n_mixed", summaries, _MIXED)
        return rows + self._row_if_any("Missing", "n_missing", summaries)

    def _numbers(self, name: str, summaries: Mapping[str, Summary]) -> list[list[Cell]]:
        mark = self._footnotes.mark(_MEAN_OF_CASES if self._combines_cases() else "")
        medians = [_median_cell(summaries.get(split, {}).get("quartiles", [])) for split in self._splits]
        rows = [[Cell(capitalised(name), marks=mark)], [Cell("Median (IQR)"), *medians]]
        return rows + self._row_if_any("Missing, n (%)", "n_missing", summaries)

    def _level_row(self, name: str, level: str, summaries: Mapping[str, Summary]) -> list[Cell]:
        return [Cell(name), *self._shares(summaries, lambda summary: summary["counts"][level])]

    def _row_if_any(self, name: str, key: str, summaries: Mapping[str, Summary], note: str = "") -> list[list[Cell]]:
        if not any(summaries[split][key] for split in self._splits if split in summaries):
            return []
        return [[Cell(name, marks=self._footnotes.mark(note)), *self._shares(summaries, lambda summary: summary[key])]]

    def _shares(self, summaries: Mapping[str, Summary], count_in: Callable[[Summary], int | None]) -> list[Cell]:
        cells = []
        for split in self._splits:
            number = count_in(summaries[split]) if split in summaries else None
            if number is not None:
                cells.append(Cell(f"{number:,}", f"({100 * number / self._data['sizes'][split]:.1f})"))
            else:
                cells.append(Cell(_NOT_AVAILABLE))
        return cells


def _levels_in(summaries: Mapping[str, Summary]) -> list[str]:
    """Every split's summary has the same levels."""
    return list(next(iter(summaries.values()))["counts"])


def _median_cell(quartiles: Sequence[float]) -> Cell:
    if not quartiles:
        return Cell(_NOT_AVAILABLE)
    low, median, high = (f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}" for value in quartiles)
    return number_cell(Cell(median, f"({low} to {high})"))
