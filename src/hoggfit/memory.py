"""Work that does not fit in memory is refused in words: beforehand where that can be foreseen."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hoggfit.errors import InputError

_BYTES_A_VALUE = 20  # at its peak, a job holds its design or its draws about two and a half times
_SURELY_FITS = 100_000_000
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> int:
    """The least of the machine's memory, its container's and this process's, in bytes."""
    import psutil

    limits = [psutil.virtual_memory().total + psutil.swap_memory().total]
    if sys.platform == "linux":
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
        for file in _CONTAINER_LIMITS:
            with suppress(OSError, ValueError):  # "max" means none
                limits.append(int(Path(file).read_text()))
    return min(limit for limit in limits if limit > 0)


def check_memory(values: int, what: str, remedy: str) -> None:
    """Past a container's limit there is no MemoryError: the job is killed without a word."""
    needed = values * _BYTES_A_VALUE
    if needed > _SURELY_FITS and needed > (limit := memory_limit()):
        raise InputError(
            f"{what} would need about {needed / 1e9:.1f} GB of memory, and there are {limit / 1e9:.1f} GB. "
            f"{remedy}"
        )


@contextmanager
def memory_errors(remedy: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(
            f"The job ran out of memory, of which there are {memory_limit() / 1e9:.1f} GB. {remedy}"
        ) from None
