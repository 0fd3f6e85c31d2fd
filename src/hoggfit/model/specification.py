"""A recipe resolved against a formula: all that a model is, besides its priors. A fit stores it."""

from dataclasses import dataclass, replace

from hoggfit.design import Design, Encoding
from hoggfit.distributions.family import Family
from hoggfit.distributions.limits import Limits
from hoggfit.distributions.link import Link
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.parameter import LOCATION
from hoggfit.distributions.response import Response
from hoggfit.model.implied import implied_predictor
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.recipe import FAN, LOG_LINK, LOG_Y, UNPOOLED, VARYING_ZEROS, Recipe
from hoggfit.terms.predictor import Predictor


@dataclass(frozen=True)
class Specification:
    recipe: Recipe
    likelihood: Likelihood
    grouped: tuple[str, ...]  # the linear predictors whose group terms it uses
    implied: tuple[str, ...] = ()  # the columns of any varying parameter that has no statement

    @classmethod
    def of(
        cls, recipe: Recipe, encoding: Encoding, link: Link | None = None, response: Response | None = None
    ) -> "Specification":
        """What takes the training rows to settle, such as `implied`, is left to the builder."""
        formula, limits = encoding.formula, encoding.limits
        recipe = recipe.for_statements(formula.always_modelled)
        family, link = recipe.family, LOG if LOG_LINK in recipe.traits else link or recipe.family.link
        if response:
            family = family.fitted_to(response, link, formula.always_modelled)
        by_trait = [family.dispersion] * (FAN in recipe.traits)
        by_trait += [family.zero_parameter] * (VARYING_ZEROS in recipe.traits)
        modelled = {
            each.name: each.link
            for each in family.parameters
            if each.name in formula.always_modelled or each in by_trait
        }
        sides = {name: formula.sides.get(name, ()) for name in (*formula.locations, *modelled)}
        likelihood = Likelihood(
            family=family,
            link=link,
            curve=formula.curve,
            transform=encoding.transform.then_log() if LOG_Y in recipe.traits else encoding.transform,
            locations=formula.locations,
            modelled=modelled,
            offsets=tuple(name for name, side in sides.items() if any(term.has_offset for term in side)),
            roles=tuple(role for role in family.roles if getattr(encoding.roles, role)),
            step=0.0 if encoding.roles.se else encoding.step,  # known errors include the rounding
            limits=Limits(
                limits.is_censored, limits.truncated_below is not None, limits.truncated_above is not None
            ),
        )
        grouped = [name for name, side in sides.items() if any(term.has_groups for term in side)]
        used = [name for name in grouped if recipe.has_groups or name in formula.always_modelled]
        return cls(recipe, likelihood, tuple(used))

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def family(self) -> Family:
        return self.likelihood.family

    @property
    def pools(self) -> bool:
        return UNPOOLED not in self.recipe.traits

    @property
    def takes_log(self) -> bool:
        """Whether it models the log of the formula's left side."""
        return LOG_Y in self.recipe.traits

    @property
    def scale(self) -> Link:
        """What a coefficient is a change in. Coefficients compare only between models that agree on it."""
        return LOG if self.takes_log else self.likelihood.link

    def predictors(self, design: Design) -> dict[str, Predictor]:
        """Return the arrays of its linear predictors, for training rows or new ones."""
        chosen = {}
        for name in self.likelihood.predictors:
            predictor = design.predictors.get(name) or implied_predictor(design, self.implied)
            chosen[name] = predictor if name in self.grouped else replace(predictor, groups=())
        if self.family.thresholds:
            mu = chosen[LOCATION]
            chosen[LOCATION] = replace(mu, X=mu.X[:, 1:], columns=mu.columns[1:])
        return chosen
