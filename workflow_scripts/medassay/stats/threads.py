"""Independent pieces of work on the cores that a job was given. No result depends on how many there are."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from medassay.progress import Progress

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_n_threads = 1


def use(n_threads: int) -> None:
    """Sets the number of threads for the rest of this process."""
    global _n_threads
    _n_threads = n_threads


def map_in_threads(
    work: Callable[[_Item], _Result], items: Iterable[_Item], *, progress: Progress | None = None
) -> list[_Result]:
    """Returns `work` of each item, in order. It saves time where NumPy or a compiled loop does most of the work."""
    if _n_threads == 1:
        return _collect(map(work, items), progress)
    from concurrent.futures import ThreadPoolExecutor  # every step imports this module, and few get here

    with ThreadPoolExecutor(_n_threads) as pool:
        return _collect(pool.map(work, items), progress)


def _collect(results: Iterable[_Result], progress: Progress | None) -> list[_Result]:
    collected = []
    for result in results:
        collected.append(result)
        if progress:
            progress.advance(1)
    return collected
