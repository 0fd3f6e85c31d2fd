"""Join a specification, a design and the user's statements into a model."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hoggfit.arrays import Bools
from hoggfit.design import Design
from hoggfit.distributions.family import UNIT, wrappers
from hoggfit.distributions.link import Link
from hoggfit.distributions.parameter import LOCATION, Parameter
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale, ResponseScales
from hoggfit.distributions.response import Response
from hoggfit.errors import InputError
from hoggfit.model import defaults
from hoggfit.model.anchors import in_units_of_the_mean, thresholds_at_means
from hoggfit.model.basis import Basis, make_basis
from hoggfit.model.curve_fit import fit_curve
from hoggfit.model.group_priors import varying_effects
from hoggfit.model.implied import implied_columns
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.names import scalar_name
from hoggfit.model.parts import Model
from hoggfit.model.population_priors import population_part
from hoggfit.model.recipe import LOG_Y, Recipe
from hoggfit.model.specification import Specification
from hoggfit.model.start import default_start
from hoggfit.model.statements import PREDICTORS_AT_MEANS, Chosen, Lookup, Statements
from hoggfit.terms.predictor import Predictor


def response_of(design: Design) -> Response:
    assert design.y is not None
    encoding, is_exact = design.encoding, design.is_exact
    ranges = np.empty((0, 2)) if design.ranges is None else design.ranges[~is_exact]
    bounds = np.empty(0) if design.window is None else design.window[:, 0]
    return Response.of(design.y[is_exact], encoding.step, encoding.ranks, design.data, ranges, bounds)


class Builder:
    """Builds the models of one design, sharing the work that they have in common."""

    def __init__(self, design: Design, statements: Statements, link: Link | None = None) -> None:
        self.design, self.statements, self.link = design, statements, link
        self.lookup = Lookup(statements)
        self._bases: dict[tuple[tuple[str, ...], bytes], Basis] = {}
        self._curves: dict[object, list[dict[str, PriorScale]]] = {}
        self._floors: dict[Recipe, float] = {}
        self.masses: tuple[float, ...] = ()  # see `Likelihood`

    @cached_property
    def response(self) -> Response:
        return response_of(self.design)

    def outline(self, recipe: Recipe) -> Specification:
        """Resolve all that does not take the response, which may not suit the recipe."""
        spec = Specification.of(recipe, self.design.encoding, self.link, self.response)
        is_implied = not self.design.predictors.keys() >= spec.likelihood.modelled.keys()
        return replace(spec, implied=self._implied_columns) if is_implied else spec

    def resolve(self, recipe: Recipe) -> Specification:
        spec = self.outline(recipe)
        likelihood = spec.likelihood
        if self.masses:
            likelihood = replace(likelihood, masses=self.masses, mass_width=self._mass_width)
        if likelihood.step and spec.family.scale:
            plain = Recipe(traits=spec.recipe.traits & {LOG_Y, *wrappers()})
            likelihood = replace(likelihood, scale_floor=self._scale_floor(plain))
        return replace(spec, likelihood=likelihood)

    @cached_property
    def _mass_width(self) -> float:
        """Where the response has no step, the nearest value to a mass shows how finely it was recorded."""
        gaps = np.abs(np.subtract.outer(self.masses, np.asarray(self.design.y))).min(axis=0)
        return self.design.encoding.step or float(gaps[gaps > 0].min(initial=np.inf if gaps.any() else 1.0))

    def solutions(self, spec: Specification) -> int:
        """Return how many least-squares solutions a curve has that this model might tell apart."""
        if spec.likelihood.curve is None:
            return 1
        predictors = [spec.predictors(self.design)[name] for name in spec.likelihood.locations]
        varies = any(each.groups or len(each.columns) > 1 for each in predictors)
        return len(self._curve_solutions(spec.likelihood)) if varies else 1

    def build(self, recipe: Recipe) -> Model:
        return self.assemble(self.resolve(recipe))

    def assemble(self, spec: Specification, solution: int = 0) -> Model:
        likelihood, chosen = spec.likelihood, Chosen()
        data = likelihood.data(self.design)
        scales = defaults.response_scales(defaults.between_atoms(likelihood, data), data)
        prior_scales = {name: spec.family.parameter(name).prior_scale(scales) for name in likelihood.modelled}
        if likelihood.curve is None:
            prior_scales[LOCATION] = defaults.location_prior_scale(likelihood, data)
        else:
            prior_scales |= self._curve_solutions(likelihood)[solution]
        linears, varying = [], []
        for name, predictor in spec.predictors(self.design).items():
            scale = prior_scales[name]
            whole = self.design.predictors[name] if name == LOCATION else predictor  # with any intercept
            linears.append(population_part(name, likelihood, whole, scale, self.lookup, chosen, self._basis))
            varying += [varying_effects(name, spec, g, scale, self.lookup, chosen) for g in predictor.groups]
        taken = {name for linear in linears for name in linear.names}
        scalars = {
            name: self._scalar(spec.family.parameter(name), scalar_name(name, taken), likelihood, scales)
            for name in likelihood.scalars
        }
        at_means = thresholds_at_means(spec.family, scalars, self.lookup)
        for name, prior in scalars.items():
            is_placed = at_means and spec.family.parameter(name) in spec.family.thresholds
            chosen.add(scalar_name(name, taken), prior, PREDICTORS_AT_MEANS * is_placed)
        if in_units_of_the_mean(likelihood, linears, scalars, self.lookup, chosen):
            data[UNIT][:] = defaults.overall_mean(data)
        model = Model(
            spec,
            data,
            tuple(linears),
            scalars,
            tuple(varying),
            np.empty(0),
            chosen.texts,
            frozenset(chosen.fixed),
            at_means,
        )
        if not len(model.free) and not varying:
            raise InputError(f'Model "{spec.name}" has nothing to estimate. Free a parameter in --prior.')
        return replace(model, start=default_start(model, prior_scales))

    def _scalar(
        self, parameter: Parameter, name: str, likelihood: Likelihood, scales: ResponseScales
    ) -> Prior | float:
        link, is_scale = parameter.link, parameter == likelihood.family.scale
        prior = self.lookup.find(name, floor=link.lower)
        if prior is None:
            prior = parameter.default_prior(scales)
            finest = likelihood.scale_floor if parameter.kind == "scale" else -np.inf
            prior = replace(prior, floor=max(prior.floor, link.lower, finest))
        if (prior.upper if isinstance(prior, Prior) else prior) > link.upper:
            raise InputError(
                f'--prior: "{name}" cannot pass {link.upper:g}. Give it a Beta or a Uniform prior.'
            )
        if (
            prior in (link.lower, link.upper)
            and parameter != likelihood.family.degrees_of_freedom
            and prior != 0
        ):
            raise InputError(
                f'--prior: "{name} = {prior:g}" leaves the likelihood undefined. Keep off its ends.'
            )
        if prior == 0 == link.lower and not (is_scale and "se" in likelihood.roles):
            remedy = "Give the known errors with --se." if is_scale else "Give a value above 0."
            raise InputError(f'--prior: "{name} = 0" leaves the likelihood undefined. {remedy}')
        return prior

    @cached_property
    def _implied_columns(self) -> tuple[str, ...]:
        return implied_columns(self.design)

    def _scale_floor(self, plain: Recipe) -> float:
        if plain not in self._floors:
            assert self.design.y is not None
            model = self.assemble(Specification.of(plain, self.design.encoding))
            rows = np.flatnonzero(~model.likelihood.family.support.is_atom(model.data["y"]))
            y, model = self.design.y[rows], model.take(rows) if len(rows) < model.n_rows else model
            self._floors[plain] = defaults.scale_floor(
                model.likelihood, y, model.data, model.start_residuals()
            )
        return self._floors[plain]

    def _basis(self, predictor: Predictor, is_free: Bools) -> Basis:
        if (key := (predictor.names, is_free.tobytes())) not in self._bases:
            self._bases[key] = make_basis(predictor.X, predictor.terms, is_free, predictor.has_intercept)
        return self._bases[key]

    def _curve_solutions(self, likelihood: Likelihood) -> list[dict[str, PriorScale]]:
        if (key := likelihood.transform.steps) not in self._curves:
            stated = {name: self.lookup.find(f"{name}~Intercept", name) for name in likelihood.locations}
            self._curves[key] = fit_curve(likelihood, likelihood.data(self.design), stated)
        return self._curves[key]
