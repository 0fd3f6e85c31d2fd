"""Columns that a numeric factor makes from constants learnt on the training rows."""

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.formula.factors import Factor


def learn_basis(factor: Factor, x: Floats) -> list[float]:
    """Return the smallest and largest value, then whatever else `expand_basis` needs."""
    low, high = float(x.min()), float(x.max())
    if factor.kind in ("column", "arithmetic"):
        return [low, high]
    error = factor.expression.node.error
    if factor.kind in ("scale", "center"):
        spread = float(x.std(ddof=1)) if factor.kind == "scale" and low < high else 1.0
        return [low, high, float(x.mean()), spread]
    distinct = np.unique(x)
    if len(distinct) <= factor.width:
        raise error(
            f"{factor.key} needs more than {factor.width} different values, and the data have "
            f"{len(distinct)}. Ask for fewer, or use C()."
        )
    if factor.kind == "poly":
        return [low, high] if factor.raw else [low, high, *_learn_recurrence(x, low, high, factor.degree)]
    if factor.knots:
        if not low < factor.knots[0] <= factor.knots[-1] < high:
            raise error(f"the knots must lie inside the data's range, {low:g} to {high:g}.")
        return [low, high, *factor.knots]
    shares = np.linspace(0, 1, factor.width - factor.degree + 2)
    knots = np.quantile(x, shares)
    if (np.diff(knots) == 0).any():  # heavy ties would put knots on top of each other
        knots = np.quantile(distinct, shares)
    return [low, high, *knots[1:-1].tolist()]


def expand_basis(factor: Factor, x: Floats, learnt: list[float]) -> list[Floats]:
    low, high, *constants = learnt
    if factor.kind in ("scale", "center"):
        return [(x - constants[0]) / constants[1]]
    if factor.kind == "bs":
        return _splines(x, low, high, constants, factor.degree)
    if factor.kind != "poly":
        return [x]
    if factor.raw:
        return [x**power for power in range(1, factor.degree + 1)]
    unit = (x - low) / (high - low)
    columns, previous_norm = [np.zeros_like(x), np.full_like(x, constants[0])], 0.0
    for shift, norm in zip(constants[1::2], constants[2::2], strict=True):
        columns.append(((unit - shift) * columns[-1] - previous_norm * columns[-2]) / norm)
        previous_norm = norm
    return columns[2:]


def _learn_recurrence(x: Floats, low: float, high: float, degree: int) -> list[float]:
    """The three-term recurrence of polynomials that are orthonormal on x, as in R's poly()."""
    unit = (x - low) / (high - low)
    constants = [len(x) ** -0.5]
    previous, current, norm = np.zeros_like(x), np.full_like(x, constants[0]), 0.0
    for _ in range(degree):
        shift = float(unit @ current**2)
        following = (unit - shift) * current - norm * previous
        norm = float(np.linalg.norm(following))
        previous, current = current, following / norm
        constants += [shift, norm]
    return constants


def _splines(x: Floats, low: float, high: float, inner: list[float], degree: int) -> list[Floats]:
    from scipy.interpolate import BSpline

    knots = np.array([low] * (degree + 1) + inner + [high] * (degree + 1))
    spline = BSpline(knots, np.eye(len(inner) + degree + 1)[:, 1:], degree)
    inside = np.clip(x, low, high)
    basis = spline(inside)
    # Past the training range a straight line continues the curve: a cubic would run away.
    beyond = np.flatnonzero(x != inside)
    basis[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], nu=1)
    return list(basis.T)
