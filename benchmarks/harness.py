"""What the benchmarks share."""

import os
import platform
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

REFERENCE = Path(os.environ.get("MEDASSAY_REFERENCE", Path(__file__).resolve().parents[2] / "shared" / "reference"))


def use_two_cores() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"{platform.system()} {platform.machine()}, Python {platform.python_version()}")


def measure_command(*arguments: object) -> tuple[float, int]:
    """Runs `medassay`. Returns its seconds, and the peak of all its processes' resident memory together."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "medassay", *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(own.memory_info().rss for own in (process, *process.children(recursive=True))))
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"medassay exited with {process.returncode}.")
    return time.perf_counter() - started, peak
