"""Run a tape in each of its three back ends, which must agree."""

import numba
import numpy as np

from hoggfit.kernels import row_kernels
from hoggfit.kernels.trace import tape_of


@numba.njit
def _run_row_kernel(handle, *arguments):
    row_kernels.call_row_kernel(handle, arguments)


def outputs_of(likelihood, eta, p, data):
    """Return each row's log-likelihood, then its slope by the location's predictor and by each scalar."""
    tape, scalars, rows = tape_of(likelihood), {key: p[key] for key in likelihood.scalars}, len(data["y"])
    replayed = tape.evaluate(slice(None), linear={"mu": np.full(rows, eta)}, scalar=scalars, data=data)
    replayed = np.array([np.broadcast_to(each, rows) for each in replayed])

    by_draw = row_kernels.OverDraws(tape, ["mu"], {key: np.full(3, v) for key, v in scalars.items()}, data, 3)
    np.testing.assert_allclose(
        by_draw(0, np.full((1, rows, 3), eta))[:, 1], replayed[0], rtol=1e-9, atol=1e-10
    )

    kernel, chunk = (
        row_kernels.over_rows(tape, ["mu"], likelihood.scalars, data),
        row_kernels.Chunk.zeros(1, len(scalars)),
    )
    chunk.linear[:] = eta
    _run_row_kernel(kernel.handle, chunk.work, kernel.per_row, np.array([*scalars.values()], float), 0, rows)
    compiled = np.array([chunk.log_likelihood, *chunk.by_linear, *chunk.by_scalars])[:, :rows]
    assert np.isfinite(compiled).all()
    np.testing.assert_allclose(compiled[0], replayed[0], rtol=1e-8, atol=1e-9)
    # A difference in a shape, or of a long series, magnifies the last digits, in which the back ends differ.
    slack = 1e3 if tape.cases else 1
    np.testing.assert_allclose(compiled[1:], replayed[1:], rtol=1e-8 * slack, atol=1e-9 * slack)
    return replayed


def assert_slopes(outputs, likelihood, eta, p, reference, tolerance=1e-5):
    """`reference(eta, p)` gives the rows' log-likelihoods in another way."""
    for slopes, name in zip(outputs[1:], ["eta", *likelihood.scalars], strict=True):
        up, down = (
            reference(eta + step * (name == "eta"), p | ({} if name == "eta" else {name: p[name] + step}))
            for step in (1e-5, -1e-5)
        )
        np.testing.assert_allclose(slopes, (up - down) / 2e-5, rtol=tolerance, atol=tolerance, err_msg=name)
