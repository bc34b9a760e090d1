"""The parts of a page. Their text is plain; the HTML and Markdown templates each escape it in their own way."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

from medassay.report.outcome import Outcome

if TYPE_CHECKING:  # the index page has no figure, and is not to wait for Matplotlib
    from medassay.report.canvas import Drawing


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # smaller, such as an interval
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
    n_labels: int = 1  # the number of leading columns that hold text; the others hold numbers
    footnotes: Sequence[str] = ()
    earlier_footnotes: Sequence[int] = ()  # the numbers of those that the page has already printed


@dataclass(frozen=True, eq=False)
class Figure:
    description: str
    drawing: "Drawing"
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
    """A titled part of the page.

    Attributes:
        topic: A code by which answers and the reporting guideline find it, whatever its title, such as `subgroups`.
            A section that shows the cases that a model gets wrong has the topic `errors`.
    """

    title: str
    blocks: Sequence[Block]
    topic: str = ""


def anchor(title: str) -> str:
    """Returns a section's id, as Markdown's usual renderers make it."""
    return re.sub(r"[^\w-]", "", title.lower().replace(" ", "-"))


@dataclass(frozen=True)
class Answer:
    """A question of the first screen, with its answer."""

    question: str
    lines: Sequence[Cell]
    topic: str = ""  # of the section that says more
    table: Table | None = None
    figure: Figure | None = None
    folded_lines: Sequence[Cell] = ()  # those that do not fit on the screen
    with_table: "Answer | None" = None  # the same answer with its numbers in a table, shown where that fits


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    synthetic: bool
    verdict: Notice
    answers: Sequence[Answer]
    outcome: Outcome
    sections: Sequence[Section]

    def section_for(self, answer: Answer) -> Section | None:
        """Returns the section that an answer links to. One that has nothing to say links to none."""
        if not answer.topic or answer.lines[0].tone == "muted":
            return None
        return next((section for section in self.sections if section.topic == answer.topic), None)

    def figure_names(self) -> dict[Figure, str]:
        """Returns file names without a suffix. They are safe anywhere, whatever a class or a model is called."""
        names: dict[Figure, str] = {}
        figures = [answer.figure for answer in self.answers if answer.figure]
        figures += _figures(block for section in self.sections for block in section.blocks)
        for figure in figures:
            name = stem = "-".join(re.findall("[a-z0-9]+", figure.description.lower()))[:80]
            numbered = (f"{stem}-{number}" for number in count(2))
            while name in names.values():
                name = next(numbered)
            names[figure] = name
        return names


def _figures(blocks: Iterable[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Figures):
            yield from block.figures
        elif isinstance(block, Folded):
            yield from _figures(block.blocks)
