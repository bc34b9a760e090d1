"""Renders a report's figures on several cores.

Matplotlib keeps its style in one global table, so threads cannot draw side by side. A drawing is a closure, which
cannot be sent to another process, so the workers are forks that inherit the drawings.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from medassay.report.canvas import Drawing

_inherited: list["Drawing"] = []


def render_all(drawings: Sequence["Drawing"], n_processes: int) -> Iterator[tuple[str, bytes]]:
    """Yields each drawing as SVG and as PNG, in order. The files are the same for any number of processes."""
    n_processes = min(n_processes, len(drawings) // 2)
    if n_processes < 2 or sys.platform != "linux":  # elsewhere the system's libraries may not survive a fork
        yield from (drawing.render() for drawing in drawings)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    _inherited[:] = drawings
    try:
        with ProcessPoolExecutor(n_processes, get_context("fork")) as pool:
            yield from pool.map(_render, range(len(drawings)))
    finally:
        _inherited.clear()


def _render(position: int) -> tuple[str, bytes]:
    return _inherited[position].render()
