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
from contextlib import ExitStack, suppress
from glob import escape
from multiprocessing.connection import Connection
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.leftovers import removed_if_killed
from hoggfit.tracking import runs
from hoggfit.tracking.outbox import RunFolder
from hoggfit.tracking.settings import request_seconds
from hoggfit.tracking.store import StoreError, import_mlflow, plain_errors, store_errors

log = logging.getLogger("hoggfit")

KEPT_FOLDER = "unlogged"
_SCRATCH = "scratch"
GRACE_SECONDS = 15  # for the store to end the runs of a job that was told to stop
_REST_SECONDS = 30  # in which a store that has hung is not asked again


class Tracker:
    """Owns one job's RunFolder, and runs functions of this package in order, off the job's own thread.

    However the job ends, no run stays open, and finished work that the store did not take is kept on disk.
    """

    def __init__(self) -> None:
        self.run = RunFolder(Path(tempfile.mkdtemp(prefix="hoggfit-")))
        self.scratch = self.run.path / _SCRATCH  # for downloads, and anything else that is not to be kept
        self.scratch.mkdir()
        self._sweeper = ExitStack()
        self._sweeper.enter_context(removed_if_killed(escape(str(self.run.path))))
        self._asked = self._answered = 0
        self._store_is_down = self._is_logged = False
        self._pipe, far_end = multiprocessing.Pipe()
        self._helper: Any
        if _can_fork():  # then MLflow is imported on another core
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

    def try_call[T](self, function: Callable[..., T], *arguments: Any) -> T | None:
        """As `call`, for what the job can do without. Return None if the store fails."""
        try:
            return self.call(function, *arguments)
        except StoreError as error:
            self._say_down(error)
            return None

    def post(self, run: RunFolder) -> None:
        """Send what is ready without waiting. Whatever fails here is tried again by `finish`."""
        while self._pipe.poll():
            _, error = self._receive()
            if isinstance(error, InputError):
                raise error
            if error:
                self._say_down(error)
        self._ask(runs.send, (run, False), optional=True)

    def finish(self) -> Json:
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
        with self._sweeper:
            with self._pipe:
                if error and self.run.record() and not self._is_logged:
                    self._abandon(isinstance(error, KeyboardInterrupt))
                if not isinstance(self._helper, threading.Thread):
                    self._helper.kill()  # it is idle, still importing, or waiting for a store that hangs
                    self._helper.join()
            if error and self.run.is_done and not self._is_logged:
                error.add_note(_keep(self.run))
            else:
                shutil.rmtree(self.run.path, ignore_errors=True)

    def _abandon(self, is_interrupted: bool) -> None:
        with suppress(StoreError, InputError):
            if not is_interrupted:
                self.call(runs.abandon, self.run, "FAILED")
                return
            deadline = time.monotonic() + GRACE_SECONDS
            self._ask(runs.abandon, (self.run, "KILLED"), optional=False)
            while self._answered < self._asked and self._pipe.poll(max(deadline - time.monotonic(), 0)):
                self._receive()

    def _say_down(self, error: Exception) -> None:
        if not self._store_is_down:
            self._store_is_down = True
            log.warning("%s Fitting goes on, and logging is tried again at the end.", error)

    def _ask(self, function: Callable[..., Any], arguments: tuple[Any, ...], optional: bool) -> None:
        with plain_errors():
            self._asked += 1
            self._pipe.send((self._asked, function, arguments, optional))

    def _receive(self) -> tuple[Any, Exception | None]:
        with plain_errors():
            self._answered, result, error = self._pipe.recv()
        return result, error

    def _help_apart(self, pipe: Connection) -> None:
        """Serve from a forked process, which outlasts the job just long enough to end its runs."""
        self._pipe.close()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        import_mlflow()
        _answer(pipe)
        with suppress(Exception), store_errors():  # only a job that was killed outright leaves us alive
            if self.run.receipt():
                runs.send(self.run, final=False)
                runs.abandon(self.run, "KILLED")
        if self.run.is_done and not self.run.receipt().get("ended"):
            log.warning("%s", _keep(self.run))
        else:
            shutil.rmtree(self.run.path, ignore_errors=True)
        os._exit(0)


def _can_fork() -> bool:
    """Only a young process is safe to fork, and a pool's worker may have no children."""
    is_young = "numpy" not in sys.modules and threading.active_count() == 1
    return sys.platform == "linux" and is_young and not multiprocessing.current_process().daemon


def _answer(pipe: Connection) -> None:
    """Answer requests until the other end closes. After one request fails, the optional ones are skipped."""
    failure: Exception | None = None
    wasted = resting_until = 0.0
    with pipe, suppress(EOFError, OSError):
        while True:
            number, function, arguments, optional = pipe.recv()
            began = time.monotonic()
            result, error = None, failure if optional or began < resting_until else None
            if not error:
                try:
                    with store_errors():
                        result = function(*arguments)
                    wasted = 0.0
                except InputError as raised:
                    error, failure = raised, raised if optional else failure
                except StoreError as raised:
                    error = failure = raised
                    wasted += time.monotonic() - began
                    if wasted > 2 * request_seconds():
                        resting_until = time.monotonic() + _REST_SECONDS
            pipe.send((number, result, error))


def _keep(run: RunFolder) -> str:
    """Move a finished job out of the temporary folder if there is room, and say how to log it."""
    kept = Path(KEPT_FOLDER, f"{time.strftime('%Y%m%d-%H%M%S')}-{run.path.name}").absolute()
    shutil.rmtree(run.path / _SCRATCH, ignore_errors=True)
    try:
        shutil.copytree(run.path, kept)
    except OSError:
        shutil.rmtree(kept, ignore_errors=True)
        kept = run.path.rename(f"{run.path}-kept")  # which the sweeper spares
    else:
        shutil.rmtree(run.path, ignore_errors=True)
    return f"The finished fit is kept on disk. Log it with: {shlex.join(['hoggfit', 'log', str(kept)])}"
