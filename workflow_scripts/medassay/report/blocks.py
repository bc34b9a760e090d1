"""The parts of a page. Their text is plain; the HTML and Markdown templates each escape it in their own way."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from medassay.report.outcome import Outcome


@dataclass(frozen=True)
class Cell:
    text: str
    aside: str = ""  # smaller, such as an interval
    marks: str = ""  # the numbers of its footnotes
    tone: str = ""  # pass, fail, warn or muted
    link: str = ""  # never a user's text


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Notice:
    tone: str
    title: str
    lines: Sequence[tuple[str, str]]  # a label, which may be empty, and its text


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    n_labels: int = 1  # so many columns are text; the others are numbers
    footnotes: Sequence[str] = ()


@dataclass(frozen=True)
class Figure:
    description: str
    draw: Callable[[], str]  # makes the SVG; only HTML asks for it
    wide: bool = False


@dataclass(frozen=True)
class Figures:
    caption: str
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Comparison:
    title: str
    warning: str
    sides: Sequence[tuple[str, str, str]]  # a PNG as base64, its name and its label


@dataclass(frozen=True)
class Gallery:
    caption: str
    comparisons: Sequence[Comparison]


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence["Block"]


Block = Text | Bullets | Notice | Table | Figures | Gallery | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def anchor(title: str) -> str:
    """A section's id, as Markdown's usual renderers make it."""
    return re.sub(r"[^\w-]", "", title.lower().replace(" ", "-"))


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    synthetic: bool
    verdict: Notice
    outcome: Outcome
    sections: Sequence[Section] = field(default_factory=list)
