"""Join a specification, a design and the user's statements into a model."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.distributions.family import Scales
from hoggfit.distributions.prior import Prior
from hoggfit.errors import InputError
from hoggfit.formula import Design, GroupTerm, Predictor
from hoggfit.model import defaults
from hoggfit.model.basis import Basis, is_indicator, make_basis
from hoggfit.model.curve_fit import fit_curve
from hoggfit.model.defaults import Reach
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.names import cor_name, effect_name, sd_name
from hoggfit.model.parts import Linear, Model, VaryingEffects
from hoggfit.model.predictors import predictors_of
from hoggfit.model.recipe import Recipe
from hoggfit.model.start import default_start
from hoggfit.model.statements import (
    PREDICTORS_AT_MEANS,
    SLOPES_AT_MEANS,
    Lookup,
    Statements,
    describe,
)

_UNPOOLED_WIDTH = 5.0  # times the scale of the prior on a group sd


class Builder:
    """Builds the models of one design, sharing the work that they have in common."""

    def __init__(self, design: Design, statements: Statements) -> None:
        self.design, self.statements = design, statements
        self.lookup = Lookup(statements)
        self._bases: dict[tuple[tuple[str, ...], bytes], Basis] = {}
        self._curves: dict[object, list[dict[str, Reach]]] = {}
        self._floors: dict[bool, float] = {}

    def solutions(self, spec: Recipe) -> int:
        """Return how many least-squares solutions a curve has that this model might tell apart."""
        likelihood = Likelihood.of(spec, self.design.encoding)
        if likelihood.curve is None:
            return 1
        varies = any(
            p.groups or len(p.names) > 1
            for p in map(predictors_of(spec, self.design).__getitem__, likelihood.locations)
        )
        return len(self._curve_solutions(likelihood)) if varies else 1

    def build(self, spec: Recipe, solution: int = 0, sigma_floor: float | None = None) -> Model:
        if sigma_floor is None:
            sigma_floor = self._sigma_floor(spec)
        spec = replace(spec, sigma_floor=sigma_floor * ("heteroscedastic" in spec.traits))
        likelihood = Likelihood.of(spec, self.design.encoding)
        data = likelihood.data(self.design)
        scales = defaults.response_scales(data)
        reaches = {"sigma": defaults.log_sigma_reach(scales)}
        if likelihood.curve is None:
            reaches["mu"] = defaults.location_reach(likelihood, data, scales)
        else:
            reaches |= self._curve_solutions(likelihood)[solution]
        texts: dict[str, str] = {}
        linears, terms = [], []
        for name, predictor in predictors_of(spec, self.design).items():
            prefix = likelihood.prefix(name)
            linears.append(self._linear(name, prefix, predictor, reaches[name], texts))
            pooled = "unpooled" not in spec.traits
            terms += [self._term(name, prefix, g, reaches[name], pooled, texts) for g in predictor.groups]
        scalars = self._scalars(likelihood, scales, sigma_floor, texts)
        model = Model(spec, likelihood, data, tuple(linears), scalars, tuple(terms), np.empty(0), texts)
        for name in scalars.keys() & {name for linear in linears for name in linear.names}:
            raise InputError(
                f'Model "{spec.name}" has a parameter "{name}". Rename that column, or write I({name}).'
            )
        if not len(model.free) and not terms:
            raise InputError(f'Model "{spec.name}" has nothing to estimate. Free a parameter in --prior.')
        return replace(model, start=default_start(model, reaches))

    def _sigma_floor(self, spec: Recipe) -> float:
        likelihood = Likelihood.of(spec, self.design.encoding)
        if not (likelihood.step and spec.family.has_sigma):
            return 0.0
        if (key := "log_y" in spec.traits) not in self._floors:
            plain = self.build(Recipe(traits=spec.traits & {"log_y"}), sigma_floor=0.0)
            assert self.design.y is not None
            self._floors[key] = defaults.sigma_floor(
                likelihood, self.design.y, plain.data, plain.start_residuals()
            )
        return self._floors[key]

    def _curve_solutions(self, likelihood: Likelihood) -> list[dict[str, Reach]]:
        if (key := likelihood.transform.steps) not in self._curves:
            stated = {name: self.lookup.find(f"{name}~Intercept", name) for name in likelihood.locations}
            self._curves[key] = fit_curve(likelihood, likelihood.data(self.design), stated)
        return self._curves[key]

    def _linear(
        self, name: str, prefix: str, predictor: Predictor, reach: Reach, texts: dict[str, str]
    ) -> Linear:
        names = tuple(prefix + column for column in predictor.names)
        has_intercept = predictor.names[:1] == ("Intercept",)
        aliases = [prefix + term for term in predictor.terms]
        if has_intercept and prefix and name != "sigma":
            aliases[0] = name  # a curve's parameter stands for its own intercept
        stated = [self.lookup.find(*both) for both in zip(names, aliases, strict=True)]
        free = np.array(
            [b is None or (isinstance(b, Prior) and not b.is_bounded) for b in stated], dtype=bool
        )
        key = predictor.names, free.tobytes()
        if key not in self._bases:
            self._bases[key] = make_basis(predictor.X, predictor.terms, free, has_intercept)
        basis = self._bases[key]
        to_prior = basis.to_user
        centred = has_intercept and bool(free[0])
        indicator = is_indicator(predictor.X)
        levels = _own_intercepts(predictor, indicator)
        widths = {} if name == "sigma" else defaults.interaction_widths(self.design.encoding, name)
        at_means = centred and (stated[0] is None or self.lookup.is_at_means(names[0], aliases[0]))
        priors = []
        for j, prior in enumerate(stated):
            note = ""
            if j == 0 and at_means:
                prior, to_prior[0] = prior or reach.intercept(), basis.to_centred[0]
                note = PREDICTORS_AT_MEANS if len(names) > 1 else ""
            elif prior is None:
                column, bare = predictor.X[:, j] - basis.centres[j], not (has_intercept or levels.any())
                width = basis.inflation[j] * (widths.get(predictor.terms[j], 1.0) if indicator[j] else 1.0)
                prior = (
                    reach.intercept()
                    if levels[j]
                    else reach.coefficient(column, bool(indicator[j]), width, bare)
                )
            priors.append(prior)
            texts[names[j]] = describe(prior) + note
        return Linear(name, names, basis, tuple(priors), to_prior, centred, at_means)

    def _term(
        self, name: str, prefix: str, group: GroupTerm, reach: Reach, pooled: bool, texts: dict[str, str]
    ) -> VaryingEffects:
        class_names = group.by_levels if group.by and pooled else ("",)
        correlated = pooled and group.correlated and len(group.names) > 1
        factor, means = group.factor, np.zeros(len(group.names))
        if group.names[0] == "1" and (correlated or not pooled):
            means[1:] = group.Z[:, 1:].mean(axis=0)
        spellings = [
            [
                (sd_name(prefix, c, factor, k), sd_name(prefix, c, factor), sd_name("", prefix + c, factor))
                for c in group.names
            ]
            for k in (class_names if pooled else ())
        ]
        stated = [[self.lookup.find(*names, floor=0) for names in row] for row in spellings]
        # A full covariance can be moved to the middle of the data without changing the model, and then
        # the default priors do not depend on x's origin. A stated sd refers to the user's own zero.
        at_zero = any(
            row[0] is not None and not (correlated and self.lookup.is_at_means(*names[0]))
            for row, names in zip(stated, spellings, strict=True)
        )
        centres = np.zeros_like(means) if at_zero else means
        columns = np.ascontiguousarray((group.Z - centres).T)
        usual = [reach.group_sd(size) for size in _effect_sizes(group, columns)]
        note = SLOPES_AT_MEANS * bool(centres.any())
        sds = [tuple(a if a is not None else b for a, b in zip(row, usual, strict=True)) for row in stated]
        for row, priors in zip(spellings, sds, strict=True):
            texts |= {
                names[0]: describe(b) + note * (names is row[0]) for names, b in zip(row, priors, strict=True)
            }
        if not pooled:
            effects = [effect_name(prefix, column, factor) for column in group.names]
            sds = [
                tuple(
                    self._unpooled_sd(each, prior, texts) for each, prior in zip(effects, usual, strict=True)
                )
            ]
        lkj = self._correlation(prefix, group, note, texts) if correlated else None
        classes = (
            group.by_codes[: len(group.levels)] if class_names != ("",) else np.zeros(len(group.levels), int)
        )
        return VaryingEffects(
            name, prefix, factor, group.levels, group.codes, group.names, columns, centres, means * pooled,
            classes, class_names, tuple(sds), lkj, pooled,
        )  # fmt: skip

    def _correlation(self, prefix: str, group: GroupTerm, note: str, texts: dict[str, str]) -> Prior:
        names = [cor_name(prefix, a, b, group.factor) for a, b in combinations(group.names, 2)]
        spellings = [*names, f"{prefix}cor({group.factor})"]
        stated = [self.lookup.find(name, is_correlation=True) for name in spellings]
        for name in spellings if note else ():
            self.lookup.is_at_means(name)
        prior = next((each for each in stated if isinstance(each, Prior)), Prior("LKJ", (1,)))
        texts |= dict.fromkeys(names, f"{prior}{note}")
        return prior

    def _unpooled_sd(self, name: str, pooled_prior: Prior, texts: dict[str, str]) -> float:
        prior = self.lookup.find(name) or Prior("Normal", (0, _UNPOOLED_WIDTH * pooled_prior.arguments[-1]))
        if not isinstance(prior, Prior) or (prior.kind, prior.arguments[0]) != ("Normal", 0):
            raise InputError(f'--prior: the unpooled effects "{name}" take Normal(0, sigma).')
        texts[name] = str(prior)
        return prior.arguments[1]

    def _scalars(
        self, likelihood: Likelihood, scales: Scales, sigma_floor: float, texts: dict[str, str]
    ) -> dict[str, Prior | float]:
        scalars: dict[str, Prior | float] = {}
        for parameter in likelihood.family.parameters:
            if (name := parameter.name) not in likelihood.scalars:
                continue
            prior = self.lookup.find(name, floor=parameter.floor)
            if prior is None:
                prior = parameter.default_prior(scales)
                floor = max(
                    prior.floor, parameter.floor, sigma_floor if parameter.kind == "scale" else -np.inf
                )
                prior = replace(prior, floor=floor)
            if (prior.upper if isinstance(prior, Prior) else prior) > parameter.ceiling:
                raise InputError(
                    f'--prior: "{name}" cannot pass {parameter.ceiling:g}. Give it a Uniform prior.'
                )
            if prior == 0 == parameter.floor and not (name == "sigma" and "se" in likelihood.roles):
                remedy = "Give the known errors with --se." if name == "sigma" else "Give a value above 0."
                raise InputError(f'--prior: "{name} = 0" leaves the likelihood undefined. {remedy}')
            scalars[name], texts[name] = prior, describe(prior)
        return scalars


def _own_intercepts(predictor: Predictor, indicator: Bools) -> Bools:
    """Return the columns that, as in `0 + zone`, give each level an intercept."""
    for term in dict.fromkeys(predictor.terms):
        own = np.array(predictor.terms) == term
        if indicator[own].all() and (predictor.X[:, own].sum(axis=1) == 1).all():
            return own
    return np.zeros_like(indicator)


def _effect_sizes(group: GroupTerm, columns: Floats) -> Floats:
    """Return the divisor that turns the predictor's unit into a plausible size for each effect."""
    sizes = np.where(is_indicator(group.Z), 1.0, np.sqrt(np.mean(columns**2, axis=1)))
    if group.names[0] == "1" and len(sizes) > 1:
        # Intercepts at a distant zero must be able to spread as far as the slopes carry them.
        spreads = columns[1:].std(axis=1)
        sizes[1:] = np.where(is_indicator(group.Z[:, 1:]) | (spreads == 0), sizes[1:], spreads)
        if group.correlated:
            sizes[0] = 1 / np.sqrt(1 + np.sum((columns[1:].mean(axis=1) / sizes[1:]) ** 2))
    return np.where(sizes > 0, sizes, 1.0)
