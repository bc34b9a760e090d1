"""Progress of long work: one line that redraws on a terminal, and a few plain lines in a log."""

import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TextIO, TypeVar

PREFIX = "medassay: "  # by which `medassay run` picks these lines out of Snakemake's output

_SECONDS_A_LINE = 5
_Item = TypeVar("_Item")


class Progress:
    """Work that ends within a few seconds shows nothing, unless it is `announced`."""

    stream: TextIO | None = None  # where a job reports, since its standard error is its log
    job = ""

    def __init__(self, what: str, total: int, *, announced: bool = False) -> None:
        self._what, self._total, self._done = what, total, 0
        self._stream = self.stream or sys.stderr
        self._live = self.stream is None and sys.stderr.isatty()
        self._shown, self._is_begun = time.monotonic(), announced

    def advance(self, amount: int) -> None:
        self._done += amount
        finished = self._done >= self._total > 0
        pause = 0.1 if self._live and self._is_begun else _SECONDS_A_LINE
        if (finished and self._is_begun) or time.monotonic() - self._shown > pause:
            self._shown, self._is_begun = time.monotonic(), True
            share = f" of {self._total:,} ({100 * self._done // self._total}%)" if self._total else ""
            end = "\r" if self._live and not finished else "\n"
            with suppress(OSError):  # nobody is listening any more
                print(f"{PREFIX}{self.job}{self._what}: {self._done:,}{share}", end=end, file=self._stream, flush=True)


def counted(what: str, items: Collection[_Item]) -> Iterator[_Item]:
    progress = Progress(what, len(items))
    for item in items:
        yield item
        progress.advance(1)
