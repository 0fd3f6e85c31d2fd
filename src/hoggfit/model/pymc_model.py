"""The PyMC model, which defines the posterior that every sampler targets."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from hoggfit.families.prior import Prior
from hoggfit.model.names import cor_name, sd_name, storable
from hoggfit.model.parts import Model, Term
from hoggfit.model.statements import Belief


def pymc_model(model: Model, response: str = "y", centred: bool = False) -> pm.Model:
    """Each parameter is sampled in units of its prior's scale, so that its size does not matter.

    `centred` samples the group effects themselves, which suits groups with many rows.
    """
    likelihood = model.likelihood
    with pm.Model() as built:
        names = [*(name for linear in model.linears for name in linear.names), *model.scalars]
        starts = model.to_prior @ model.start
        stated = pt.stack(
            [_variable(*each) for each in zip(names, model.beliefs, starts, strict=True)] or [0.0]
        )
        population = pt.zeros(0)
        if names:
            population = pt.dot(np.linalg.inv(model.to_prior), stated)
        pm.Deterministic("population", population)
        linear = {}
        for part in model.linears:
            coefficients = population[model.slots[part.predictor]]
            linear[part.predictor] = (
                pt.dot(coefficients, part.basis.columns) if part.names else pt.zeros(model.n_rows)
            )
            for name, value in zip(part.names, part.basis.to_user, strict=True):
                pm.Deterministic(storable(name), pt.dot(value, coefficients))
        scalars = {name: pm.Deterministic(name, stated[names.index(name)]) for name in model.scalars}
        for index, term in enumerate(model.terms):
            effects = _effects(index, term, centred)
            linear[term.predictor] += (effects[term.codes] * term.columns.T).sum(axis=1)
        data = {name: pt.as_tensor(values) for name, values in model.data.items()}
        values = likelihood.values(linear, scalars, data, pt)
        values["mu"] = pt.broadcast_to(values["mu"], (model.n_rows,))
        distribution = likelihood.family.distribution(pm, values)
        observed = model.data["y"].astype(distribution.dtype)
        if likelihood.weights_multiply:
            pm.Potential("weights", (data["weights"] - 1) * pm.logp(distribution, observed))
        name = storable(response)
        built.register_rv(
            distribution, name if name not in built.named_vars else f"{name} observed", observed=observed
        )
    return built


def standard_name(name: str) -> str:
    return f"{storable(name)} (standardised)"


def _variable(name: str, belief: Belief, start: float | None = None) -> Any:
    if not isinstance(belief, Prior):
        return pt.as_tensor(np.float64(belief))
    _, location, scale, _ = belief.canonical()
    distribution = belief.standard_distribution(pm)
    if belief.is_cut:
        distribution = pm.Truncated.dist(distribution, lower=(belief.lower - location) / scale)
    initial = None if start is None else (start - location) / scale
    return location + scale * pm.modelcontext(None).register_rv(
        distribution, standard_name(name), initval=initial
    )


def _effects(index: int, term: Term, centred: bool) -> Any:
    roots = []
    for class_name, beliefs in zip(term.class_names, term.sds, strict=True):
        names = [sd_name(term.prefix, column, term.factor, class_name) for column in term.names]
        sds = [_variable(name, belief) for name, belief in zip(names, beliefs, strict=True)]
        partials = []
        for i, j in term.pairs:
            name = cor_name(term.prefix, term.names[j], term.names[i], term.factor, class_name)
            alpha = term.partial_correlation_shape(j)
            partials.append(2 * pm.Beta(standard_name(name), alpha, alpha) - 1)
        roots.append(pt.stack([pt.stack(row) for row in term.root(sds, partials)]))
    root = pm.Deterministic(f"root {index}", pt.stack(roots))[term.classes]
    shape = len(term.levels), term.width
    name = standard_name(f"effects {index}")
    units = np.array([b.canonical()[2] if isinstance(b, Prior) else b for b in term.sds[0]])
    if centred and all(belief != 0 for beliefs in term.sds for belief in beliefs):
        effects = units * pm.MvNormal(name, mu=np.zeros(term.width), chol=root / units[:, None], shape=shape)
    else:
        effects = (root * pm.Normal(name, shape=shape)[:, None, :]).sum(axis=-1)
    return pm.Deterministic(f"effects {index}", effects)
