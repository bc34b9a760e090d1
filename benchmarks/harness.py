"""What the benchmarks share."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

REFERENCE = Path(os.environ.get("MEDASSAY_REFERENCE", Path(__file__).resolve().parents[2] / "shared" / "reference"))


def use_two_cores() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"{platform.system()} {platform.machine()}, Python {platform.python_version()}")


def measure_command(*arguments: object, checkout: Path | None = None) -> tuple[float, int]:
    """Runs `medassay`. Returns its seconds, and the peak of all its processes' resident memory together.

    Args:
        checkout: That of another commit, to run in place of the installed one.
    """
    # An installed package has its bytecode. Without it, each job would compile the source again.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    if checkout:
        environment["PYTHONPATH"] = str(checkout.resolve() / "workflow_scripts")
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "medassay", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(own.memory_info().rss for own in (process, *process.children(recursive=True))))
            time.sleep(0.1)
    if process.returncode:
        raise SystemExit(f"medassay exited with {process.returncode}.")
    return time.perf_counter() - started, peak


@contextmanager
def empty_kernel_cache() -> Iterator[None]:
    """The first run within it compiles the kernels, as a user's very first run does, and later ones find them."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        yield


@contextmanager
def one_core() -> Iterator[None]:
    """Threads that start within it are held to that core too."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def timed(work: Callable[..., Any], *arguments: Any, repeats: int = 1) -> tuple[float, Any]:
    """The median of its seconds, and its result."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work(*arguments)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


class Targets:
    exit_code = 0

    def check(self, finding: str, is_reached: bool) -> None:
        print(finding if is_reached else f"MISSED: {finding}", flush=True)
        self.exit_code |= not is_reached
