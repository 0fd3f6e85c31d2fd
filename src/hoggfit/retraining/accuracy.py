"""Principle 3: the challenger is not clearly worse on the shared rows, nor on the new ones.

Its own fit has seen the new rows, and the groups and trends in them, where the champion has not. So a model
that differs from the champion's is fitted again without them. One that does not would then be the champion.
"""

import logging
from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.checks.comparison import clearly_better
from hoggfit.errors import InputError
from hoggfit.posterior import Fit
from hoggfit.posterior.estimated import Sampled
from hoggfit.retraining.finding import Finding, Principle
from hoggfit.retraining.night import Night
from hoggfit.workflow.ladder import climb
from hoggfit.workflow.problem import prepare

log = logging.getLogger("hoggfit")

_WORST_SCORE = -1e100
_LARGEST_GAIN = 3.0


@dataclass(frozen=True)
class Comparison:
    """The challenger's log score less the champion's, on each row of one kind."""

    kind: str
    gains: Floats

    @property
    def total(self) -> float:
        return float(self.gains.sum())

    @property
    def error(self) -> float:
        return float(np.sqrt(len(self.gains)) * self.gains.std())

    @property
    def is_clearly_worse(self) -> bool:
        """A few outliers that the champion misses swell the error, and must not excuse a loss on the rest."""
        capped = np.minimum(self.gains, _LARGEST_GAIN)
        return clearly_better(-self.gains) or (self.total < 0 and clearly_better(-capped))

    def __str__(self) -> str:
        return f"{self.total:+.4g} ± {self.error:.3g} on {len(self.gains):,} {self.kind} rows"


def compare(night: Night, own_scores: Floats) -> list[Comparison]:
    """`own_scores` are the challenger's by leave-one-out, for each row of the table."""
    champion = night.lineage.stored(night.past["elpd_loo"])
    champion[night.forecast.index] = night.forecast["pred_log_score"]
    challenger, routes = np.full(night.table.n_rows, np.nan), night.challenger.route(night.table)
    for label in night.changed_fits:
        rows = routes[label]
        shared, new = rows[~night.is_new[rows]], rows[night.is_new[rows]]
        challenger[shared] = own_scores[shared]
        if len(new) and len(shared) and (blind := _refit(night, night.challenger.fits[label], shared)):
            challenger[new] = night.predict(blind, new)["pred_log_score"]
            # New rows that have drifted pull its own fit off the old ones, which is no fault of the model.
            if blind.rows is not None and blind.rows["elpd_loo"].sum() > own_scores[shared].sum():
                challenger[shared] = blind.rows["elpd_loo"]
        if old := night.champion.fits.get(label):
            champion[rows] += _to_probabilities(old, night.challenger.fits[label], night.y[rows])
            challenger[rows] += _to_probabilities(night.challenger.fits[label], old, night.y[rows])
    gains = np.maximum(challenger, _WORST_SCORE) - np.maximum(champion, _WORST_SCORE)
    kinds = {"shared": gains[night.shared], "new": gains[night.new]}
    return [Comparison(kind, g[~np.isnan(g)]) for kind, g in kinds.items() if not np.isnan(g).all()]


def clearly_worse(comparisons: list[Comparison]) -> Finding | None:
    if worse := [str(each) for each in comparisons if each.is_clearly_worse]:
        return Finding(
            Principle.ACCURACY,
            f"It is clearly worse than the champion: its log score differs by {' and by '.join(worse)}. "
            "Look at what changed in the formula and the options.",
        )
    return None


def _to_probabilities(fit: Sampled, other: Sampled, y: Floats) -> Floats:
    """Return what makes a fit's scores compare with another's that takes more of the values as masses."""
    masses = (
        () if fit.family.is_discrete else tuple(set(other.likelihood.masses) - set(fit.likelihood.masses))
    )
    return np.isin(y, masses) * np.log(other.likelihood.mass_width)


def _refit(night: Night, whole: Sampled, rows: Ints) -> Fit | None:
    """Return None where the old rows alone cannot carry the model, as when a new term is 0 in all."""
    name = whole.name
    log.info("Fitting %s again without the new rows, to compare it with the champion", name)
    options = replace(night.challenger.options, models=name, family=None, holdout=None, loo_group=None)
    try:
        fit = climb(prepare(night.table.take(rows), options, whole.likelihood.masses)).fits[name]
    except InputError:
        return None
    return fit if isinstance(fit, Fit) and fit.converged else None
