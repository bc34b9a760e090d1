"""What the analysis of a reader study finds. Each of its parts returns some of it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from medassay.notes import Note
from medassay.verdicts import Claim

MEAN = "mean"  # in place of a reader's name

PERFORMANCE_COLUMNS = ("arm", "reader", "target", "metric", "estimate", "ci_low", "ci_high", "note")
AGREEMENT_COLUMNS = ("arm", "readers", "target", "metric", "estimate", "ci_low", "ci_high", "note")

Verdict = Literal["superior", "non_inferior", "inferior", "inconclusive", "not_assessed"]


@dataclass(frozen=True)
class Row:
    """A row of `performance.csv` or of `agreement.csv`. What is undefined is None, and the note says why."""

    arm: str
    reader: str
    target: str
    metric: str
    estimate: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    note: str = ""

    def cells(self) -> list[object]:
        return list(vars(self).values())


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A row of `comparison.csv`: an arm or a model, minus the baseline arm.

    Attributes:
        random: What is taken as a sample from a larger population: `both`, `cases` or `readers`.
        df: None where the interval uses the normal distribution, or where there is no interval.
        p_value: Two-sided, against no difference.
        p_non_inferior: One-sided, against a loss as large as the margin.
        is_primary: Whether this metric answers the study's question. Only rows with both random can be primary.
    """

    baseline: str
    candidate: str
    target: str
    metric: str
    random: str
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    df: float | None
    p_value: float | None
    margin: float | None
    verdict: Verdict
    p_non_inferior: float | None
    baseline_estimate: float | None
    candidate_estimate: float | None
    is_primary: bool
    note: str

    @property
    def is_met(self) -> bool:
        return self.verdict in ("superior", "non_inferior")

    def cells(self) -> list[object]:
        return [int(cell) if isinstance(cell, bool) else cell for cell in vars(self).values()]


COMPARISON_COLUMNS = tuple(column.name for column in fields(Difference))


@dataclass(frozen=True)
class Findings:
    """The rows of the three tables, and all that the report says beside them.

    Attributes:
        against_readers: Further rows of `comparison.csv`, which need no reference standard: a model's agreement with
            the readers, minus theirs with each other.
        claims: The verdicts of the gate on the reader study.
        notes: How the inputs were read.
        content: Plain JSON for the report, under a key for each part.
    """

    performance: list[Row] = field(default_factory=list)
    comparison: list[Difference] = field(default_factory=list)
    agreement: list[Row] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    content: dict[str, Any] = field(default_factory=dict)
    against_readers: list[Difference] = field(default_factory=list)

    def joined_with(self, other: "Findings") -> "Findings":
        return Findings(
            [*self.performance, *other.performance],
            [*self.comparison, *other.comparison],
            [*self.agreement, *other.agreement],
            [*self.claims, *other.claims],
            [*self.notes, *other.notes],
            {**self.content, **other.content},
            [*self.against_readers, *other.against_readers],
        )

    def to_json(self) -> dict[str, Any]:
        """Returns the rows and the content. The claims and the notes travel in the step's record."""
        return {
            "performance": list(map(asdict, self.performance)),
            "comparison": list(map(asdict, self.comparison)),
            "agreement": list(map(asdict, self.agreement)),
            "content": self.content,
            "against_readers": list(map(asdict, self.against_readers)),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Findings":
        return cls(
            performance=[Row(**row) for row in data["performance"]],
            comparison=[Difference(**row) for row in data["comparison"]],
            agreement=[Row(**row) for row in data["agreement"]],
            content=data["content"],
            against_readers=[Difference(**row) for row in data["against_readers"]],
        )
