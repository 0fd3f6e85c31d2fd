"""Rows of groups that a fit has not seen. Their effects are integrated out, so no label can matter.

For one row and one draw, all that its new groups add to a linear predictor is a single Normal value.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.parameter import LOCATION
from hoggfit.posterior.rows import RowDraws, even_shares

_NODES = {1: 16, 2: 9, 3: 5, 4: 4}  # of Gauss-Hermite quadrature, by the number of predictors
_CURVE_STEPS = 6
_PROPOSAL_WIDTH = 0.7  # a logistic of this scale is a little wider than the standard Normal


class NewGroups:
    """A block of rows. Linear predictors are (predictors, rows, draws)."""

    def __init__(self, rows: RowDraws, chosen: Ints) -> None:
        self._rows, self._chosen = rows, chosen
        self._known = rows.linear(chosen, draw_new=False)
        names, variances = list(rows.predictors), np.zeros_like(self._known)
        for group, effects in zip(rows.groups, rows.draws.effects, strict=True):
            new = np.flatnonzero(group.codes[chosen] >= len(group.levels))
            classes = group.by_codes[group.codes[chosen[new]]] if len(effects.root) > 1 else 0 * new
            loadings = (group.Z[chosen[new], :, None, None] * effects.root[classes]).sum(axis=1)
            variances[names.index(effects.predictor), new] += (loadings**2).sum(axis=1)
        self._scales = np.sqrt(variances)
        self._varying = sorted({names.index(effects.predictor) for effects in rows.draws.effects})
        self._standard = special.ndtri([even_shares(rows.draws.count, "new", name) for name in names])

    @property
    def linear(self) -> Floats:
        """With one value of the effects for each draw."""
        return self._known + self._scales * self._standard[:, None, :]

    def quadrature(self) -> Iterator[tuple[float, Floats]]:
        """Yield weights and linear predictors whose weighted sum integrates a smooth function."""
        if len(self._varying) not in _NODES:
            yield 1.0, self.linear
            return
        nodes, weights = special.roots_hermitenorm(_NODES[len(self._varying)])
        for places in map(list, product(range(len(nodes)), repeat=len(self._varying))):
            standard = np.zeros((len(self._known), 1, 1))
            standard[self._varying, 0, 0] = nodes[places]
            yield float(np.prod(weights[places] / weights.sum())), self._known + self._scales * standard

    def towards_response(self) -> tuple[Floats, Floats]:
        """Return two values of the linear predictors for each draw, side by side, and their log weights.

        Where groups differ far more than their rows, few values from the population come near the
        response. So as many again are put there, and the weights make up for it (Veach & Guibas 1995).
        """
        index = self._varying[0]
        centre, width = self._likeliest(index)
        width, noise = _PROPOSAL_WIDTH * width, special.logit(even_shares(centre.shape[1], "towards"))
        standard = np.hstack([np.broadcast_to(self._standard[index], centre.shape), centre + width * noise])
        linear = np.tile(self.linear, 2)
        linear[index] = np.tile(self._known[index], 2) + np.tile(self._scales[index], 2) * standard
        distance = np.abs(standard - np.tile(centre, 2)) / np.tile(width, 2)
        log_logistic = -distance - 2 * np.log1p(np.exp(-distance)) - np.log(np.tile(width, 2))
        log_normal = -0.5 * (standard**2 + np.log(2 * np.pi))
        return linear, np.log(2) - np.logaddexp(0, log_logistic - log_normal)

    def _likeliest(self, index: int) -> tuple[Floats, Floats]:
        """Return the rough posterior mean and sd of one standardised effect, given the row's response."""
        rows, likelihood, linear = self._rows, self._rows.likelihood, self.linear
        family, link, values = likelihood.family, likelihood.location_link, rows.values(self._chosen, linear)
        y = rows.data["y"][self._chosen, None]
        values[LOCATION] = target = family.own_location(values, y)
        about = family.information(values)[LOCATION] * family.share_informed(values, y)
        information = about * likelihood.limits.share_seen(family, values) * link.slope(target) ** 2

        def linked(standard: Floats) -> Floats:
            linear[index] = self._known[index] + self._scales[index] * standard
            return link.forward(rows.values(self._chosen, linear)[LOCATION]).copy()

        centre = np.zeros(linear.shape[1:])
        for _ in range(1 if likelihood.curve is None else _CURVE_STEPS):
            here = linked(centre)
            slope = (linked(centre + 0.01) - here) / 0.01
            precision = np.nan_to_num(1 + information * slope**2, nan=1.0, posinf=1.0)
            centre = information * slope * (link.forward(target) - here + slope * centre) / precision
            centre = np.nan_to_num(centre, posinf=0.0, neginf=0.0)
        return centre, precision**-0.5
