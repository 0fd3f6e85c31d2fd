"""Search for rival modes. A likelihood that discounts far points can follow either of two clusters."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.family import apply_link
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.bounds import bound_of, unbounded
from hoggfit.inference.centre import Centre, NoFiniteStart, find_centre, first_point, refine
from hoggfit.inference.split_groups import find_splits, leap_across
from hoggfit.model.defaults import rough_location
from hoggfit.model.parts import Model
from hoggfit.model.start import fit_coefficients, start_from

_ROWS, _SUBSETS, _STARTS = 1000, 60, 3
_KEPT_SHARE = 0.4  # under half, so that two equal clusters can each give a line
_NEGLIGIBLE = np.log(1e-3)
_MOST_SPLITS = 64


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
        search(_trimmed_starts(model, found[0].density.whitening.point.population))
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
    if len(rows) <= max(len(model.linears[0].names), _KEPT_SHARE / 2 * model.n_rows):
        return []
    target = apply_link(model.likelihood.link, rough_location(model.likelihood, model.data))
    start = point.population.copy()
    start[model.slots["mu"]] = fit_coefficients(model.linears[0], target, rows)
    return [start]


def _offset(centre: Centre, other: Centre) -> Floats:
    """Return where the other's population lies in this one's whitened coordinates."""
    a, whitening = centre.density.arrangement, centre.density.whitening
    here, there = (
        np.array(
            [
                unbounded(bound_of(p), v)[0]
                for p, v in zip(a.model.free_priors, point.population[a.model.free], strict=True)
            ]
        )
        for point in (whitening.point, other.density.whitening.point)
    )
    return np.linalg.solve(whitening.core_map[:, a.small : a.core], there - here)


def _are_apart(first: Centre, second: Centre) -> bool:
    return all(np.linalg.norm(_offset(*pair)) > 2 for pair in ((first, second), (second, first)))


def _trimmed_starts(model: Model, fitted: Floats) -> list[Floats]:
    """Return starts from least trimmed squares (Rousseeuw & Van Driessen 2006) that differ from the fit."""
    rng = np.random.default_rng(0)
    linear, rows = model.linears[0], rng.permutation(model.n_rows)[:_ROWS]
    target = apply_link(model.likelihood.link, rough_location(model.likelihood, model.data))
    X, y = linear.basis.columns[:, rows].T, target[rows]
    width, keep = X.shape[1], min(len(rows), int(_KEPT_SHARE * len(rows)) + X.shape[1])
    # Subsets of `width` rows are seldom all clean when there are many columns, so fewer are tried.
    weights = np.zeros((max(2, min(_SUBSETS, 600 // width**2 + 8) if width < 40 else 2), len(rows)))
    for subset in weights[1:]:
        subset[rng.permutation(len(rows))[: width + 1]] = 1
    weights[0, np.argsort((X**2).sum(axis=1))[:keep]] = 1  # the rows of least leverage
    ridge = 1e-8 * np.diag((X**2).sum(axis=0) + 1e-300)
    for _ in range(4):
        weighted = X.T * weights[:, None, :]
        lines = (
            np.linalg.solve(
                weighted @ X + ridge, (weighted @ (y - np.median(y) * linear.is_centred))[..., None]
            )[..., 0]
            @ X.T
        )
        lines += np.median(y) * linear.is_centred
        squares = (lines - y) ** 2
        weights = (squares <= np.partition(squares, keep - 1, axis=1)[:, keep - 1, None]).astype(float)
    losses = (weights * squares).sum(axis=1)
    known, starts = [X @ fitted[model.slots["mu"]]], []
    for index in np.argsort(losses):
        tolerance = 2.5 * np.sqrt((weights * squares)[index].max())
        if losses[index] < 6 * losses.min() and all(
            np.sqrt(np.mean((lines[index] - k) ** 2)) > tolerance for k in known
        ):
            known.append(lines[index])
            starts.append(
                start_from(model, {"mu": fit_coefficients(linear, target, rows[weights[index] > 0])})
            )
    return starts[:_STARTS]
