"""The linear predictor, in NumPy. The kernels and the PyMC model each have the only other."""

from collections.abc import Iterable

import numpy as np

from hoggfit.arrays import Floats, Ints

_FEW_ROWS = 512


def linear_predictor(
    X: Floats,
    coefficients: Floats,
    groups: Iterable[tuple[Floats, Ints, Floats]] = (),
    out: Floats | None = None,
) -> Floats:
    """Return X @ coefficients, plus Z · effects[codes] for each group term's (Z, codes, effects).

    Coefficients are (p,) and effects (levels, k), or both have a last axis of draws. An offset is data, which
    the likelihood adds.
    """
    linear = np.matmul(X, coefficients, out=out)
    for Z, codes, effects in groups:
        if effects.ndim == 3 and len(codes) <= _FEW_ROWS and len(effects) <= len(codes):
            # A product with Z spread over the levels is quicker than copying out each row's draws.
            by_level = np.zeros((len(codes), *effects.shape[:2]))
            by_level[np.arange(len(codes)), codes] = Z
            linear += by_level.reshape(len(codes), -1) @ effects.reshape(-1, effects.shape[2])
        else:
            linear += np.einsum("nk,nk...->n...", Z, effects[codes])
    return linear
