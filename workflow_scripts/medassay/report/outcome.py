"""How one assessment ended, in brief."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    messages: list[str] = field(default_factory=list)  # for the terminal and status.json; they may hold ids
    reasons: list[str] = field(default_factory=list)  # for the index; they hold none
    caveats: list[str] = field(default_factory=list)  # what qualifies a pass; they hold none either
    about: str = ""
    headlines: list[str] = field(default_factory=list)
    releases: dict[str, str] = field(default_factory=dict)  # each candidate's verdict
