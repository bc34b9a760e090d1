"""An entry point for each rule: read, call, write.

A verdict or a bad input is data. The step records it and exits 0, later steps record that they were skipped, and the
report is built all the same. Only a fault of the program fails a job, and `enforce` fails the run.
"""

import gc
import os
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from medassay import limits
from medassay.io.write import read_json
from medassay.progress import Progress
from medassay.workflow import layout
from medassay.workflow.locks import held_by_a_job

_READING_TABLES = ("cohort", "audit", "scores", "design")
# Snakemake itself limits OpenMP and the BLAS libraries, and pyarrow goes by OpenMP's limit.
_OTHER_THREAD_LIMITS = ("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "TIFFFILE_NUM_THREADS", "ARROW_IO_THREADS")


def main(arguments: list[str]) -> int:
    step, *names = arguments
    _report_progress_as(f"{' '.join(names)}, {step}: ")
    if step in _READING_TABLES:
        gc.disable()  # it would scan millions of cells again and again, and find no cycle
    for name in _OTHER_THREAD_LIMITS:
        os.environ[name] = str(job_threads())
    root = Path.cwd()
    keep_caches_in(root)
    limits.use(read_json(root / layout.PLAN)["limits"])
    with held_by_a_job(root):
        code: int | None = import_module(f"medassay.steps.{step}").run(layout.Place(root, *names))
    return code or 0


def _report_progress_as(job: str) -> None:
    """A rule of long work keeps Snakemake's own standard error open, as descriptor 3."""
    with suppress(OSError):
        Progress.stream, Progress.job = os.fdopen(3, "w", errors="backslashreplace"), job


def job_threads() -> int:
    """Snakemake sets this variable to the job's `threads`."""
    return int(os.environ.get("OMP_NUM_THREADS", "1"))


def keep_caches_in(root: Path) -> None:
    """Home folders and installations may be read-only, and a run is to write nothing outside its results."""
    os.environ.setdefault("NUMBA_CACHE_DIR", str(root / layout.CACHE / "numba"))
    os.environ.setdefault("MPLCONFIGDIR", str(root / layout.CACHE / "matplotlib"))
