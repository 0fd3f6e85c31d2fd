"""A Dask cluster that is given up for lost when it falls silent. Dask itself would wait for ever."""

import time
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

from hoggfit.errors import InputError
from hoggfit.version import __version__

CONNECT_SECONDS = 10
SILENT_SECONDS = 35  # with no heartbeat from any worker
_POLL_SECONDS = 2


class ClusterError(OSError):
    """The cluster was lost during the job. The command line exits 1."""


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self._address = client, address
        self.threads = 1
        self._executor = client.get_executor(pure=False)
        self._heartbeats: dict[str, float] = {}
        self._heard_at = self._asked_at = time.monotonic()
        self._listen()

    def submit[R](self, work: Callable[..., R], *arguments: Any) -> Future[R]:
        if self.client.status != "running":
            raise self._lost()
        return self._executor.submit(work, *arguments)

    def first_done[R](self, futures: Collection[Future[R]]) -> set[Future[R]]:
        while True:
            done = wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done
            if any(future.cancelled() for future in done):  # as all are when the scheduler goes
                raise self._lost()
            if time.monotonic() - self._asked_at >= _POLL_SECONDS:
                self._listen()
            if done:
                return done
            if time.monotonic() - self._heard_at > SILENT_SECONDS:
                raise self._lost()

    def _listen(self) -> None:
        self._asked_at = time.monotonic()
        with suppress(OSError, AttributeError):  # the second while the client has no scheduler
            workers = self.client.sync(self.client.scheduler.identity, callback_timeout=5)["workers"]
            heartbeats = {address: worker["last_seen"] for address, worker in workers.items()}
            if heartbeats.items() - self._heartbeats.items():
                self._heard_at = time.monotonic()
            self._heartbeats = heartbeats
            self.threads = max(1, sum(worker["nthreads"] for worker in workers.values()))

    def _lost(self) -> ClusterError:
        return ClusterError(
            f"The Dask cluster at {self._address} is lost: its scheduler or its last worker no longer "
            "answers. Restart it and run the command again. Finished segments are not fitted twice."
        )


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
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
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # on purpose: there is no shared disk
            _check_workers(client, address)
            yield Cluster(client, address)
    finally:
        with suppress(TimeoutError):
            client.close(timeout=3)


def _check_workers(client: Any, address: str) -> None:
    def installed() -> str:  # nested, so that it travels by value to a worker that lacks hoggfit
        from hoggfit.version import __version__

        return __version__

    try:
        client.wait_for_workers(1, timeout=SILENT_SECONDS)
        versions = client.run(installed, on_error="return", callback_timeout=SILENT_SECONDS)
    except TimeoutError:
        raise InputError(
            f"The Dask scheduler has no workers that answer. Start some with: dask worker {address}"
        ) from None
    for worker, found in versions.items():
        if isinstance(found, ImportError) or (isinstance(found, str) and found != __version__):
            raise InputError(f"The Dask worker at {worker} needs hoggfit {__version__}, and has: {found}")
