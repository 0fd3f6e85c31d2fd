"""Run independent pieces of work on every core, with results that do not depend on how many there are."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import batched

from threadpoolctl import ThreadpoolController


def core_count() -> int:
    if (limit := os.environ.get("HOGGFIT_THREADS", "")).isdigit():
        return max(1, int(limit))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(core_count(), thread_name_prefix="hoggfit")


@cache
def _blas() -> ThreadpoolController:
    import scipy.special  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be found

    return ThreadpoolController()


@cache
def _keep_blocks_in_memory() -> None:
    """glibc hands freed arrays back to the system, and so pays to map each block of rows afresh, until it
    has once freed a larger one (mallopt(3), M_MMAP_THRESHOLD). That tripled the time to score rows.
    """
    bytes(16_000_000)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS sums in another order on more threads, and would compete with ours."""
    _keep_blocks_in_memory()
    with _blas().limit(limits=1):
        yield


def parallel_map[T, R](
    work: Callable[[T], R], items: Iterable[T], on_stop: Callable[[], None] | None = None
) -> list[R]:
    """Return `work(item)` for each item, in order. `on_stop` tells running pieces to give up early."""
    items = list(items)
    if len(items) == 1 and on_stop is None:
        return [work(items[0])]
    stopped = False

    def run(batch: tuple[T, ...]) -> list[R]:
        return [work(item) for item in batch if not stopped]

    size = max(1, len(items) // (8 * core_count()))
    futures = [_pool(os.getpid()).submit(run, batch) for batch in batched(items, size)]
    try:
        return [result for future in futures for result in future.result()]
    except BaseException:
        stopped = True
        if on_stop is not None:
            on_stop()
        raise


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
