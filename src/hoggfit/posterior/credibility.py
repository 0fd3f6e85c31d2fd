"""groups.csv: what each group shows, what the model makes of it, and how far it is believed."""

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, Ints
from hoggfit.cores import spread
from hoggfit.formula import Design
from hoggfit.model.names import effect_name
from hoggfit.posterior.fit import Fit
from hoggfit.posterior.means import typical_response
from hoggfit.posterior.record import describe_draws
from hoggfit.posterior.rows import RowDraws

_ROW_DRAWS = 1e7  # larger tables use fewer draws for these averages, down to the floor below
_FEWEST_DRAWS, _POPULATION_DRAWS = 400, 16


def group_table(fit: Fit, design: Design) -> pd.DataFrame | None:
    if not fit.draws.effects:
        return None
    rows = fit.row_draws(design, max(_FEWEST_DRAWS, int(_ROW_DRAWS / design.n_rows)))
    few = fit.row_draws(design, max(_POPULATION_DRAWS, int(_ROW_DRAWS / 20 / design.n_rows)))
    factors = dict.fromkeys(term.factor for term in fit.draws.effects)
    return pd.concat([_factor_table(fit, rows, few, factor) for factor in factors], ignore_index=True)


def _factor_table(fit: Fit, rows: RowDraws, few: RowDraws, factor: str) -> pd.DataFrame:
    design, likelihood = rows.design, rows.likelihood
    assert design.y is not None
    terms = [index for index, term in enumerate(fit.draws.effects) if term.factor == factor]
    group, term = rows.groups[terms[0]], rows.draws.effects[terms[0]]
    count, codes = len(group.levels), group.codes
    # A group's value is the sum of weight × response over the sum of weight × size.
    size = design.data.get("exposure", design.data.get("trials", np.ones(design.n_rows)))
    weights = design.data.get("weights", np.ones(design.n_rows))
    if "se" in design.data and "weights" not in design.data and design.data["se"].all():
        weights = design.data["se"] ** -2
    volume = np.bincount(codes, weights * size, count)
    observed = np.bincount(codes, weights * design.y, count) / volume

    def totals(source: RowDraws, without: str | None) -> Floats:
        """Return each group's expected response and its information about its first effect, by draw."""

        def add_up(chosen: Ints) -> tuple[Ints, list[Floats]]:
            with np.errstate(all="ignore"):
                linear, _, data = inputs = source.inputs(chosen, source.linear(chosen, without))
                values = likelihood.values(*inputs)
                expected = typical_response(likelihood, values, fit.has_mean)
                information = likelihood.information(linear, values, data)[0].get((term.predictor,) * 2)
            levels, places = np.unique(codes[chosen], return_inverse=True)
            members = places == np.arange(len(levels))[:, None]
            information = np.nan_to_num(np.broadcast_to(information, expected.shape))
            return levels, [
                (members * weights[chosen]) @ expected,
                (members * group.Z[chosen, 0] ** 2) @ information,
            ]

        sums, pieces = (
            np.zeros((2, count, source.draws.count)),
            source.blocks(np.argsort(codes, kind="stable")),
        )
        for first in range(0, len(pieces), 64):
            for levels, part in spread(add_up, pieces[first : first + 64]):
                sums[:, levels] += part
        return sums

    expected, information = totals(rows, None)
    figures = describe_draws(expected / volume[:, None], fit.prob)
    variance = term.sds[group.by_codes[:count] if len(term.root) > 1 else 0, 0] ** 2
    table = {
        "factor": factor,
        "group": group.levels,
        "rows": np.bincount(codes, minlength=count),
        "exposure" if "exposure" in design.data else "weight": volume,
        "observed": observed,
        **figures,
        "hdi_width": figures["hdi_high"] - figures["hdi_low"],
        "Z": (1 - 1 / (1 + variance * information)).mean(axis=1) if term.pooled else 1.0,
        "population": totals(few, factor)[0].mean(axis=1) / volume,
    }
    for effects in (fit.draws.effects[index] for index in terms):
        for column, values in zip(effects.names, effects.values.transpose(1, 0, 2), strict=True):
            name = effect_name(effects.prefix, column, "").rstrip("|")
            table[f"effect_mean[{name}]"] = values.mean(axis=1)
            table[f"effect_sd[{name}]"] = [level.std(ddof=1) for level in values]
    predictor = rows.predictors.get("mu")
    if (
        predictor
        and predictor.names == ("Intercept",)
        and [g.names for g in predictor.groups] == [("1",)]
        and term.predictor == "mu"
    ):
        table["bs_Z"], table["bs_premium"] = buhlmann_straub(
            design.y / size, weights * size, codes, likelihood.family.is_count
        )
    return pd.DataFrame(table)


def buhlmann_straub(ratios: Floats, weights: Floats, codes: Ints, poisson: bool) -> tuple[Floats, Floats]:
    """Return the classical credibility and premium, from the unbiased moment estimators."""
    volume = np.bincount(codes, weights)
    means, total, count = np.bincount(codes, weights * ratios) / volume, volume.sum(), len(volume)
    overall = volume @ means / total
    if not poisson and len(ratios) == count:  # one row a group says nothing of the variance within
        return np.full(count, np.nan), np.full(count, np.nan)
    within = overall if poisson else weights @ (ratios - means[codes]) ** 2 / (len(ratios) - count)
    between = (volume @ (means - overall) ** 2 - (count - 1) * within) / (total - volume @ volume / total)
    if between <= 0:
        return np.zeros(count), np.full(count, overall)
    credibility = volume / (volume + within / between)
    return credibility, credibility * means + (1 - credibility) * (credibility @ means / credibility.sum())
