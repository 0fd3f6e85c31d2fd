"""The expected response on its own scale, when the model is of a transform of it."""

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.families.base import Values
from hoggfit.families.location_scale import LocationScale, total_scale
from hoggfit.formula import Transform
from hoggfit.model.likelihood import Likelihood

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


def expected_response(likelihood: Likelihood, p: Values) -> Floats | None:
    """Return None where the tails are too heavy for it to exist."""
    family, transform = likelihood.family, likelihood.transform
    if transform.is_affine:
        return transform.inverse(family.mean(p))
    steps = [
        part for s in transform.steps for part in ((("add", 1.0), ("log", 0.0)) if s[0] == "log1p" else (s,))
    ]
    bends = [index for index, (name, _) in enumerate(steps) if name not in ("add", "multiply")]
    if len(bends) == 1 and steps[bends[0]][0] == "log":
        before, after = Transform(tuple(steps[: bends[0]])), Transform(tuple(steps[bends[0] + 1 :]))
        shift, moved = after.inverse(np.array([0.0, 1.0]))
        mean = family.mean_of_exp(p, moved - shift)
        return None if mean is None else before.inverse(np.exp(shift) * mean)
    only_roots = all(steps[index][0] == "power" and steps[index][1] > 0 for index in bends)
    if not (only_roots and isinstance(family, LocationScale) and family.has_all_moments):
        return None
    noises, scale = family.noise_quantile(p, special.ndtr(_NODES)), total_scale(p)
    terms = (w * transform.inverse(p["mu"] + scale * e) for w, e in zip(_WEIGHTS, noises, strict=True))
    return np.divide(sum(terms), _WEIGHTS.sum())


def typical_response(likelihood: Likelihood, p: Values, has_mean: bool) -> Floats:
    """Return the expected response or, where there is none, the median."""
    mean = expected_response(likelihood, p) if has_mean else None
    return likelihood.transform.inverse(p["mu"]) if mean is None else mean
