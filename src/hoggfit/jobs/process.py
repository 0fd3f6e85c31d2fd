"""Settings of the process that runs a job."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def collect_garbage_rarely() -> None:
    """Imports make millions of objects and no garbage. Collecting as they go costs over a second."""
    gc.set_threshold(200_000, 50, 50)


class Terminated(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


@contextmanager
def signals_interrupt(grace_seconds: float | None = None) -> Iterator[None]:
    """Make SIGTERM and SIGHUP unwind a job as Ctrl-C does, unless the program handles or ignores them.

    `grace_seconds` after such a signal the process ends, whatever it is waiting for.
    """
    is_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in _ENDING_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]

    def interrupt(number: int, _: object) -> None:
        for each in ours:  # a closing terminal sends several, which must not cut the tidying short
            signal.signal(each, lambda *_: None)
        if grace_seconds is not None:
            timer = threading.Timer(grace_seconds, os._exit, [128 + number])
            timer.daemon = True
            timer.start()
        raise Terminated(number)

    for number in ours:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
