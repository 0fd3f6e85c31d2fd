"""Settings of the process that runs a job."""

import gc
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def collect_garbage_rarely() -> None:
    """Imports make millions of objects and no garbage. Collecting as they go costs over a second."""
    gc.set_threshold(200_000, 50, 50)


class Terminated(KeyboardInterrupt):
    pass


def _raise(*_: object) -> None:
    raise Terminated


@contextmanager
def sigterm_interrupts() -> Iterator[None]:
    """Make SIGTERM unwind a job as Ctrl-C does, unless the program has a handler of its own."""
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if ours:
        signal.signal(signal.SIGTERM, _raise)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
