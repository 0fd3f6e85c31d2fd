"""Search for rival modes. A likelihood that discounts far points can follow either of two clusters."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.parameter import LOCATION
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.bounds import bound_of, unbounded
from hoggfit.inference.centre import Centre, NoFiniteStart, find_centre, first_point, refine
from hoggfit.inference.split_groups import find_splits, leap_across
from hoggfit.inference.trimming import KEPT_SHARE, trimmed_starts
from hoggfit.model.defaults import own_estimates
from hoggfit.model.start import fit_coefficients

_NEGLIGIBLE = np.log(1e-3)
_MOST_SPLITS = 64
_APART = 2.0  # posterior sds, beyond which two centres are two modes


@dataclass(frozen=True)
class Modes:
    """Leaps go from the dominant mode to another, in the dominant one's coordinates."""

    dominant: Centre
    rival_share: float = 0.0  # the estimated share of the posterior in a second mode of the population
    rival: Floats | None = None  # its population values
    rival_leap: Floats | None = None
    group_leaps: tuple[Floats, ...] = ()
    groups_left: int = 0  # those with a second mode, beyond the number that get a leap

    @property
    def leaps(self) -> list[Floats]:
        return [*([] if self.rival_leap is None else [self.rival_leap]), *self.group_leaps]

    def share_near_rival(self, population: Floats) -> float:
        """Return the share of draws, (population, draws), that lie over halfway to it."""
        assert self.rival is not None
        here = self.dominant.density.whitening.point.population
        direction = (self.rival - here) / np.maximum(population.var(axis=1), 1e-300)
        return float(np.mean(direction @ (population - (here + self.rival)[:, None] / 2) > 0))


def find_modes(arrangement: Arrangement) -> Modes:
    model = arrangement.model
    found = [find_centre(arrangement, first_point(arrangement, model.start))]
    if not model.likelihood.family.is_robust or model.likelihood.curve is not None:
        return Modes(refine(found[0]))

    def search(starts: list[Floats]) -> None:
        for start in starts:
            with suppress(NoFiniteStart):
                centre = find_centre(arrangement, first_point(arrangement, start))
                if all(_are_apart(other, centre) for other in found):
                    found.append(centre)

    def by_mass(centre: Centre) -> float:
        return -np.nan_to_num(centre.log_mass, nan=-np.inf)

    if model.linears[0].names:
        search(trimmed_starts(model, found[0].density.whitening.point.population))
        search(_through_outliers(min(found, key=by_mass)))
    best, *rest = sorted(found, key=by_mass)
    best = refine(best)
    splits = find_splits(arrangement, best.density.whitening.point)
    leaps = tuple(leap_across(split, best) for split in splits[:_MOST_SPLITS])
    modes = Modes(best, group_leaps=leaps, groups_left=len(splits) - len(leaps))
    if not rest or not (odds := rest[0].log_mass - best.log_mass) > _NEGLIGIBLE:
        return modes
    leap = np.zeros(arrangement.dimension)
    leap[arrangement.small : arrangement.core] = _offset(best, rest[0])
    return replace(
        modes,
        rival_share=float(1 / (1 + np.exp(-odds))),
        rival=rest[0].density.whitening.point.population,
        rival_leap=leap,
    )


@np.errstate(all="ignore")
def _through_outliers(centre: Centre) -> list[Floats]:
    """Return a start from the rows that this mode discounts, if they are many enough to rival it."""
    a, point = centre.density.arrangement, centre.density.whitening.point
    model, family = a.model, a.model.likelihood.family
    linear = model.linear_values(
        point.population, [point.effects[a.term_slots[i]] for i in range(len(model.varying))]
    )
    values = model.likelihood.values(linear, model.scalar_values(point.population), model.data)
    rows = np.flatnonzero(
        family.discount(family.row_notes(values, model.data["y"])) > family.outlier_discount
    )
    if len(rows) <= max(len(model.linears[0].names), KEPT_SHARE / 2 * model.n_rows):
        return []
    target = own_estimates(model.likelihood, model.data)
    start = point.population.copy()
    start[model.slots[LOCATION]] = fit_coefficients(model.linears[0], target, rows)
    return [start]


def _offset(centre: Centre, other: Centre) -> Floats:
    """Return where the other's population lies in this one's whitened coordinates."""
    a, whitening = centre.density.arrangement, centre.density.whitening
    here, there = (
        np.array(
            [
                unbounded(bound_of(p), v)[0]
                for p, v in zip(a.model.free_ranges, point.population[a.model.free], strict=True)
            ]
        )
        for point in (whitening.point, other.density.whitening.point)
    )
    return np.linalg.solve(whitening.core_map[:, a.small : a.core], there - here)


def _are_apart(first: Centre, second: Centre) -> bool:
    return all(np.linalg.norm(_offset(*pair)) > _APART for pair in ((first, second), (second, first)))
