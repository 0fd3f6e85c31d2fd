"""Successes out of trials that go together: within a row they have a correlation of 1 / (1 + phi)."""

from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.families.binomial import Binomial
from hoggfit.distributions.family import Family, Misfit, Values
from hoggfit.distributions.parameter import precision
from hoggfit.distributions.tails import special_functions

_MOST_TERMS = 300
_NODES, _WEIGHTS = special.roots_hermitenorm(24)


def _shapes(p: Values) -> tuple[Any, Any]:
    return p["mu"] * p["phi"], (1 - p["mu"]) * p["phi"]


def _inflation(p: Values) -> Any:
    """Of the binomial's variance."""
    return (p["trials"] + p["phi"]) / (1 + p["phi"])


class BetaBinomial(Binomial):
    name = "beta_binomial"
    title = "beta-binomial"
    reading = "Each row's share is drawn from a Beta with the mean mu and the precision phi."
    dispersion = precision("phi", 2.5, 2.5, grows_with_weight=False)
    parameters = (dispersion,)
    reserves = ()

    # The binomial's exact ones do not hold.
    log_tail, simulate_average = Family.log_tail, Family.simulate_average

    def mends(self, misfit: Misfit) -> str | None:
        return "the counts vary more than their trials allow" if misfit.is_overdispersed else None

    def distribution(self, pm: Any, p: Values) -> Any:
        return pm.BetaBinomial.dist(*_shapes(p), n=p["trials"])

    @np.errstate(all="ignore")
    def cdf(self, p: Values, y: Any) -> Floats:
        a, b, trials, y = np.broadcast_arrays(*_shapes(p), p["trials"], np.floor(y))
        found, failures = np.array(y >= trials, dtype=float), trials - y - 1
        is_inner, is_long = (y >= 0) & (failures >= 0), np.minimum(y, failures) > _MOST_TERMS
        own = is_inner & ~is_long & (y <= failures)
        found[own] = _sum_of_masses(a[own], b[own], trials[own], y[own])
        own = is_inner & ~is_long & (y > failures)
        found[own] = 1 - _sum_of_masses(b[own], a[own], trials[own], failures[own])
        # There are at most y successes if the share lies below the next of the trials' sorted uniforms.
        found[is_long] = _chance_below(a[is_long], b[is_long], y[is_long] + 1, failures[is_long] + 1)
        return np.clip(found, 0, 1)

    def log_zero(self, p: Values, xp: Any) -> Any:
        return _log_none(*_shapes(p), p["trials"], special_functions(xp).gammaln)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        return super().simulate({"mu": rng.beta(*_shapes(p)), "trials": p["trials"]}, rng)

    def spread(self, p: Values) -> Floats:
        return super().spread(p) * np.sqrt(_inflation(p))

    def information(self, p: Values) -> dict[str, Any]:
        between = (p["trials"] - 1) / (p["trials"] + p["phi"])  # the share of the variance that phi sets
        about_phi = p.get("weights", 1.0) * 0.5 * (between / (1 + p["phi"])) ** 2
        return {"mu": super().information(p)["mu"] / _inflation(p), "phi": about_phi}

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        variances = super().spread(p) ** 2
        correlation = np.sum((y - self.mean(p)) ** 2 - variances) / np.sum(variances * (p["trials"] - 1))
        return {"phi": float(1 / np.clip(correlation, 1e-3, 0.5) - 1)}


def _log_none(a: Any, b: Any, trials: Any, gammaln: Any) -> Any:
    return gammaln(b + trials) - gammaln(b) - (gammaln(a + b + trials) - gammaln(a + b))


def _sum_of_masses(a: Floats, b: Floats, trials: Floats, last: Floats) -> Floats:
    order = np.argsort(-last, kind="stable")
    a, b, trials, last = (each[order] for each in (a, b, trials, last))
    logs = _log_none(a, b, trials, special.gammaln)
    totals, found = np.exp(logs), np.empty(len(order))
    for count in range(int(last.max(initial=0))):
        going = slice(np.searchsorted(-last, -count))
        left = trials[going] - count
        logs[going] += np.log(left * (a[going] + count) / ((count + 1) * (b[going] + left - 1)))
        totals[going] += np.exp(logs[going])
    found[order] = totals
    return found


def _chance_below(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """Return P(Beta(a, b) < Beta(c, d)), by quadrature over the log-odds of the narrower one."""
    is_swapped = 1 / a + 1 / b < 1 / c + 1 / d
    a, b, c, d = np.where(is_swapped, [c, d, a, b], [a, b, c, d])
    mode, width, total, mass = c / (c + d), np.sqrt(1 / c + 1 / d), np.zeros(len(a)), np.zeros(len(a))
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        x = special.expit(special.logit(mode) + width * node)
        weight = weight * np.exp(node**2 / 2 + c * np.log(x / mode) + d * np.log((1 - x) / (1 - mode)))
        total, mass = total + weight * special.betainc(a, b, x), mass + weight
    return np.where(is_swapped, 1 - total / mass, total / mass)


FAMILY = BetaBinomial()
