"""Runs one step for a rule: `STEP --settings FILE [--fingerprint FILE] [--NAME PATH...]...`.

Each further option becomes an argument of the step's `run`, as a path or, where it takes a list, as a list of paths.
"""

import gc
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from medassay import limits
from medassay.errors import Exit
from medassay.formats.text import stated_encoding
from medassay.formats.write import write_json
from medassay.pipeline import layout, stages, status
from medassay.pipeline.allocator import reuse_freed_memory
from medassay.pipeline.fingerprints import changed_during_the_run, first_difference, take_fingerprint
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.kernel_cache import kernel_folder
from medassay.pipeline.layout import Paths
from medassay.pipeline.listing import Listing
from medassay.pipeline.locks import held_by_a_job
from medassay.pipeline.ownership import recording_results
from medassay.pipeline.steps import job_threads
from medassay.progress import Progress
from medassay.stats import threads

_READING_TABLES = ("cohort", "audit", "scores", "design")
_WORKING_ON_ARRAYS = ("batch", "metrics", "calibration")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # the usual 700 slows the imports
# Snakemake itself limits OpenMP and the BLAS libraries, and pyarrow goes by OpenMP's limit.
_OTHER_THREAD_LIMITS = ("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "TIFFFILE_NUM_THREADS", "ARROW_IO_THREADS")


def main(arguments: Sequence[str]) -> int:
    """In a process of its own."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if arguments[0] in _READING_TABLES:
        gc.disable()  # it would scan millions of cells again and again, and find no cycle
    if arguments[0] in _WORKING_ON_ARRAYS:
        reuse_freed_memory()
    for name in _OTHER_THREAD_LIMITS:
        os.environ[name] = str(job_threads())
    threads.use(job_threads())
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")  # or importing pyarrow starts a thread
    with suppress(OSError):  # a rule of long work keeps Snakemake's own standard error open, as descriptor 3
        Progress.stream = os.fdopen(3, "w", errors="backslashreplace")
    code = run_step(arguments)
    gc.freeze()  # or Python would search the libraries' objects for cycles on its way out
    return code


def run_step(arguments: Sequence[str]) -> int:
    step, options = arguments[0], _parse(arguments[1:])
    (settings_file,) = options.pop("settings")
    job = JobSettings(settings_file)
    paths = Paths(job.results_folder, job["assessment_name"])
    Progress.job = f"{paths.assessment}, {step}: "
    limits.use(job["limits"])
    if "NUMBA_CACHE_DIR" not in os.environ:  # Numba would write beside the source, which may be read-only
        code_and_versions = job["code_sha256"], job["versions"]
        os.environ["NUMBA_CACHE_DIR"] = str(kernel_folder(code_and_versions, fallback=paths(layout.CACHE)))
    if "MPLCONFIGDIR" not in os.environ:
        # The figures use Matplotlib's own font, so this folder's list of fonts can do without the system's.
        os.environ.update(MPLCONFIGDIR=str(paths(layout.CACHE) / "matplotlib"), MPL_IGNORE_SYSTEM_FONTS="1")
    with held_by_a_job(paths.root), _keeping_the_status_true(paths, step):
        fingerprint_files = options.pop("fingerprint", [])
        before = take_fingerprint(job.reads, job.hashes)
        with recording_results(paths.root, settings_file, job["results"]), stated_encoding(job.encoding):
            code = _call(import_module(f"medassay.pipeline.steps.{step}").run, job, options)
        if changed := first_difference(before, take_fingerprint(job.reads, job.hashes)):
            raise changed_during_the_run(changed)
        for path in fingerprint_files:
            write_json(path, before, compact=True)
    return code or 0


def _parse(arguments: Sequence[str]) -> dict[str, list[Path]]:
    options: dict[str, list[Path]] = {}
    values: list[Path] = []
    for argument in arguments:
        if argument.startswith("--"):
            values = options[argument.removeprefix("--").replace("-", "_")] = []
        elif argument:
            values.append(Path(argument))
    return options


def _call(run: Callable[..., int | None], job: JobSettings, options: dict[str, list[Path]]) -> int | None:
    """An option without a path, which is an input that this job does not have, becomes None."""
    parameters = inspect.signature(run).parameters
    arguments = {
        name: paths if parameters[name].annotation == list[Path] else next(iter(paths), None)
        for name, paths in options.items()
    }
    return run(job, **arguments)


@contextmanager
def _keeping_the_status_true(paths: Paths, step: str) -> Iterator[None]:
    """For a job that Snakemake runs for a reason of its own, as when the calling workflow has made new predictions.

    `start_run` has then withdrawn nothing, and a module has no handlers.
    """
    status.withdraw_verdict(paths.root)
    if paths.assessment:
        Listing.of(stages.PAPER, paths).withdraw()
        for pattern in stages.REPORT.outputs():
            paths(pattern).unlink(missing_ok=True)
    try:
        yield
    except (Exception, SystemExit):
        status.mark_failed(paths.root, Exit.FAULT, [f"The step {step} failed. Its log is under {layout.STATE}."])
        raise
