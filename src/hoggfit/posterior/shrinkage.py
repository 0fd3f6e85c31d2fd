"""How far pooling has moved each group."""

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats
from hoggfit.design import Design
from hoggfit.distributions.parameter import LOCATION
from hoggfit.model.linear import linear_predictor
from hoggfit.model.parts import parent_levels
from hoggfit.posterior.fit import Fit
from hoggfit.posterior.rows import RowDraws

_FARTHEST = 4  # group sds. A group with nothing but zeros, say, has no finite estimate of its own


def group_averages(fit: Fit, design: Design, factor: str) -> Floats:
    """Return each group's own, pooled and population average on the modelled scale, at the posterior means.

    The own estimate frees the group's first effect from its prior by one scoring step. That is the plain
    average in a simple model, and otherwise weighs rows as the likelihood does: an outlier would make
    the pull seem to go the wrong way.
    """
    rows = RowDraws(fit.spec, fit.draws.mean(), design)
    likelihood, family, data = rows.likelihood, fit.family, rows.data
    terms = list(zip(rows.groups, rows.draws.effects, strict=True))
    group, term = next((g, t) for g, t in terms if t.factor == factor and t.predictor in likelihood.locations)
    codes, trials = group.codes, data.get("trials", 1.0)
    is_plain = not (likelihood.limits or family.zero_parameter or family.thresholds)

    def linear(without: set[str]) -> dict[str, Floats]:
        kept = [(g, t) for g, t in terms if t.factor not in without]
        return {
            name: linear_predictor(
                predictor.X,
                rows.draws.coefficients[name].values[:, 0],
                [(g.Z, g.codes, t.values[..., 0]) for g, t in kept if t.predictor == name],
            )
            for name, predictor in rows.predictors.items()
        }

    whole = linear(set())
    values = likelihood.values(whole, rows.draws.scalars, data)
    mu = values[LOCATION]
    slopes = likelihood.location_slopes(whole, mu, data)[term.predictor] * group.Z[:, 0]
    residuals = data["y"] / trials - mu
    if not is_plain:
        place = 1 + likelihood.predictors.index(term.predictor)
        (scores,) = fit.tape.evaluate(
            slice(place, place + 1), linear=whole, scalar=rows.draws.scalars, data=data
        )
        information = likelihood.information(whole, values, data)[0][term.predictor, term.predictor]
        repeats, z = 1.0 if rows.repeats is None else rows.repeats, group.Z[:, 0]
        steps = np.bincount(codes, repeats * scores * z) / np.bincount(codes, repeats * information * z**2)
        steps = np.clip(np.nan_to_num(steps), *np.array([-_FARTHEST, _FARTHEST]) * term.root[:, 0, 0].max())
        own = likelihood.location(whole | {term.predictor: whole[term.predictor] + z * steps[codes]}, data)
    elif family.location_is_median:
        own = mu + pd.Series(residuals).groupby(codes).transform("median").to_numpy()
    else:
        trust = family.information(values)[LOCATION] * (
            1 - family.discount(family.row_notes(values, data["y"]))
        )
        scores, precisions = (
            np.bincount(codes, np.nan_to_num(trust * slopes * each)) for each in (residuals, slopes)
        )
        own = mu + slopes * (scores / precisions)[codes]
    # A parent's effect is shown without those of the groups nested in it.
    finer = [g for g, _ in terms if len(g.levels) > len(group.levels)]
    nested = {g.factor for g in finer if parent_levels(g.codes, codes) is not None}
    pooled, population = (likelihood.location(linear(gone), data) for gone in (nested, nested | {factor}))
    weights = design.data.get("weights", 1.0)
    totals = [
        np.bincount(codes, weights * family.centre(values | {LOCATION: each}))
        for each in (own, pooled, population)
    ]
    return np.array(totals) / np.bincount(codes, weights * design.sizes)
