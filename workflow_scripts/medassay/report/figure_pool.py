"""Renders a report's figures on several cores.

Matplotlib keeps its style in one global table, so threads cannot draw side by side. A drawing is a closure, which
cannot be sent to another process, so the workers are forks that inherit the drawings.
"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from medassay.report.canvas import Drawing

_inherited: list["Drawing"] = []


def render_all(drawings: Sequence["Drawing"], n_processes: int) -> list[tuple[str, bytes]]:
    """Returns each drawing as SVG and as PNG, in order. The files are the same for any number of processes."""
    n_processes = min(n_processes, len(drawings) // 2)
    if n_processes < 2 or sys.platform != "linux":  # elsewhere the system's libraries may not survive a fork
        return [drawing.render() for drawing in drawings]
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    _inherited[:] = drawings
    try:
        with ProcessPoolExecutor(n_processes - 1, get_context("fork")) as pool:
            positions = range(len(drawings))
            by_workers = {position: pool.submit(_render, position) for position in positions if position % n_processes}
            own = {position: _render(position) for position in positions[::n_processes]}
            return [own.get(position) or by_workers[position].result() for position in positions]
    finally:
        _inherited.clear()


def _render(position: int) -> tuple[str, bytes]:
    return _inherited[position].render()
