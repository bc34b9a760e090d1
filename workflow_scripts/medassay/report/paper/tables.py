"""The paper's tables, in their order and with their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from medassay.report.blocks import Table
from medassay.report.paper.comparison import comparison_table
from medassay.report.paper.performance import class_table, fold_table, overall_tables, subgroup_table
from medassay.report.paper.table_one import table_one
from medassay.report.results import Results

Subject = Literal["cohorts", "results", "folds", "classes", "subgroups", "comparison"]


@dataclass(frozen=True)
class NumberedTable:
    subject: str  # a `Subject`, or one that a part of the report adds
    number: int
    part: str  # such as `part 2 of 3`; empty for a table that is whole
    table: Table

    @property
    def title(self) -> str:
        return f"Table {self.number}, {self.part}." if self.part else f"Table {self.number}."


def numbered_tables(results: Results) -> list[NumberedTable]:
    """Returns the tables of an assessment in which something was measured."""
    by_subject: dict[str, Sequence[Table | None]] = {"cohorts": table_one(results)}
    if results.measured:
        by_subject |= {
            "results": overall_tables(results, results.measured),
            "folds": [fold_table(results, results.measured)],
            "classes": [class_table(results, results.measured)],
            "subgroups": [subgroup_table(results, results.measured)],
            "comparison": [comparison_table(results, results.candidates)],
        }
    for report_part in results.parts:
        by_subject |= report_part.paper_tables(results)
    numbered: list[NumberedTable] = []
    for subject, tables in by_subject.items():
        number = numbered[-1].number + 1 if numbered else 1
        for position, table in enumerate(filter(None, tables), 1):
            part = f"part {position} of {len(tables)}" if len(tables) > 1 else ""
            numbered.append(NumberedTable(subject, number, part, table))
    return numbered
