"""A fitted model written out, with its estimates in place."""

from hoggfit.formula import Design, Predictor
from hoggfit.model.predictors import predictors_of
from hoggfit.plots import wording
from hoggfit.plots.rows import AnyFit, modelled_name
from hoggfit.posterior import Fit

_MOST_TERMS = 12


def lines(fit: AnyFit, design: Design) -> list[str]:
    encoding, estimates = fit.encoding, fit.record["parameters"]
    left, roles = modelled_name(fit), encoding.roles
    if not isinstance(fit, Fit):
        return [f"{left} = {_sum(fit, '', design.predictors['mu'])} + error"]
    likelihood, family = fit.likelihood, fit.family
    arguments = [roles.trials] if roles.trials and "trials" in likelihood.roles else []
    arguments += ["mu", *(parameter.name for parameter in family.parameters)]
    said = [f"{left} ~ {family.title[0].upper()}{family.title[1:]}({', '.join(arguments)})"]
    exposure = roles.exposure if "exposure" in likelihood.roles else None
    if likelihood.curve:
        said.append(
            f"mu = {exposure} · ({likelihood.curve.text})" if exposure else f"mu = {likelihood.curve.text}"
        )
    for name, predictor in predictors_of(fit.spec, design).items():
        link = "log" if name == "sigma" else "identity" if likelihood.curve else likelihood.link
        offset = f"log({exposure}) + " if exposure and name == "mu" and not likelihood.curve else ""
        right = (offset + _sum(fit, likelihood.prefix(name), predictor)).replace("+ −", "− ")
        if name == "sigma" and likelihood.sigma_floor:
            said.append(
                f"sigma² = s² + {likelihood.sigma_floor:g}², the least that the response's step allows"
            )
            name = "s"
        said.append(f"{name if link == 'identity' else f'{link}({name})'} = {right}")
    said += [f"{name} = {_estimate(fit, name)}" for name in likelihood.scalars]
    for term in fit.draws.effects:
        effects = ", ".join(_effect(term.prefix, column, term.factor) for column in term.names)
        spreads = [f"{name} = {_estimate(fit, name)}" for name, _ in term.spreads() if name in estimates]
        more = ", …" * (len(spreads) > _MOST_TERMS)
        pooled = f"~ Normal about 0, with {', '.join(spreads[:_MOST_TERMS])}{more}"
        said.append(f"{effects} {pooled if term.pooled else 'estimated for each group alone'}")
    return said


def notes(fit: AnyFit) -> list[str]:
    encoding, roles = fit.encoding, fit.encoding.roles
    said = [
        "Numbers are posterior means." if isinstance(fit, Fit) else "Numbers are least-squares estimates."
    ]
    if isinstance(fit, Fit):
        said.append(fit.family.reading)
    if encoding.success is not None:
        said.append(f'"{encoding.success}" counts as 1 and "{encoding.failure}" as 0.')
    if roles.weights:
        multiplies = isinstance(fit, Fit) and fit.likelihood.weights_multiply
        what = "log-likelihood is multiplied" if multiplies else "variance is divided"
        said.append(f"Each row's {what} by {roles.weights}.")
    if roles.se:
        how = (
            "its square is added to sigma²"
            if isinstance(fit, Fit)
            else "rows are weighted by it if none is 0"
        )
        said.append(f"Each row has the known error {roles.se}: {how}.")
    return list(filter(None, said))


def _estimate(fit: AnyFit, name: str) -> str:
    figures = fit.record["parameters"][name]
    return wording.number(figures["mean"], figures["sd"])


def _effect(prefix: str, column: str, factor: str) -> str:
    return f"u[{prefix}{column}|{factor}]"


def _sum(fit: AnyFit, prefix: str, predictor: Predictor) -> str:
    terms = [
        _estimate(fit, prefix + name) + ("" if name == "Intercept" else f" · {name}")
        for name in predictor.names[:_MOST_TERMS]
    ]
    if (hidden := len(predictor.names) - _MOST_TERMS) > 0:
        terms.append(f"… ({wording.count(hidden, 'more term')})")
    if isinstance(fit, Fit):
        terms += [
            _effect(prefix, column, group.factor) + ("" if column == "1" else f" · {column}")
            for group in predictor.groups
            for column in group.names
        ]
    return " + ".join(terms).replace("+ −", "− ") or "0"
