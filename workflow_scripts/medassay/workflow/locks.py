"""One run at a time in a results folder. Each lock ends with its process, however that ends."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from medassay.errors import InputError, Problem
from medassay.workflow import layout


class FolderTaken(InputError):
    """The folder's status belongs to another run, and is left as it is."""


def create(root: Path) -> None:
    try:
        (root / layout.STATE).mkdir(parents=True, exist_ok=True)
        os.close(_open(root / layout.LOCK))
    except OSError as error:
        cause = f"results cannot be written here: {error.strerror}"
        cause += ", so those that it holds may be out of date" * (root / layout.STATUS).exists()
        raise InputError(
            Problem(str(root), "", cause, "Mend that, or choose another `output_dir` or --output-dir.")
        ) from None


def lock(root: Path) -> None:
    create(root)
    if _take(root, layout.LOCK, "another run is using this folder") is None:
        return  # Some cluster file systems have no flock. Snakemake's own lock then stands alone.
    # A job that outlives a killed run would save results of the old config under the new one's ticket.
    if (jobs := _take(root, layout.JOBS_LOCK, "a job of another run is still at work in this folder")) is not None:
        os.close(jobs)
    # Nothing else is running, so a Snakemake lock can only be what a killed run left.
    shutil.rmtree(root / ".snakemake" / "locks", ignore_errors=True)


@contextmanager
def held_by_a_job(root: Path) -> Iterator[None]:
    with os.fdopen(_open(root / layout.JOBS_LOCK)) as file:
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_SH)
        yield


def _open(path: Path) -> int:
    return os.open(path, os.O_CREAT | os.O_RDWR, 0o666)


def _take(root: Path, name: str, cause: str) -> int | None:
    descriptor = _open(root / name)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if error.errno in (errno.EAGAIN, errno.EACCES):
            raise FolderTaken(Problem(str(root), "", cause, "Wait for it, or choose another.")) from None
        return None
    return descriptor
