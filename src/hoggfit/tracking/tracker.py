"""A helper that talks to MLflow while the job samples."""

import logging
import multiprocessing
import os
import shlex
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from hoggfit.errors import InputError
from hoggfit.tracking import runs
from hoggfit.tracking.outbox import RunFolder
from hoggfit.tracking.store import StoreError, import_mlflow, store_errors

log = logging.getLogger("hoggfit")

KEPT_FOLDER = "unlogged"


class Tracker:
    """Owns one job's RunFolder, and runs functions of this package in order, off the job's own thread.

    However the job ends, no run stays open, and finished work that the store did not take is kept on disk.
    """

    def __init__(self) -> None:
        self.run = RunFolder(Path(tempfile.mkdtemp(prefix="hoggfit-")))
        self._asked = self._answered = 0
        self._store_is_down = self._is_logged = False
        self._pipe, far_end = multiprocessing.Pipe()
        self._helper: Any
        # A process imports MLflow on another core, but only a young process is safe to fork.
        if sys.platform == "linux" and "numpy" not in sys.modules and threading.active_count() == 1:
            self._helper = multiprocessing.get_context("fork").Process(
                target=self._help_apart, args=[far_end]
            )
            self._helper.start()
            far_end.close()
        else:
            import_mlflow()
            self._helper = threading.Thread(target=_answer, args=[far_end], daemon=True)
            self._helper.start()

    def call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Run a function after all earlier requests, and return its result."""
        self._ask(function, arguments, optional=False)
        while True:
            result, error = self._receive()
            if self._answered == self._asked:
                if error:
                    raise error
                return result

    def post(self, run: RunFolder) -> None:
        """Send what is ready without waiting. Whatever fails here is tried again by `finish`."""
        while self._pipe.poll():
            _, error = self._receive()
            if isinstance(error, InputError):
                raise error
            if error and not self._store_is_down:
                self._store_is_down = True
                log.warning("%s Fitting goes on, and logging is tried again at the end.", error)
        self._ask(runs.send, (run, False), optional=True)

    def finish(self) -> dict[str, Any]:
        """Log everything, and return the summary with its run ids."""
        self.call(runs.send, self.run)
        self._is_logged = True
        return self.run.summary()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        # A second Ctrl-C closes the pipe, and the helper then ends the runs by itself.
        with self._pipe:
            if error and self.run.record() and not self._is_logged:
                with suppress(StoreError):
                    self.call(
                        runs.abandon, self.run, "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
                    )
            if not isinstance(self._helper, threading.Thread):
                self._helper.kill()  # it is idle, or still importing
                self._helper.join()
        if error and self.run.is_done and not self._is_logged:
            error.add_note(_keep(self.run))
        else:
            shutil.rmtree(self.run.path, ignore_errors=True)

    def _ask(self, function: Callable[..., Any], arguments: tuple[Any, ...], optional: bool) -> None:
        with store_errors():
            self._asked += 1
            self._pipe.send((self._asked, function, arguments, optional))

    def _receive(self) -> tuple[Any, Exception | None]:
        with store_errors():
            self._answered, result, error = self._pipe.recv()
        return result, error

    def _help_apart(self, pipe: Connection) -> None:
        """Serve from a forked process, which outlasts the job just long enough to end its runs."""
        self._pipe.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        import_mlflow()
        _answer(pipe)
        with suppress(Exception):  # only a job that was killed outright leaves us alive
            if self.run.receipt():
                runs.send(self.run, final=False)
                runs.abandon(self.run, "KILLED")
        if self.run.is_done and not self.run.receipt().get("ended"):
            log.warning("%s", _keep(self.run))
        else:
            shutil.rmtree(self.run.path, ignore_errors=True)
        os._exit(0)


def _answer(pipe: Connection) -> None:
    """Answer requests until the other end closes. After one optional request fails, the rest are skipped."""
    failure: Exception | None = None
    with pipe, suppress(EOFError, OSError):
        while True:
            number, function, arguments, optional = pipe.recv()
            result, error = None, failure if optional else None
            if not error:
                try:
                    with store_errors():
                        result = function(*arguments)
                except (InputError, StoreError) as raised:
                    error = failure = raised
            pipe.send((number, result, error))


def _keep(run: RunFolder) -> str:
    """Move a finished job out of the temporary folder if there is room, and say how to log it."""
    kept = Path(KEPT_FOLDER, f"{time.strftime('%Y%m%d-%H%M%S')}-{run.path.name}").absolute()
    try:
        shutil.copytree(run.path, kept)
    except OSError:
        shutil.rmtree(kept, ignore_errors=True)
        kept = run.path
    else:
        shutil.rmtree(run.path, ignore_errors=True)
    return f"The finished fit is kept on disk. Log it with: {shlex.join(['hoggfit', 'log', str(kept)])}"
