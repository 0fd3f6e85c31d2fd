"""One fit's predictive distribution for a block of rows."""

from functools import cached_property

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.parameter import LOCATION
from hoggfit.formula.transform import Transform
from hoggfit.kernels.tape import Tape
from hoggfit.posterior.log_scores import log_scores
from hoggfit.posterior.means import expected_response
from hoggfit.posterior.new_groups import NewGroups
from hoggfit.posterior.rows import RowDraws
from hoggfit.posterior.strata import strata


class Distribution:
    """Either all of the rows are in new groups, or none is."""

    def __init__(self, rows: RowDraws, tape: Tape, chosen: Ints) -> None:
        self._rows, self._tape, self._chosen = rows, tape, chosen
        self.likelihood, self.family = rows.likelihood, rows.likelihood.family
        self.left_side = rows.design.encoding.transform
        self.takes_log = self.likelihood.transform != self.left_side
        self._new = NewGroups(rows, chosen) if rows.is_new[chosen].any() else None
        self._linear = self._new.linear if self._new else rows.linear(chosen)
        self.values = rows.values(chosen, self._linear)

    @cached_property
    def group_means(self) -> Floats:
        """The expected response under each draw, with one value of any new group's effect."""
        return self._expected(self.values)

    def overall_means(self) -> Floats:
        """The expected response under each draw, over all values of any new group's effect."""
        if self._new is None:
            return self.group_means
        total = np.zeros(self._linear.shape[1:])
        for weight, linear in self._new.quadrature():
            total += weight * self._expected(self._rows.values(self._chosen, linear))
        return total

    def _expected(self, values: dict[str, Floats]) -> Floats:
        means = expected_response(self.likelihood, values)
        assert means is not None
        return means

    def log_scores(self) -> Floats:
        return log_scores(self._rows, self._tape, self._chosen, self._new or self._linear)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.values[LOCATION], axis=1)

    def stratified(self, rows: Ints, count: int) -> tuple[dict[str, Floats], Floats]:
        """Return about `count` draws for each row, evenly placed by "mu", with their weights."""
        shape = self.values[LOCATION].shape
        ranks, weights = strata(shape[1], count)
        places = rows[:, None], self._order[rows[:, None], ranks]
        return {name: np.broadcast_to(each, shape)[places] for name, each in self.values.items()}, weights

    def cdf(self, rows: Ints, left: Floats, count: int) -> Floats:
        """Return the CDF of the formula's left side from about `count` draws, and its error against all.

        Along the strata the draws' own CDFs would be smooth, if "mu" alone varied and the strata were fine
        enough. So their second differences give a standard error.
        """
        values, weights = self.stratified(rows, count)
        modelled = (
            self.likelihood.with_atoms(Transform().then_log().forward_or_beyond(left), left)
            if self.takes_log
            else left
        )
        is_count = self.family.is_discrete and not self.family.levels
        return self._averaged(
            self.family.cdf(values, (np.floor(modelled) if is_count else modelled)[:, None]), weights
        )

    def recorded_cdf(self, rows: Ints, count: int) -> Floats:
        """As `cdf`, in the middle of each row's own cell or censored range, and within any truncation."""
        values, weights = self.stratified(rows, count)
        return self._averaged(self._rows.cdf_range(self._chosen[rows], values).mean(axis=0), weights)

    def _averaged(self, each: Floats, weights: Floats) -> Floats:
        is_all = len(weights) == self.values[LOCATION].shape[1]
        errors = np.sqrt(((weights[1:-1] * np.diff(each, 2)) ** 2).sum(axis=1) / 6) * (not is_all)
        return np.array([(each * weights).sum(axis=1), errors])
