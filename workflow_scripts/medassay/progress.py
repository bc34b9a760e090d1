"""Progress on standard error: one line that redraws on a terminal, and a few plain lines in a log."""

import sys
import time

PREFIX = "medassay: "  # by which `medassay run` picks these lines out of Snakemake's output


class Progress:
    def __init__(self, what: str, total: int) -> None:
        self._what, self._total, self._done = what, total, 0
        self._live = sys.stderr.isatty()
        self._shown = time.monotonic()

    def advance(self, amount: int) -> None:
        self._done += amount
        finished = self._done >= self._total > 0
        if finished or time.monotonic() - self._shown > (0.1 if self._live else 5):
            self._shown = time.monotonic()
            share = f" of {self._total:,} ({100 * self._done // self._total}%)" if self._total else ""
            end = "\r" if self._live and not finished else "\n"
            print(f"{PREFIX}{self._what}: {self._done:,}{share}", end=end, file=sys.stderr, flush=True)
