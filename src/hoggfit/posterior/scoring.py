"""The prediction columns, for one fit or a weighted mix of several.

Every row uses the same draws and the same noise, so its numbers do not depend on its batch.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.cores import single_threaded_blas, spread
from hoggfit.families.base import Link, apply_link, invert_link, link_slope
from hoggfit.families.location_scale import total_scale
from hoggfit.formula import Design
from hoggfit.formula.design import STATUSES, Status, merge_status
from hoggfit.posterior.means import expected_response
from hoggfit.posterior.quantiles import invert_cdf, strata
from hoggfit.posterior.rows import RowDraws

if TYPE_CHECKING:
    from hoggfit.posterior.fit import Fit

COLUMNS = ("pred_mean", "pred_mean_low", "pred_mean_high", "pred_median", "pred_low", "pred_high")
SCORES = ("pred_log_score", "pred_pit")


def status_of(fits: Sequence["Fit"], rows: Sequence[RowDraws]) -> tuple[Status, Bools]:
    """Return each row's flags, and whether it can be scored."""
    parts = []
    for fit, each in zip(fits, rows, strict=True):
        design = each.design
        status = design.status_for(
            [name for name in each.predictors if name in design.predictors], fit.spec.has_groups
        )
        if "unpooled" in fit.spec.traits:  # there is no population to draw a new group from
            status["unknown_level"] |= status.pop("new_group")
        for role in each.likelihood.roles:
            values = each.data[role]
            status["missing_input"] |= ~((values > 0) if role == "weights" else (values >= 0)) | np.isinf(
                values
            )
        parts.append(status)
    status = merge_status(parts, rows[0].design.n_rows)
    return status, ~(status["missing_input"] | status["unknown_level"])


def score(fits: Sequence["Fit"], weights: Floats, design: Design, prob: float) -> dict[str, Any]:
    rows = [RowDraws(fit.spec, fit.draws, design) for fit in fits]
    status, usable = status_of(fits, rows)
    names = COLUMNS if design.y is None else COLUMNS + SCORES
    numbers = np.full((len(names), design.n_rows), np.nan)
    tails = np.array([0.5, (1 - prob) / 2, (1 + prob) / 2])

    def fill(chosen: Ints) -> None:
        with np.errstate(all="ignore"):
            parts = [_Block(fit, each, chosen) for fit, each in zip(fits, rows, strict=True)]
            numbers[:3, chosen] = _mean_columns(parts, weights, tails[1:])
            numbers[3:6, chosen] = _quantile_columns(parts, weights, tails)
            if design.y is not None:
                scores = [np.log(w) + part.log_score() for w, part in zip(weights, parts, strict=True)]
                numbers[6, chosen] = np.logaddexp.reduce(scores, axis=0) * parts[0].repeats
                numbers[7, chosen] = sum(w * part.pit() for w, part in zip(weights, parts, strict=True))

    order = rows[0].order()
    with single_threaded_blas():
        spread(fill, rows[0].blocks(order[usable[order]], times=2))
    # A curve can be undefined, or a mean can overflow, at inputs unlike any in training.
    status["extrapolated"] |= usable & ~np.isfinite(numbers[3])
    code = sum(status[name].astype(int) << bit for bit, name in enumerate(STATUSES))
    words = [
        ",".join(n for bit, n in enumerate(STATUSES) if flags >> bit & 1) or "ok"
        for flags in range(2 ** len(STATUSES))
    ]
    columns = dict(zip(names, numbers, strict=True))
    return (
        {name: columns.pop(name) for name in COLUMNS}
        | {"pred_status": np.array(words, dtype=object)[code]}
        | columns
    )


class _Block:
    """One fit's draws for a block of rows."""

    def __init__(self, fit: "Fit", rows: RowDraws, chosen: Ints) -> None:
        self.fit, self.likelihood, self.family = fit, rows.likelihood, rows.likelihood.family
        self.inputs = rows.inputs(chosen)
        self.values = rows.likelihood.values(*self.inputs)
        self.y, self.observed = (
            rows.data["y"][chosen],
            None if rows.design.y is None else rows.design.y[chosen],
        )
        self.repeats = 1.0 if rows.repeats is None else rows.repeats[chosen]
        self._chosen = np.full((len(chosen), len(strata(rows.draws.count, fit.strata)[0])), -1)

    @cached_property
    def simulated(self) -> Floats | None:
        """Predictive draws on the modelled scale, where the family's noise can be shared by all rows."""
        if self.fit.noise is None:
            return None
        draws = total_scale(self.values) * self.fit.noise
        return np.add(self.values["mu"], draws, out=draws if draws.ndim == 2 else None)

    @cached_property
    def ordered_mu(self) -> Floats:
        return np.sort(self.values["mu"], axis=1)

    def stratified(self, rows: Ints | slice) -> tuple[dict[str, Floats], Floats]:
        """A few draws for each row, evenly placed by "mu", with their weights: CDFs are dear."""
        mu = self.values["mu"]
        ranks, weights = strata(mu.shape[1], self.fit.strata)
        numbers = np.arange(len(mu))[rows]
        if self.fit.only_mu_varies:  # then any draw of the others goes with any of "mu"
            others = {
                name: v[ranks] if v.ndim == 1 else v[numbers]
                for name, v in self.values.items()
                if name != "mu"
            }
            return others | {"mu": self.ordered_mu[numbers[:, None], ranks]}, weights
        if len(new := np.unique(numbers[self._chosen[numbers, 0] < 0])):
            self._chosen[new] = np.argsort(mu[new], axis=1).take(ranks, axis=1)
        places = numbers[:, None], self._chosen[numbers]
        return {name: np.broadcast_to(v, mu.shape)[places] for name, v in self.values.items()}, weights

    def cdf(self, rows: Ints | slice, y: Floats) -> Floats:
        """On the modelled scale."""
        values, weights = self.stratified(rows)
        return (self.family.cdf(values, y[:, None]) * weights).sum(axis=1)

    def cdf_of_response(self, rows: Ints | slice, y: Floats) -> Floats:
        transform = self.likelihood.transform
        modelled = transform.forward(y)
        modelled[np.isnan(modelled) & ~np.isnan(y)] = -np.inf if transform.increasing else np.inf
        return self.cdf(rows, modelled) if transform.increasing else 1 - self.cdf(rows, modelled)

    def pit(self) -> Floats:
        assert self.observed is not None
        if self.simulated is not None:
            below = np.count_nonzero(self.simulated <= self.y[:, None], axis=1) / self.simulated.shape[1]
            pit = below if self.likelihood.transform.increasing else 1 - below
            # Draws are too sparse in the tails, so those rows get the CDF.
            if len(tail := np.flatnonzero(np.abs(pit - 0.5) > 0.49)):
                pit[tail] = self.cdf_of_response(tail, self.observed[tail])
            return pit
        if not self.family.is_discrete:
            return self.cdf_of_response(slice(None), self.observed.copy())
        middle = (self.cdf(slice(None), self.y) + self.cdf(slice(None), self.y - 1)) / 2
        return np.where(np.isnan(self.y), np.nan, middle)

    def log_score(self) -> Floats:
        assert self.observed is not None
        draws = self.fit.tape.log_likelihood(*self.inputs)
        top = draws.max(axis=1, keepdims=True)
        scores = (
            top[:, 0] + np.log(np.exp(draws - top).mean(axis=1)) + self.likelihood.log_jacobian(self.observed)
        )
        data = {name: values[:, 0] for name, values in self.inputs[2].items()}
        for impossible, *_ in self.family.violations(self.y, data):
            scores[impossible] = -np.inf
        scores[np.isnan(scores)] = -np.inf
        scores[(self.y == 0) & (data.get("exposure", 1) == 0)] = 0.0
        return np.where(np.isnan(self.observed), np.nan, scores)


def _ranks(draws: Floats, probabilities: Floats) -> Ints:
    return np.minimum((probabilities * draws.shape[1]).astype(int), draws.shape[1] - 1)


def _order_statistics(draws: Floats, probabilities: Floats) -> Floats:
    """Reorders in place. NumPy selects one rank at a time much faster than several, or than it sorts."""
    ranks, placed = _ranks(draws, probabilities), [-1, draws.shape[1]]
    for rank in dict.fromkeys(ranks.tolist()):
        start, stop = max(p for p in placed if p < rank) + 1, min(p for p in placed if p > rank)
        draws[:, start:stop].partition(rank - start, axis=1)
        placed.append(rank)
    return draws[:, ranks].T


def _mean_columns(parts: list[_Block], weights: Floats, tails: Floats) -> Any:
    means = [expected_response(part.likelihood, part.values) if part.fit.has_mean else None for part in parts]
    known = [mean for mean in means if mean is not None]
    if len(known) < len(means):
        return np.nan
    centre = sum(weight * mean.mean(axis=1) for weight, mean in zip(weights, known, strict=True))
    first = parts[0]
    if len(parts) == 1 and known[0] is first.values["mu"] and first.simulated is None:
        return [centre, *first.ordered_mu[:, _ranks(known[0], tails)].T]  # the CDF needs that order anyway
    return [centre, *_order_statistics(mix_draws(known, weights), tails)]


def mix_draws(draws: list[Floats], weights: Floats) -> Floats:
    """Return a copy in which each fit has a share of the draws in proportion to its weight."""
    count = min(each.shape[1] for each in draws)
    if len(draws) == 1:
        return draws[0].copy()
    shares = np.diff(np.round(count * np.cumsum([0, *weights])).astype(int))
    return np.hstack(
        [each[:, np.arange(n) * each.shape[1] // max(n, 1)] for each, n in zip(draws, shares, strict=True)]
    )


def _quantile_columns(parts: list[_Block], weights: Floats, tails: Floats) -> Floats:
    first, transform = parts[0], parts[0].likelihood.transform
    if len(parts) == 1 and first.simulated is not None:
        modelled = _order_statistics(first.simulated, tails)
    else:
        modelled = _solve_quantiles(parts, weights, tails)
    return transform.inverse(modelled if transform.increasing else modelled[[0, 2, 1]])


def _solve_quantiles(parts: list[_Block], weights: Floats, tails: Floats) -> Floats:
    """On the first fit's modelled scale."""
    first, family, transform = parts[0], parts[0].family, parts[0].likelihood.transform
    values, shares = first.stratified(slice(None))
    means, count = family.mean(values), len(first.y)
    centre = (means * shares).sum(axis=1)
    width = np.sqrt(((family.spread(values) ** 2 + (means - centre[:, None]) ** 2) * shares).sum(axis=1))
    # A bounded amount is sought through its link, which keeps the search inside the bounds.
    is_bounded = not family.is_discrete and all(part.family.lowest == 0 for part in parts)
    link: Link = family.link if is_bounded else "identity"
    width = width / link_slope(link, centre)

    def cdf(items: Ints, x: Floats) -> Floats:
        rows, y = items % count, invert_link(link, x)
        total = weights[0] * first.cdf(rows, y)
        for weight, part in zip(weights[1:], parts[1:], strict=True):
            if part.likelihood.transform == transform:
                total += weight * part.cdf(rows, y)
            else:
                below = part.cdf_of_response(rows, transform.inverse(y).copy())
                total += weight * (below if transform.increasing else 1 - below)
        return total

    guesses = apply_link(link, centre) + special.ndtri(tails)[:, None] * width
    steps = np.tile(np.maximum(0.3 * width, 1e-300), len(tails))
    found = invert_cdf(cdf, np.repeat(tails, count), guesses.ravel(), steps, family.is_discrete)
    return invert_link(link, found).reshape(len(tails), count)
