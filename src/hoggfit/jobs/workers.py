"""Running one function over many items, on this machine's cores or on a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from hoggfit.cores import core_count
from hoggfit.jobs.cluster import Cluster, connect
from hoggfit.jobs.process import collect_garbage_rarely
from hoggfit.leftovers import scratch_folder


@dataclass(frozen=True)
class _Pool:
    """Local processes, with the methods of a Cluster."""

    submit: Callable[..., Future[Any]]

    def first_done[R](self, futures: Collection[Future[R]]) -> set[Future[R]]:
        return wait(futures, return_when=FIRST_COMPLETED).done


def each_outcome[T, R](
    work: Callable[[T], R], items: Mapping[str, T], scheduler: str | None
) -> Iterator[tuple[str, R | Exception]]:
    """Yield each item's name with its result or its error, as they finish. One failure stops no other."""
    if not items:
        return
    if scheduler:
        with connect(scheduler) as cluster:
            yield from _outcomes(cluster, work, items, lambda: 2 * cluster.threads)
    elif multiprocessing.current_process().daemon:  # a pool's worker, which may have no children
        yield from ((name, _outcome(partial(work, item))) for name, item in items.items())
    else:
        yield from _local_outcomes(work, dict(items))


def in_order[S, T, R](
    work: Callable[[S, T], R], shared: S, items: Iterable[T], scheduler: str | None
) -> Iterator[R]:
    """Yield `work(shared, item)` for each item, in order, holding only a few at a time."""
    if not scheduler:
        yield from (work(shared, item) for item in items)
        return
    with connect(scheduler) as cluster:
        # As a task and not scattered, so that the scheduler can make it again when a worker dies.
        remote = cluster.client.submit(pickle.loads, pickle.dumps(shared), pure=False)
        running = deque[Future[R]]()
        for item in items:
            running.append(cluster.submit(work, remote, item))
            if len(running) > cluster.threads:
                yield cluster.first_done([running.popleft()]).pop().result()
        while running:
            yield cluster.first_done([running.popleft()]).pop().result()


def _local_outcomes[T, R](
    work: Callable[[T], R], waiting: dict[str, T]
) -> Iterator[tuple[str, R | Exception]]:
    size = min(core_count(), len(waiting))
    while waiting:
        # A process that dies takes the pool with it. Whatever was running then is tried alone.
        suspects = []
        with _pool(size) as pool:
            for name, outcome in _outcomes(pool, work, dict(waiting), lambda: size + 1):
                if isinstance(outcome, BrokenExecutor):
                    suspects.append(name)
                    if len(suspects) > size:
                        break
                else:
                    del waiting[name]
                    yield name, outcome
        for name in suspects:
            with _pool(1) as pool:
                yield from _outcomes(pool, work, {name: waiting.pop(name)}, lambda: 1)


def _outcomes[T, R](
    executor: _Pool | Cluster, work: Callable[[T], R], items: Mapping[str, T], room: Callable[[], int]
) -> Iterator[tuple[str, R | Exception]]:
    waiting = deque(items)
    running: dict[Future[R], str] = {}
    while waiting or running:
        while waiting and len(running) < room():
            name = waiting.popleft()
            try:
                running[executor.submit(work, items[name])] = name
            except BrokenExecutor as error:
                yield name, error
        for future in executor.first_done(running):
            yield running.pop(future), _outcome(future.result)


def _outcome[R](result: Callable[[], R]) -> R | Exception:
    try:
        return result()
    except Exception as error:
        return error


@contextmanager
def _pool(size: int) -> Iterator[_Pool]:
    from loky import ProcessPoolExecutor

    lifeline, our_end = multiprocessing.Pipe(duplex=False)
    with lifeline, our_end, scratch_folder() as scratch:  # which takes a killed worker's files with it
        settings = {"HOGGFIT_THREADS": str(max(1, core_count() // size)), "TMPDIR": str(scratch)}
        pool = ProcessPoolExecutor(size, initializer=_serve_until_orphaned, initargs=[lifeline], env=settings)
        try:
            yield _Pool(pool.submit)
        finally:
            pool.shutdown(kill_workers=True)


def _serve_until_orphaned(lifeline: Connection) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):  # on any system, the pipe closes with the job
            lifeline.recv()
        os._exit(1)

    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job hears Ctrl-C too, and ends us
    threading.Thread(target=watch, daemon=True).start()
