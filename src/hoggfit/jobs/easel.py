"""Turn an order into files. Run as a module, this serves a Painter over its standard streams."""

import gc
import os
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache

from hoggfit.files import write_text
from hoggfit.plots.chart import Order
from hoggfit.plots.layout import render
from hoggfit.report.page import template


def fulfil(order: Order) -> None:
    for name, chart in order.charts.items():
        path = order.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_png(chart.packed))
    if order.report is not None:
        figures = {
            name: {"png": _png(chart.packed), "title": chart.title} for name, chart in order.figures.items()
        }
        write_text(order.folder / "report.html", template().render(order.report, figures=figures))


@lru_cache(maxsize=96)
def _png(packed: bytes) -> bytes:
    """The report shows many charts that were drawn a moment ago."""
    return render(pickle.loads(packed))


def _serve() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr

    def answer(order: Order) -> None:
        fault = None
        try:
            fulfil(order)
        except Exception as error:
            fault = repr(error)
        pickle.dump(fault, replies)
        replies.flush()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches every process of a console
    gc.freeze()
    # This thread only listens, so that it notices at once when the job is gone.
    worker = ThreadPoolExecutor(1)
    worker.submit(template)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            worker.submit(answer, pickle.load(sys.stdin.buffer))
    os._exit(0)


if __name__ == "__main__":
    _serve()
