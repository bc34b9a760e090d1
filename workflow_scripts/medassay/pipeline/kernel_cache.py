"""Where Numba keeps the code that it has compiled, so that a user waits for it once and not in every results folder.

It holds machine code alone, and nothing of any study.
"""

import os
import platform
import tempfile
from pathlib import Path

from medassay.pipeline.hashes import content_hash

CACHE_VARIABLE = "MEDASSAY_CACHE_DIR"


def user_cache() -> Path:
    """Returns medassay's folder among the user's caches, which need not exist."""
    if stated := os.environ.get(CACHE_VARIABLE):
        return Path(stated).absolute()
    # Unlike `Path.home`, this does not raise for a container's user who has no home folder.
    home = os.path.expanduser("~")  # noqa: PTH111
    return Path(os.environ.get("XDG_CACHE_HOME") or Path(home, ".cache"), "medassay")


def kernel_folder(code: object, fallback: Path) -> Path:
    """Returns the folder for this code on this machine: in the user's cache, or in `fallback` if that is not writable.

    Numba writes each file in one piece, so jobs may share a folder. But it writes its index before the code that the
    index names, and a job could so load code of another version or for another processor. These never share a folder.

    Args:
        code: Anything that JSON can hold, and that changes with medassay's code and the libraries' versions.
    """
    name = f"kernels-{content_hash([code, platform.node()])[:16]}"
    cache = user_cache()
    if cache.is_absolute() and _can_write_in(cache):
        return cache / name
    return fallback / name


def _can_write_in(folder: Path) -> bool:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # what is kept there is run, so it is the user's alone
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"A full quota may allow a file, but no content.")
    except OSError:
        return False
    return True
