"""The PyMC model, which defines the posterior that every sampler targets.

Its random variables are the stored draws, under their names, so PyMC can predict from those. Transforms
give a sampler coordinates in which their sizes do not matter.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval
from pymc.logprob.transforms import Transform

from hoggfit.arrays import Floats
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.prior import Prior
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.names import AT_MEANS, cor_name, effect_name, scalar_name, sd_name, storable
from hoggfit.model.parts import Linear, Model, VaryingEffects

_NEARLY_ZERO = 1e-100  # stands for a group sd that is fixed at 0, under which effects would have no density


class _Standardised(Transform):
    """For a distribution whose last two arguments are its location and its scale."""

    name, ndim_supp = "standardised", 0

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - inputs[-2]) / inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] + inputs[-1] * value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.broadcast_to(pt.log(inputs[-1]), value.shape)


def pymc_model(model: Model, response: str = "y", centred: bool = False) -> pm.Model:
    """`centred` samples the group effects themselves, which suits groups with many rows."""
    likelihood = model.likelihood
    with pm.Model() as built:
        population, linear, scalars = [], {}, _shared(model)
        family = likelihood.family
        for part in model.linears:
            start = model.start[model.slots[part.predictor]]
            if family.thresholds and part.predictor == LOCATION:
                coefficients, scalars = _with_thresholds(model, part, start)
            else:
                is_dispersion = family.dispersion and part.predictor == family.dispersion.name
                coefficients = _coefficients(
                    part, start, pt.log(model.unit_factor(scalars)) if is_dispersion else 0.0
                )
            population.append(coefficients)
            linear[part.predictor] = pt.dot(coefficients, part.basis.columns)
        population += [each[None] for each in scalars.values()]
        if model.to_scalars is not None:
            population[len(linear) :] = [
                pt.dot(np.linalg.inv(model.to_scalars), pt.stack(list(scalars.values())))
            ]
        pm.Deterministic("population", pt.concatenate(population))
        for index, term in enumerate(model.varying):
            effects = _effects(index, term, centred)
            linear[term.predictor] += (effects[term.codes] * term.columns.T).sum(axis=1)
        data = {name: pt.as_tensor(values) for name, values in model.data.items()}
        values = likelihood.values(linear, scalars, data, pt)
        values[LOCATION] = pt.broadcast_to(values[LOCATION], (model.n_rows,))
        distribution = _distribution(likelihood, values)
        observed = model.data["y"].astype(distribution.dtype)
        if likelihood.weights_multiply:
            pm.Potential("row weights", (data["weights"] - 1) * pm.logp(distribution, observed))
        name = storable(response)
        built.register_rv(
            distribution, name if name not in built.named_vars else f"{name} observed", observed=observed
        )
    return built


def _distribution(likelihood: Likelihood, values: dict[str, Any]) -> Any:
    """Where there are limits, its density is of what was recorded, and its draws are of the true values."""
    family = likelihood.family
    if not likelihood.limits and (known := family.distribution(pm, values)) is not None:
        return known

    def logp(y: Any, *parameters: Any) -> Any:
        p = dict(zip(values, parameters, strict=True))
        density, cases = likelihood.limits.log_likelihood(family, pm, p, y)
        for condition, own in cases:
            density = pt.where(condition, own, density)
        return density

    def random(*parameters: Floats, rng: np.random.Generator, size: Any) -> Floats:
        shape = size or np.broadcast_shapes(*map(np.shape, parameters))
        return family.simulate(
            {n: np.broadcast_to(v, shape) for n, v in zip(values, parameters, strict=True)}, rng
        )

    return pm.CustomDist.dist(*values.values(), logp=logp, random=random, class_name="Response")


def _shared(model: Model) -> dict[str, Any]:
    """Return all but thresholds. A dispersion with a unit is made after the parameter that sets that."""
    family, starts = model.spec.family, model.scalar_values(model.start)
    taken, found = {name for part in model.linears for name in part.names}, dict[str, Any]()
    last = family.dispersion.name if family.has_unit and family.dispersion else None
    for name in sorted(() if family.thresholds else model.scalars, key=lambda name: name == last):
        prior, reported = model.scalars[name], scalar_name(name, taken)
        if name == last and isinstance(prior, Prior) and model.unit_factor(starts) != 1:
            factor, (centre, width) = model.unit_factor(found), prior.arguments
            start = starts[name] * model.unit_factor(starts)
            found[name] = pm.LogNormal(reported, centre + pt.log(factor), width, initval=start) / factor
        else:
            found[name] = _variable(reported, prior, starts[name])
    return {name: found[name] for name in model.scalars if name in found}


def _with_thresholds(model: Model, part: Linear, start: Floats) -> tuple[Any, dict[str, Any]]:
    """Return the location's coefficients and the thresholds, the first of them moved into an intercept."""
    starts = part.basis.to_user @ start
    slopes = [_variable(*each) for each in zip(part.names[1:], part.priors[1:], starts[1:], strict=True)]
    shift = -pt.dot(part.basis.centres[1:], pt.stack(slopes)) if model.thresholds_at_means and slopes else 0.0
    thresholds: list[Any] = []
    for (name, prior), value in zip(
        model.scalars.items(), model.scalar_values(model.start).values(), strict=True
    ):
        assert isinstance(prior, Prior)
        variable = partial(_above, thresholds[-1]) if thresholds else _variable
        thresholds.append(variable(name, prior, value - starts[0], shift))
    coefficients = pt.dot(np.linalg.inv(part.basis.to_user), pt.stack([-thresholds[0], *slopes]))
    return coefficients, {
        name: each - thresholds[0] for name, each in zip(model.scalars, thresholds, strict=True)
    }


def _above(below: Any, name: str, prior: Prior, start: float, shift: Any) -> Any:
    """As `_variable`, but kept above another. The priors of all are cut to their order together."""

    def uncut() -> Any:
        return getattr(pm, prior.kind).dist(**prior.named)

    return pm.CustomDist(
        storable(name),
        below,
        shift,
        dist=lambda below, shift, size: pm.Truncated.dist(uncut(), below + shift, size=size) - shift,
        logp=lambda value, below, shift: pt.where(value > below, pm.logp(uncut(), value + shift), -np.inf),
        default_transform=Interval(bounds_fn=lambda _size, below, *_: (below, None)),
        initval=start,
    )


def _coefficients(part: Linear, start: Floats, log_unit: Any) -> Any:
    """Return them in the basis's coordinates. The first comes last, as its prior may depend on the rest."""
    if not part.names:
        return pt.zeros(0)
    starts, to_basis = part.basis.to_user @ start, np.linalg.inv(part.to_prior)
    rest = [_variable(*each) for each in zip(part.names[1:], part.priors[1:], starts[1:], strict=True)]
    shift = pt.dot(part.basis.centres[1:], pt.stack(rest)) if part.is_at_means and rest else 0.0
    shift -= log_unit
    first = _variable(part.names[0], part.priors[0], starts[0], shift)
    return pt.dot(to_basis, pt.stack([first + shift, *rest]))


def _variable(name: str, prior: Prior | float, start: float | None = None, shift: Any = 0.0) -> Any:
    """`prior` is about the variable plus `shift`."""
    if not isinstance(prior, Prior):
        return pm.Deterministic(storable(name), pt.as_tensor(np.float64(prior)))
    arguments, settings = prior.named, {"initval": start}
    if not prior.is_bounded:
        location = list(arguments)[-2]
        arguments[location] -= shift
        settings["default_transform"] = _Standardised()
    if prior.is_cut and prior.kind == "HalfStudentT":  # PyMC has no CDF to cut it by
        prior = replace(prior, kind="StudentT", arguments=(arguments["nu"], 0, arguments["sigma"]))
        arguments = prior.named
    distribution = getattr(pm, prior.kind).dist(**arguments)
    if prior.is_cut:
        distribution = pm.Truncated.dist(distribution, lower=prior.lower)
    return pm.modelcontext(None).register_rv(distribution, storable(name), **settings)


def _stretched_beta(name: str, low: Any, high: Any, alpha: float) -> Any:
    def logp(value: Any, low: Any, high: Any) -> Any:
        return pm.logp(pm.Beta.dist(alpha, alpha), (value - low) / (high - low)) - pt.log(high - low)

    return pm.CustomDist(
        storable(name),
        low,
        high,
        dist=lambda low, high, size: low + (high - low) * pm.Beta.dist(alpha, alpha, size=size),
        logp=logp,
        support_point=lambda _variable, _size, low, high: (low + high) / 2,
        default_transform=Interval(bounds_fn=lambda _size, low, high, *_: (low, high)),
    )


def _root(term: VaryingEffects, class_name: str, priors: tuple[Prior | float, ...], order: list[int]) -> Any:
    """Return the Cholesky factor of the covariance, for the columns in this order."""

    def named(name: str, *columns: int) -> str:
        return name + AT_MEANS * (0 in columns and bool(term.centres.any()))

    rows: list[list[Any]] = []
    for i in order:
        row, left = list[Any](), pt.as_tensor(np.float64(1))
        for place, (j, earlier) in enumerate(zip(order, rows if term.correlation else [], strict=False)):
            # Given the correlations before it, this one is a Beta over the range that they leave it.
            middle, reach = sum(a * b for a, b in zip(row, earlier, strict=False)), left * earlier[place]
            name = cor_name(
                term.prefix, term.names[min(i, j)], term.names[max(i, j)], term.factor, class_name
            )
            alpha = term.partial_correlation_shape(place)
            correlation = _stretched_beta(named(name, i, j), middle - reach, middle + reach, alpha)
            row.append((correlation - middle) / earlier[place])
            left = pt.sqrt(left**2 - row[-1] ** 2)
        rows.append([*row, *[0.0] * (len(rows) - len(row)), left, *[0.0] * (term.width - len(rows) - 1)])
    sds = [
        _variable(
            named(sd_name(term.prefix, term.names[i], term.factor, class_name), i), priors[i] or _NEARLY_ZERO
        )
        for i in order
    ]
    return pt.stack(sds)[:, None] * pt.stack([pt.stack(row) for row in rows])


def _effects(index: int, term: VaryingEffects, centred: bool) -> Any:
    """Return them for the term's centred columns. Each column is Normal, given those before it."""
    order = [*range(1, term.width), 0]  # the intercept at x = 0 depends on the slopes
    roots = pt.stack([_root(term, *each, order) for each in zip(term.class_names, term.sds, strict=True)])
    pm.Deterministic(f"root {index}", roots[:, np.argsort(order)])
    root, effects, standard = roots[term.classes], dict[int, Any](), list[Any]()
    for place, column in enumerate(order):
        middle, sd = sum(root[:, place, j] * z for j, z in enumerate(standard)), root[:, place, place]
        shift = sum(term.centres[j] * each for j, each in effects.items()) if column == 0 else 0.0
        effects[column] = shift + pm.Normal(
            storable(effect_name(term.prefix, term.names[column], term.factor)),
            middle - shift,
            sd,
            shape=len(term.levels),
            default_transform=None if centred and all(sds[column] for sds in term.sds) else _Standardised(),
        )
        standard.append((effects[column] - middle) / sd)
    return pm.Deterministic(f"effects {index}", pt.stack([effects[j] for j in range(term.width)], axis=1))
