"""How one assessment ended, in brief."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict

from medassay.errors import Exit

CaveatKind = Literal["not_checked", "waived", "minor", "note"]

STATUS_OF = {Exit.PASSED: "passed", Exit.BLOCKED: "blocked", Exit.BAD_INPUT: "error", Exit.FAULT: "error"}


class BriefAnswer(TypedDict):
    """A question of the report's first screen, with its answer in plain sentences."""

    question: str
    lines: list[str]


class Summary(TypedDict):
    """The report's first screen as plain text, for the index and the terminal. It holds no id."""

    tone: str  # pass, neutral, warn or fail
    title: str
    text: str
    answers: list[BriefAnswer]


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    messages: list[str] = field(default_factory=list)  # for the terminal and status.json; they may hold ids
    reasons: list[str] = field(default_factory=list)  # for the index; they hold none
    caveats: list[str] = field(default_factory=list)  # what qualifies a pass; they hold none either
    about: str = ""
    headlines: list[str] = field(default_factory=list)
    releases: dict[str, str] = field(default_factory=dict)  # each candidate's verdict
    caveat_kinds: list[CaveatKind] = field(default_factory=list)  # one for each of the `caveats`
    summary: Summary | None = None  # there is none where the report could not be built
    not_assessed: str = ""  # why an exit code of 0 is no pass, as when monitoring waits for labels

    @property
    def status(self) -> str:
        return STATUS_OF[Exit(self.exit_code)]
