"""The outlier model of Hogg, Bovy & Lang (2010, section 3), with the labels summed out.

A point comes from the line or, with probability `outlier_share`, from a broad Normal background.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.distributions.families.normal import FAMILY as NORMAL
from hoggfit.distributions.family import Family, Values
from hoggfit.distributions.links.identity import IDENTITY
from hoggfit.distributions.links.logit import LOGIT
from hoggfit.distributions.location_scale import SIGMA, sigma_information, start_sigma, total_scale
from hoggfit.distributions.parameter import Parameter
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.response import Response
from hoggfit.distributions.tails import log_add


def _background(p: Values) -> Values:
    known = {"se": p["se"]} if "se" in p else {}
    return {"mu": p["outlier_mean"], "sigma": p["outlier_sd"], **known}


class Mixture(Family):
    name = "mixture"
    title = "outlier mixture"
    reading = (
        "A row comes from Normal(mu, sigma) or, with probability outlier_share, from "
        "Normal(outlier_mean, outlier_sd)."
    )
    link = IDENTITY
    location_name = "line through the inliers"
    parameters = (
        SIGMA,
        Parameter("outlier_share", lambda _: Prior("Uniform", (0, 0.5)), LOGIT),
        Parameter("outlier_mean", lambda s: Prior("Normal", (s.centre, s.spread)), IDENTITY, kind="place"),
        # Kept broad, or the background would take a heap of values, or the bulk of them, for its own.
        Parameter(
            "outlier_sd",
            lambda s: Prior("LogNormal", (math.log(1.5 * s.spread), 0.7), 0.5 * s.spread),
            kind="scale",
        ),
    )
    dispersion = SIGMA
    roles = ("weights", "se")
    is_robust = True
    outlier_discount = 0.5
    outlier_label = "likely outlier, with its probability"
    discount_is_probability = True

    def suits(self, response: Response) -> bool:
        """On a short scale, above many zeros or beyond a limit, it would call ordinary rows outliers."""
        return not (response.is_rating or response.has_many_zeros or response.is_limited)

    def distribution(self, pm: Any, p: Values) -> Any:
        share = p["outlier_share"]
        parts = [NORMAL.distribution(pm, p), NORMAL.distribution(pm, _background(p))]
        return pm.Mixture.dist(pm.math.stack([1 - share, share], axis=-1), parts)

    def cdf(self, p: Values, y: Any) -> Floats:
        share = p["outlier_share"]
        return (1 - share) * NORMAL.cdf(p, y) + share * NORMAL.cdf(_background(p), y)

    def log_tail(self, p: Values, y: Any, is_upper: bool, xp: Any) -> Any:
        share = p["outlier_share"]
        line, background = (NORMAL.log_tail(each, y, is_upper, xp) for each in (p, _background(p)))
        return log_add(xp.log1p(-share) + line, xp.log(share) + background, xp)

    def simulate(self, p: Values, rng: np.random.Generator) -> Floats:
        stray = p["outlier_mean"] + total_scale(_background(p)) * rng.standard_normal(p["mu"].shape)
        return np.where(rng.random(stray.shape) < p["outlier_share"], stray, NORMAL.simulate(p, rng))

    def spread(self, p: Values) -> Floats:
        return total_scale(p)

    def information(self, p: Values) -> dict[str, Any]:
        share, broad = p["outlier_share"], total_scale(_background(p))
        return {
            "mu": (1 - share) / total_scale(p) ** 2,
            "sigma": sigma_information(p, 2 * (1 - share)),
            "outlier_share": 0.5 / (share * (1 - share)),
            "outlier_mean": share / broad**2,
            "outlier_sd": 2 * share / broad**2,
        }

    def start(self, p: Values, y: Floats) -> dict[str, float]:
        return {
            "sigma": start_sigma(p, y, robust=True),
            "outlier_share": 0.1,
            "outlier_mean": float(np.mean(y)),
            "outlier_sd": float(np.std(y)),
        }

    def mean(self, p: Values) -> Floats:
        return p["mu"] + p["outlier_share"] * (p["outlier_mean"] - p["mu"])

    def mean_of_exp(self, p: Values, rate: float) -> Floats:
        share = p["outlier_share"]
        return (1 - share) * NORMAL.mean_of_exp(p, rate) + share * NORMAL.mean_of_exp(_background(p), rate)

    def row_notes(self, p: Values, y: Any) -> dict[str, Floats]:
        line, broad = total_scale(p), total_scale(_background(p))
        gap = ((y - p["mu"]) / line) ** 2 - ((y - p["outlier_mean"]) / broad) ** 2
        log_odds = special.logit(p["outlier_share"]) + np.log(line / broad) + gap / 2
        return {"outlier_probability": special.expit(log_odds)}

    def discount(self, notes: Values) -> Floats:
        return notes["outlier_probability"]


FAMILY = Mixture()
