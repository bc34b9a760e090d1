"""What the reader is told about how the cohort was read."""

import math
from collections.abc import Mapping

from medassay.cohort.cases import Cases
from medassay.cohort.factors import Factor
from medassay.cohort.partitions import split_order
from medassay.formats.values import parse_number
from medassay.notes import Note
from medassay.phrases import count, quoted

_MOST_NUMERIC_LEVELS = 20


def describe_table(cases: Cases) -> Note:
    """Says where the cases, the patients and the splits were found."""
    all_cases, table = cases.all_cases, cases.table
    patients = "There is no patient column"
    if all_cases.patient_level:
        patients = f"Patient ids were read from {all_cases.id_col!r}"
    splits = (
        f"the splits were read from {all_cases.split_col!r}" if all_cases.split_col else "every case is a test case"
    )
    if table.file_name.lower().endswith(".npz"):  # its columns are of our own making, and mean nothing to the reader
        template = (
            "{file} holds {images}. Each is a case, known by its data set and its position there, counted from 0."
        )
        return Note("CASES_FROM_ARRAYS", template, file=table.file_name, images=count(len(table), "image"))
    if table.is_folder:
        return Note(
            "CASES_FROM_FOLDER",
            "The folder {folder} holds {cases}, with case ids taken from the file names. {patients}, and {splits}.",
            folder=table.file_name,
            cases=count(len(table), "case"),
            patients=patients,
            splits=splits,
        )
    return Note(
        "CASES_FROM_TABLE",
        "{file} has {rows}, with case ids in {id_column}. {patients}, and {splits}.",
        file=table.file_name,
        rows=count(len(table), "row"),
        id_column=f"the column {cases.id_column.name!r}" if cases.id_column.name else "the first column",
        patients=patients,
        splits=splits,
    )


def describe_factors(factors: Mapping[str, Factor]) -> list[Note]:
    """Lists each subgroup's levels, or only counts them if they identify patients."""
    notes = []
    for name, factor in factors.items():
        levels = quoted(factor.levels, most=12)
        if factor.is_identifying:
            levels = f"{count(len(factor.levels), 'level')}, not listed here because they could identify patients"
        notes.append(
            Note("SUBGROUP_LEVELS", "The subgroups by {subgroup} are: {levels}.", subgroup=name, levels=levels)
        )
    return notes


def describe_unused(sizes: Mapping[str, int]) -> list[Note]:
    """Warns of each split that is not evaluated. A mistyped `test2` would otherwise leave the test set unseen."""
    template = "The data also include a split named {split} ({cases}), which was not evaluated."
    return [
        Note("SPLIT_NOT_EVALUATED", template, split=split, cases=count(sizes[split], "case"))
        for split in sorted(sizes, key=split_order)
    ]


def describe_unbinned(factors: Mapping[str, Factor]) -> list[Note]:
    """Warns of each subgroup that has a level for each of many numbers."""
    template = (
        "Each of the {n_levels} different values of {subgroup} was treated as a separate subgroup. To group the "
        "values into ranges, set `bins`."
    )
    warnings = []
    for name, factor in factors.items():
        are_numbers = all(math.isfinite(parse_number(level)) for level in factor.levels[:-1])  # the last may be blanks
        if are_numbers and len(factor.levels) > _MOST_NUMERIC_LEVELS:
            warnings.append(Note("SUBGROUP_NOT_BINNED", template, subgroup=name, n_levels=len(factor.levels)))
    return warnings
