"""Draw now, or in a background process while the next model samples. Importing this is instant."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hoggfit.documents import Json

if TYPE_CHECKING:
    from hoggfit.design import Design
    from hoggfit.plots.chart import Order
    from hoggfit.posterior import Fit, OlsFit

type Fits = Mapping[str, Fit | OlsFit]


def draw_model(
    fit: "Fit | OlsFit", design: "Design", folder: Path, ols: "Fit | OlsFit | None" = None
) -> None:
    """Write one model's plots into `folder`. Its coefficients are set against those of `ols`, if given."""
    from hoggfit.jobs import easel, orders

    easel.fulfil(orders.model_order(fit, design, Path(folder), ols))


def draw_ladder(summary: Json, fits: Fits, design: "Design", folder: Path) -> None:
    """Write `folder`/report.html and `folder`/plots/."""
    from hoggfit.jobs import easel, orders

    easel.fulfil(orders.ladder_order(summary, fits, design, Path(folder)))


class Painter:
    """A context manager. Whatever goes wrong with a drawing is raised by its Future, and by nothing else."""

    def __init__(self) -> None:
        environment = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        environment |= {"OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "hoggfit.jobs.easel"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
            start_new_session=True,  # Ctrl-C is for the job, which then ends this process
        )
        self._courier = ThreadPoolExecutor(1, thread_name_prefix="hoggfit-painter")
        self._ols: Fit | OlsFit | None = None

    def model(self, fit: "Fit | OlsFit", design: "Design", folder: Path) -> Future[None]:
        """As `draw_model`, against the OLS fit if that came earlier."""
        from hoggfit.jobs.orders import model_order

        self._ols = fit if fit.name == "ols" else self._ols
        return self._place(lambda: model_order(fit, design, Path(folder).absolute(), self._ols))

    def ladder(self, summary: Json, fits: Fits, design: "Design", folder: Path) -> Future[None]:
        from hoggfit.jobs.orders import ladder_order

        return self._place(lambda: ladder_order(summary, fits, design, Path(folder).absolute()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._courier.shutdown()
        finally:
            self._process.kill()
            self._courier.shutdown(cancel_futures=True)
            with suppress(BrokenPipeError):  # an order may have been cut short
                self._process.__exit__(None, None, None)
            self._process.wait()

    def _place(self, prepare: Callable[[], "Order"]) -> Future[None]:
        try:
            return self._courier.submit(self._deliver, pickle.dumps(prepare()))
        except Exception as error:
            failed = Future[None]()
            failed.set_exception(error)
            return failed

    def _deliver(self, order: bytes) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(order)
            self._process.stdin.flush()
            fault = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            fault = "the process that draws them has stopped"
        if fault:
            raise RuntimeError(fault)
