"""Has the C library reuse the memory that NumPy frees, where it would hand it back and at once ask for it again."""

import platform

# The options of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_MB = 2**20


def reuse_freed_memory() -> None:
    """The system clears each page that it hands out, which took a third of the time that a CT scan's masks need."""
    if platform.libc_ver()[0] != "glibc":
        return
    import ctypes

    set_option = ctypes.CDLL(None).mallopt
    set_option(_ARENA_MAX, 1)  # so that one thread can use what another has freed
    set_option(_TRIM_THRESHOLD, 256 * _MB)
    set_option(_MMAP_THRESHOLD, 32 * _MB)  # the most that older versions allow; they ignore the next line
    set_option(_MMAP_THRESHOLD, 80 * _MB)  # 512 x 512 x 300 labels
