"""Bounds and priors: unbounded coordinates become parameter values and covariance roots.

Log densities here leave out their normalising constants.
"""

import math

from hoggfit.kernels.jit import Pointer, Record, at, floats, inner, ints

# A bound is (kind, lower end, width). FOLDED is width * |sinh x|: linear through zero, where the data
# often put a group scale and a logarithm would make a funnel, and logarithmic further out.
BOUND = 3
UNBOUNDED, ABOVE, BETWEEN, FOLDED = range(4)
# A prior is (shape, location, scale, index), as in `Prior.canonical`.
PRIOR = 4
SHAPES = ("normal", "student", "laplace", "gamma", "inverse_gamma", "lognormal", "lkj", "flat")
_NORMAL, _STUDENT, _LAPLACE, _GAMMA, _INVERSE_GAMMA, _LOGNORMAL, _LKJ = range(7)
# A root is (width, whether correlated, where its entries start, where its sds and then partials start).
ROOT = 4


@inner
def bounded(bound: Pointer, x: float) -> tuple[float, float, float, float]:
    """Return the value, its derivative, the log of that, and the derivative of the log."""
    kind, lower, width = bound[0], bound[1], bound[2]
    if kind == ABOVE:
        rise = math.exp(x)
        return lower + rise, rise, x, 1.0
    if kind == BETWEEN:
        share, rest = 1.0 / (1.0 + math.exp(-x)), 1.0 / (1.0 + math.exp(x))
        return lower + width * share, width * share * rest, math.log(share * rest), rest - share
    if kind == FOLDED:
        cosh = math.cosh(x)
        return width * abs(math.sinh(x)), math.copysign(width * cosh, x), math.log(cosh), math.tanh(x)
    return x, 1.0, 0.0, 0.0


@inner
def _log_prior(prior: Pointer, value: float) -> tuple[float, float]:
    shape, scale, index = prior[0], prior[2], prior[3]
    z = (value - prior[1]) / scale
    density, slope = 0.0, 0.0
    if shape == _NORMAL:
        density, slope = -0.5 * z * z, -z
    elif shape == _STUDENT:
        density, slope = (
            -0.5 * (index + 1.0) * math.log1p(z * z / index),
            -(index + 1.0) * z / (index + z * z),
        )
    elif shape == _LAPLACE:
        density, slope = -abs(z), -math.copysign(1.0, z)
    elif shape == _GAMMA:
        density, slope = (index - 1.0) * math.log(z) - z, (index - 1.0) / z - 1.0
    elif shape == _INVERSE_GAMMA:
        density, slope = -(index + 1.0) * math.log(z) - 1.0 / z, (1.0 / z - index - 1.0) / z
    elif shape == _LOGNORMAL:
        spread = math.log(z) / index
        density, slope = -0.5 * spread * spread - math.log(z), -(spread / index + 1.0) / z
    elif shape == _LKJ:
        density, slope = (index - 1.0) * math.log1p(-z * z), -2.0 * (index - 1.0) * z / (1.0 - z * z)
    return density, slope / scale


@inner
def fill_population(t: Record) -> tuple[float, float]:
    """Set the free population values and their priors' slopes. Returns the log prior and log Jacobian."""
    values, slopes, slots = floats(t.values), floats(t.slopes), ints(t.free_slots)
    offsets = at(values, t.population + t.small)
    jacobian = prior = 0.0
    for i in range(t.free):
        value, _, stretch, _ = bounded(
            at(floats(t.free_table), BOUND * i), floats(t.free_origin)[i] + offsets[i]
        )
        values[slots[i]] = value
        jacobian += stretch
    for i in range(t.free):
        weights, stated = at(floats(t.to_prior), i * t.population), 0.0
        for j in range(t.population):
            stated += weights[j] * values[j]
        density, slope = _log_prior(at(floats(t.prior_table), PRIOR * i), stated)
        prior += density
        for j in range(t.population):
            slopes[j] += weights[j] * slope
    return prior, jacobian


@inner
def pull_population(t: Record) -> None:
    """Carry the slopes by the population values back to their unbounded offsets."""
    slopes, first = floats(t.slopes), t.population + t.small
    for i in range(t.free):
        x = floats(t.free_origin)[i] + floats(t.values)[first + i]
        _, rise, _, bend = bounded(at(floats(t.free_table), BOUND * i), x)
        slopes[first + i] += slopes[ints(t.free_slots)[i]] * rise + bend


# A row of `hyper_table` is a bound, a prior, its coordinate (-1 if fixed), its value and the slope by it.
HYPER = BOUND + PRIOR + 3
_COORDINATE, _VALUE, _SLOPE = BOUND + PRIOR, BOUND + PRIOR + 1, BOUND + PRIOR + 2


@inner
def fill_roots(t: Record, position: Pointer) -> tuple[float, float]:
    """Set the covariance roots. Returns the log prior and log Jacobian."""
    table, roots = floats(t.hyper_table), at(floats(t.values), t.population + t.size)
    jacobian = prior = 0.0
    for index in range(t.hypers):
        row = at(table, HYPER * index)
        if row[_COORDINATE] >= 0:
            value, _, stretch, _ = bounded(row, position[int(row[_COORDINATE])])
            density, slope = _log_prior(at(row, BOUND), value)
            row[_VALUE], row[_SLOPE] = value, slope
            prior += density
            jacobian += stretch
    for index in range(t.covariances):
        entry = at(ints(t.root_table), ROOT * index)
        width, root, partial = entry[0], at(roots, entry[2]), entry[3] + entry[0]
        for i in range(width):
            left = table[HYPER * (entry[3] + i) + _VALUE]
            for j in range(i * entry[1]):
                share = table[HYPER * partial + _VALUE]
                root[i * width + j] = left * share
                left *= math.sqrt(1.0 - share * share)
                partial += 1
            root[i * width + i] = left
    return prior, jacobian


@inner
def pull_roots(t: Record, position: Pointer, gradient: Pointer) -> None:
    """Carry the slopes by the roots back to the sampler's coordinates."""
    table, first = floats(t.hyper_table), t.population + t.size
    for index in range(t.covariances):
        entry = at(ints(t.root_table), ROOT * index)
        width = entry[0]
        for i in range(width):
            root, by_root = (
                at(floats(t.values), first + entry[2] + i * width),
                at(floats(t.slopes), first + entry[2] + i * width),
            )
            sd = at(table, HYPER * (entry[3] + i))
            if sd[_VALUE] == 0.0:
                continue
            later, left = root[i] * by_root[i], root[i]
            for j in range(i * entry[1] - 1, -1, -1):
                row = at(table, HYPER * (entry[3] + width + i * (i - 1) // 2 + j))
                rest = 1.0 - row[_VALUE] * row[_VALUE]
                left /= math.sqrt(rest)
                row[_SLOPE] += by_root[j] * left - later * row[_VALUE] / rest
                later += root[j] * by_root[j]
            sd[_SLOPE] += later / sd[_VALUE]
    for index in range(t.hypers):
        row = at(table, HYPER * index)
        if row[_COORDINATE] >= 0:
            _, rise, _, bend = bounded(row, position[int(row[_COORDINATE])])
            gradient[int(row[_COORDINATE])] = row[_SLOPE] * rise + bend
