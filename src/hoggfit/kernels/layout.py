"""The record through which compiled code finds a model's arrays."""

from typing import Any

import numba
import numpy as np

from hoggfit.kernels.jit import address, pointer_cast

# Each field is a count, or the address of an array.
FIELDS = """
    rows kernel row_table predictors scalars quads quad_table group_columns group_table weights to_weights
    population free free_slots free_table free_origin prior_table to_prior
    hypers hyper_table roots root_table covariances
    size small stages stage_table root_row root_place curvature pull
    core_map core_coupling sparse_starts sparse_columns sparse_values stretches stretch_vectors stretch_gains
    values slopes work factors whitened shift centre standard scratch
"""
LAYOUT = np.dtype([(name, np.int64) for name in FIELDS.split()])

# `values` holds the population, the whitened quantities (small group terms, the free population's
# offsets from its origin, large group terms), the covariance roots, and the log prior.
# A zero follows, and then the weights of predictors that are held in compact form.
# `slopes` holds the derivatives by the same.


def pack(fields: dict[str, Any]) -> np.ndarray:
    """Return the record. The caller must keep `fields` alive for as long as it is used."""
    return np.array(
        [address(v) if isinstance(v := fields[n], np.ndarray) else v for n in FIELDS.split()], np.int64
    )


unpack = pointer_cast(numba.from_dtype(LAYOUT))
