"""Running one function over many items, on this machine's cores or on a Dask cluster."""

import os
import pickle
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from typing import Any

from hoggfit.cores import core_count
from hoggfit.errors import InputError
from hoggfit.jobs.process import collect_garbage_rarely
from hoggfit.version import __version__

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


def each_outcome[T, R](
    work: Callable[[T], R], items: Mapping[str, T], scheduler: str | None
) -> Iterator[tuple[str, R | Exception]]:
    """Yield each item's name with its result or its error, as they finish. One failure stops no other."""
    if not items:
        return
    if scheduler:
        with _cluster(scheduler) as client:
            yield from _outcomes(client.get_executor(pure=False), work, items, lambda: 2 * _threads(client))
        return
    waiting, size = dict(items), min(core_count(), len(items))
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


def in_order[S, T, R](
    work: Callable[[S, T], R], shared: S, items: Iterable[T], scheduler: str | None
) -> Iterator[R]:
    """Yield `work(shared, item)` for each item, in order, holding only a few at a time."""
    if not scheduler:
        yield from (work(shared, item) for item in items)
        return
    with _cluster(scheduler) as client:
        # As a task and not scattered, so that the scheduler can make it again when a worker dies.
        remote = client.submit(pickle.loads, pickle.dumps(shared), pure=False)
        ahead, running = _threads(client), deque[Any]()
        for item in items:
            running.append(client.submit(work, remote, item, pure=False))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _outcomes[T, R](
    executor: Any, work: Callable[[T], R], items: Mapping[str, T], room: Callable[[], int]
) -> Iterator[tuple[str, R | Exception]]:
    waiting = deque(items)
    running: dict[Future[R], str] = {}
    while waiting or running:
        while waiting and len(running) < room():
            name = waiting.popleft()
            try:
                running[executor.submit(work, items[name])] = name
            except Exception as error:  # the pool or the scheduler is gone
                yield name, error
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            name = running.pop(future)
            try:
                outcome: R | Exception = future.result()
            except Exception as error:
                outcome = error
            yield name, outcome


@contextmanager
def _pool(size: int) -> Iterator[Any]:
    from loky import ProcessPoolExecutor

    share = {"HOGGFIT_THREADS": str(max(1, core_count() // size))}
    pool = ProcessPoolExecutor(size, initializer=_serve_until_orphaned, initargs=[os.getpid()], env=share)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _serve_until_orphaned(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    collect_garbage_rarely()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job hears Ctrl-C too, and ends us
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In a clone of hoggfit, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler: no Dask scheduler answers at {address}. Start one with: dask scheduler"
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # on purpose: workers need no shared disk
        _check_workers(client, address)
        yield client


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler has no workers. Start some with: dask worker {address}"
        ) from None

    def installed() -> str:  # nested, so that it travels by value to a worker that lacks hoggfit
        from hoggfit.version import __version__

        return __version__

    for worker, found in client.run(installed, on_error="return").items():
        if isinstance(found, ImportError) or (isinstance(found, str) and found != __version__):
            raise InputError(f"The Dask worker at {worker} needs hoggfit {__version__}, and has: {found}")


def _threads(client: Any) -> int:
    return max(1, client.scheduler_info().get("total_threads", 1))
