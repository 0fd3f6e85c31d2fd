"""The priors of one group term's scales and correlations."""

from itertools import combinations

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale
from hoggfit.errors import InputError
from hoggfit.model.basis import is_indicator
from hoggfit.model.names import cor_name, effect_name, sd_name
from hoggfit.model.parts import VaryingEffects
from hoggfit.model.specification import Specification
from hoggfit.model.statements import SLOPES_AT_MEANS, Chosen, Lookup
from hoggfit.terms.predictor import GroupDesign

_UNPOOLED_WIDTH = 5.0  # times the scale of the prior on a group sd


def varying_effects(
    name: str, spec: Specification, group: GroupDesign, scale: PriorScale, lookup: Lookup, chosen: Chosen
) -> VaryingEffects:
    prefix, pooled = spec.likelihood.prefix(name), spec.pools
    has_classes = pooled and bool(group.by_levels)
    class_names = group.by_levels if has_classes else ("",)
    correlated = pooled and group.correlated and len(group.names) > 1
    means = np.zeros(len(group.names))
    if group.names[0] == "1" and (correlated or not pooled):
        means[1:] = group.Z[:, 1:].mean(axis=0)
    spellings = [_sd_spellings(prefix, group, each) for each in class_names] if pooled else []
    stated = [[lookup.find(*names, floor=0) for names in row] for row in spellings]
    # A full covariance can be moved to the middle of the data without changing the model, and then
    # the default priors do not depend on x's origin. A stated sd refers to the user's own zero.
    is_at_zero = any(
        row[0] is not None and not (correlated and lookup.is_at_means(*names[0]))
        for row, names in zip(stated, spellings, strict=True)
    )
    centres = np.zeros_like(means) if is_at_zero else means
    columns = np.ascontiguousarray((group.Z - centres).T)
    usual = [scale.group_sd(size) for size in _effect_sizes(group, columns)]
    note = SLOPES_AT_MEANS * bool(centres.any())
    sds = [tuple(usual[j] if prior is None else prior for j, prior in enumerate(row)) for row in stated]
    for row, priors in zip(spellings, sds, strict=True):
        for j, prior in enumerate(priors):
            chosen.add(row[j][0], prior, note * (j == 0))
    if not pooled:
        effects = [effect_name(prefix, column, group.factor) for column in group.names]
        sds = [tuple(_unpooled_sd(effects[j], prior, lookup, chosen) for j, prior in enumerate(usual))]
    return VaryingEffects(
        predictor=name,
        prefix=prefix,
        factor=group.factor,
        levels=group.levels,
        codes=group.codes,
        names=group.names,
        columns=columns,
        centres=centres,
        means=means * pooled,
        classes=group.by_codes[: len(group.levels)] if has_classes else np.zeros(len(group.levels), int),
        class_names=class_names,
        sds=tuple(sds),
        correlation=_correlation(prefix, group, note, lookup, chosen) if correlated else None,
        pooled=pooled,
    )


def _sd_spellings(prefix: str, group: GroupDesign, class_name: str) -> list[tuple[str, str, str]]:
    """Return, for each column, the sd's own name and the others that --prior may give it."""
    factor = group.factor
    return [
        (sd_name(prefix, c, factor, class_name), sd_name(prefix, c, factor), sd_name("", prefix + c, factor))
        for c in group.names
    ]


def _correlation(prefix: str, group: GroupDesign, note: str, lookup: Lookup, chosen: Chosen) -> Prior:
    names = [cor_name(prefix, a, b, group.factor) for a, b in combinations(group.names, 2)]
    spellings = [*names, f"{prefix}cor({group.factor})"]
    stated = [lookup.find(name, is_correlation=True) for name in spellings]
    for name in spellings if note else ():
        lookup.is_at_means(name)
    prior = next((each for each in stated if isinstance(each, Prior)), Prior("LKJ", (1,)))
    for name in names:
        chosen.add(name, prior, note)
    return prior


def _unpooled_sd(name: str, pooled_prior: Prior, lookup: Lookup, chosen: Chosen) -> float:
    prior = lookup.find(name) or Prior("Normal", (0, _UNPOOLED_WIDTH * pooled_prior.arguments[-1]))
    if not isinstance(prior, Prior) or (prior.kind, prior.arguments[0]) != ("Normal", 0):
        raise InputError(f'--prior: the unpooled effects "{name}" take Normal(0, sigma).')
    chosen.add(name, prior)
    return prior.arguments[1]


def _effect_sizes(group: GroupDesign, columns: Floats) -> Floats:
    """Return the divisor that turns the predictor's unit into a plausible size for each effect."""
    sizes = np.where(is_indicator(group.Z), 1.0, np.sqrt(np.mean(columns**2, axis=1)))
    if group.names[0] == "1" and len(sizes) > 1:
        # Intercepts at a distant zero must be able to spread as far as the slopes carry them.
        spreads = columns[1:].std(axis=1)
        sizes[1:] = np.where(is_indicator(group.Z[:, 1:]) | (spreads == 0), sizes[1:], spreads)
        if group.correlated:
            sizes[0] = 1 / np.sqrt(1 + np.sum((columns[1:].mean(axis=1) / sizes[1:]) ** 2))
    return np.where(sizes > 0, sizes, 1.0)
