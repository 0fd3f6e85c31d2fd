"""A fitted model written out, with its estimates in place."""

from hoggfit.design import Design
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.links.log import LOG
from hoggfit.distributions.parameter import LOCATION
from hoggfit.plots import wording
from hoggfit.plots.rows import AnyFit, modelled_name
from hoggfit.posterior import Fit
from hoggfit.terms.predictor import Predictor

_MOST_TERMS = 12


def lines(fit: AnyFit, design: Design) -> list[str]:
    left, roles, likelihood, family = modelled_name(fit), fit.encoding.roles, fit.likelihood, fit.family
    if not isinstance(fit, Fit):
        return [f"{left} = {_sum(fit, LOCATION, fit.spec.predictors(design)[LOCATION])} + error"]
    arguments = [roles.trials] if roles.trials and "trials" in likelihood.roles else []
    arguments += [
        LOCATION,
        *(["thresholds"] if family.thresholds else (each.name for each in family.parameters)),
    ]
    said = [f"{left} ~ {family.title[0].upper()}{family.title[1:]}({', '.join(arguments)})"]
    exposure = roles.exposure if "exposure" in likelihood.roles else None
    if curve := likelihood.curve:
        said.append(f"{LOCATION} = {exposure} · ({curve.text})" if exposure else f"{LOCATION} = {curve.text}")
    for name, predictor in fit.spec.predictors(design).items():
        link, right = (
            likelihood.modelled.get(name, IDENTITY if curve else likelihood.location_link),
            _sum(fit, name, predictor),
        )
        if name == likelihood.varying_scale and (floor := likelihood.scale_floor):
            said.append(f"{name}² = s² + {floor:g}², the least that the response's step allows")
            name = "s"
        elif exposure and name in likelihood.locations and not curve:
            if link == LOG:
                right = f"log({exposure}) + {right}".replace("+ −", "− ")
            else:
                name = f"{name} / {exposure}"
        said.append(f"{link.written(name)} = {right}")
    said += [f"{name} = {_estimate(fit, fit.draws.reported(name))}" for name in likelihood.scalars]
    for term in fit.draws.effects:
        effects = ", ".join(_effect(term.prefix, column, term.factor) for column in term.names)
        spreads = [
            f"{name} = {_estimate(fit, name)}" for name, _ in term.spreads() if name in fit.record.parameters
        ]
        more = ", …" * (len(spreads) > _MOST_TERMS)
        pooled = f"~ Normal about 0, with {', '.join(spreads[:_MOST_TERMS])}{more}"
        said.append(f"{effects} {pooled if term.pooled else 'estimated for each group alone'}")
    return said


def notes(fit: AnyFit) -> list[str]:
    encoding, roles = fit.encoding, fit.encoding.roles
    is_sampled = isinstance(fit, Fit)
    said = [
        f"Numbers are {'posterior means' if is_sampled else 'least-squares estimates'}.",
        fit.family.reading,
    ]
    if encoding.success is not None:
        said.append(f'"{encoding.success}" counts as 1 and "{encoding.failure}" as 0.')
    if roles.weights:
        multiplies = fit.likelihood.weights_multiply
        what = "log-likelihood is multiplied" if multiplies else "variance is divided"
        said.append(f"Each row's {what} by {roles.weights}.")
    if roles.se:
        how = "its square is added to sigma²" if is_sampled else "rows are weighted by it if none is 0"
        said.append(f"Each row has the known error {roles.se}: {how}.")
    return list(filter(None, [*said, fit.of_limits]))


def _estimate(fit: AnyFit, name: str) -> str:
    figures = fit.record.parameters[name]
    return wording.number(figures.mean, figures.sd)


def _effect(prefix: str, column: str, factor: str) -> str:
    return f"u[{prefix}{column}|{factor}]"


def _sum(fit: AnyFit, name: str, predictor: Predictor) -> str:
    prefix = fit.likelihood.prefix(name)
    terms = [
        _estimate(fit, prefix + column.name) + ("" if column.is_intercept else f" · {column.name}")
        for column in predictor.columns[:_MOST_TERMS]
    ]
    if (hidden := len(predictor.columns) - _MOST_TERMS) > 0:
        terms.append(f"… ({wording.count(hidden, 'more term')})")
    terms += [
        _effect(prefix, column, group.factor) + ("" if column == "1" else f" · {column}")
        for group in predictor.groups
        for column in group.names
    ]
    terms += [term.text for term in fit.encoding.formula.sides.get(name, ()) if term.has_offset]
    return " + ".join(terms).replace("+ −", "− ") or "0"
