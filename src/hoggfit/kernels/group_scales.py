"""Group sds and partial correlations from their unbounded coordinates, and the covariance roots of those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hoggfit.kernels.jit import inner
from hoggfit.kernels.priors import Bound, ShapedPrior, bounded, log_prior
from hoggfit.kernels.records import Indices, Matrix
from hoggfit.kernels.vectors import Quantity


@dataclass(frozen=True)
class Covariance:
    sds: Quantity
    partials: Quantity  # row by row below the diagonal; none if the effects are independent
    root: Matrix
    by_root: Matrix


@dataclass(frozen=True)
class GroupScales:
    """`coordinates`, `slots`, `bounds` and `priors` have an entry for each scale that is free."""

    scales: Quantity  # every sd and partial correlation
    covariances: Sequence[Covariance]
    coordinates: Quantity
    slots: Indices  # among `scales`
    bounds: Sequence[Bound]
    priors: Sequence[ShapedPrior]


@inner
def _forward_root(covariance: Covariance) -> None:
    """Each partial correlation takes its share of what is left of its row's sd."""
    sds, partials, root = covariance.sds.values, covariance.partials.values, covariance.root
    for i in range(len(sds)):
        left = sds[i]
        for j in range(i if len(partials) else 0):
            share = partials[i * (i - 1) // 2 + j]
            root[i, j] = left * share
            left *= math.sqrt(1.0 - share * share)
        root[i, i] = left


@inner
def _backward_root(covariance: Covariance) -> None:
    sds, partials, root, by_root = covariance.sds, covariance.partials, covariance.root, covariance.by_root
    for i in range(len(root)):
        if sds.values[i] == 0.0:
            continue
        left, by_log_left = root[i, i], root[i, i] * by_root[i, i]
        for j in range(i - 1 if len(partials.values) else -1, -1, -1):
            pair = i * (i - 1) // 2 + j
            share = partials.values[pair]
            rest = 1.0 - share * share
            left /= math.sqrt(rest)
            partials.gradient[pair] += by_root[i, j] * left - by_log_left * share / rest
            by_log_left += root[i, j] * by_root[i, j]
        sds.gradient[i] += by_log_left / sds.values[i]


@inner
def forward_scales(groups: GroupScales) -> tuple[float, float]:
    """Set the roots, and start the scales' gradient. Returns the log prior and the log Jacobian."""
    prior = log_jacobian = 0.0
    for i in range(len(groups.slots)):
        slot, scale = groups.slots[i], bounded(groups.bounds[i], groups.coordinates.values[i])
        density, derivative = log_prior(groups.priors[i], scale.value)
        groups.scales.values[slot], groups.scales.gradient[slot] = scale.value, derivative
        prior += density
        log_jacobian += scale.log_jacobian
    for i in range(len(groups.covariances)):
        _forward_root(groups.covariances[i])
    return prior, log_jacobian


@inner
def backward_scales(groups: GroupScales) -> None:
    """Carry the gradient by the roots back to the coordinates."""
    for i in range(len(groups.covariances)):
        _backward_root(groups.covariances[i])
    for i in range(len(groups.slots)):
        scale = bounded(groups.bounds[i], groups.coordinates.values[i])
        by_scale = groups.scales.gradient[groups.slots[i]]
        groups.coordinates.gradient[i] = by_scale * scale.derivative + scale.log_jacobian_derivative
