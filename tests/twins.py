"""Each likelihood as SciPy has it, or as a slow sum of SciPy's parts."""

import numpy as np
from scipy import special, stats

from hoggfit.distributions.families.ordinal import Ordinal
from hoggfit.distributions.family import families

THRESHOLDS = {"threshold[1|2]": -1.0, "threshold[2|3]": 0.0, "threshold[3|4]": 0.7, "threshold[4|5]": 2.0}
SCALARS = {"sigma": 0.7, "nu": 4.5, "alpha": 1.7, "shape": 2.5, "phi": 9.0, "power": 1.4} | THRESHOLDS
SCALARS |= {"outlier_share": 0.2, "outlier_mean": 1.0, "outlier_sd": 3.0}
SCALARS |= {"zi": 0.3, "hu": 0.25, "zoi": 0.2, "coi": 0.6}


class TwoNormals:
    def __init__(self, p):
        self.weights = np.array([1 - p["outlier_share"], p["outlier_share"]])
        self.parts = stats.norm([p["mu"], p["outlier_mean"]], [p["sigma"], p["outlier_sd"]])

    def __getattr__(self, name):
        def mixed(y=0):
            each = (
                self.parts.mean() if name == "mean" else getattr(self.parts, name)(np.asarray(y)[..., None])
            )
            return special.logsumexp(each, -1, self.weights) if "log" in name else each @ self.weights

        return mixed


class CompoundPoisson:
    """Every term that matters is summed."""

    def __init__(self, p):
        mu, phi, power = p["mu"], p["phi"], p["power"]
        self.rate, self.shape = mu ** (2 - power) / (phi * (2 - power)), (2 - power) / (power - 1)
        self.scale, self._mean = phi * (power - 1) * mu ** (power - 1), mu

    def _terms(self, y):
        most = max(
            self.rate,
            (y / self.scale / self.shape) ** (self.shape / (1 + self.shape))
            * self.rate ** (1 / (1 + self.shape)),
        )
        j = np.arange(1, int(most + 15 * most**0.5 + 50))
        return stats.poisson.logpmf(j, self.rate), stats.gamma(j * self.shape, scale=self.scale)

    def logpdf(self, values):
        def one(y):
            counts, amounts = self._terms(y)
            return special.logsumexp(counts + amounts.logpdf(y)) if y else -self.rate

        return np.array([one(y) for y in values])

    def cdf(self, values):
        def one(y):
            counts, amounts = self._terms(y)
            return np.exp(-self.rate) + np.exp(counts) @ amounts.cdf(y)

        return np.array([one(y) for y in values])

    def mean(self):
        return self._mean


class Ranks:
    def __init__(self, p):
        self.edges = np.r_[-np.inf, [p[name] for name in THRESHOLDS], np.inf] - p["mu"]

    def logpmf(self, y):
        low, high = self.edges[np.int64(y) - 1], self.edges[np.int64(y)]
        law = stats.logistic
        return np.log(np.where(high < 0, law.cdf(high) - law.cdf(low), law.sf(low) - law.sf(high)))

    def __getattr__(self, name):
        return lambda y: getattr(stats.logistic, name)(self.edges[np.int64(y).clip(0, 5)])

    def mean(self):
        return np.exp(self.logpmf(np.arange(1, 6))) @ np.arange(1, 6)


SCIPY = {
    "normal": lambda p: stats.norm(p["mu"], p["sigma"]),
    "student_t": lambda p: stats.t(p["nu"], p["mu"], p["sigma"]),
    "laplace": lambda p: stats.laplace(p["mu"], p["sigma"]),
    "mixture": TwoNormals,
    "poisson": lambda p: stats.poisson(p["mu"]),
    "negative_binomial": lambda p: stats.nbinom(p["alpha"], p["alpha"] / (p["alpha"] + p["mu"])),
    "bernoulli": lambda p: stats.bernoulli(p["mu"]),
    "binomial": lambda p: stats.binom(p["trials"], p["mu"]),
    "beta_binomial": lambda p: stats.betabinom(p["trials"], p["mu"] * p["phi"], (1 - p["mu"]) * p["phi"]),
    "gamma": lambda p: stats.gamma(p["shape"], scale=p["mu"] / p["shape"]),
    "beta": lambda p: stats.beta(p["mu"] * p["phi"], (1 - p["mu"]) * p["phi"]),
    "weibull": lambda p: stats.weibull_min(p["shape"], scale=p["mu"] / special.gamma(1 + 1 / p["shape"])),
    "pareto": lambda p: stats.lomax(p["shape"], scale=p["mu"] * (p["shape"] - 1)),
    "tweedie": CompoundPoisson,
    "ordinal": Ranks,
}


def family_of(name):
    return Ordinal({str(k): float(k) for k in range(1, 6)}) if name == "ordinal" else families()[name]


def values_of(family, eta=0.4):
    trials = {"trials": 7.0} if "trials" in family.roles else {}
    mu = np.float64(eta) if family.thresholds else family.link.inverse(np.float64(eta))
    return {"mu": mu, **trials} | {p.name: SCALARS[p.name] for p in family.parameters}


def log_density(name, p, y):
    """SciPy's Laplace underflows in the far tail, and its negative binomial rounds a small mean away."""
    if name == "laplace":
        return stats.expon.logpdf(np.abs(y - p["mu"]), scale=p["sigma"]) - np.log(2)
    if name == "negative_binomial":
        alpha, mu = p["alpha"], p["mu"]
        tilt = alpha * np.log(2 * alpha / (alpha + mu)) + y * np.log(2 * mu / (alpha + mu))
        return stats.nbinom.logpmf(y, alpha, 0.5) + tilt
    return SCIPY[name](p).logpmf(y) if families()[name].is_discrete else SCIPY[name](p).logpdf(y)
