"""Groups whose rows fall in two clusters. Under a likelihood that discounts far points, such a group's effect
has a mode at each, with a valley between them that no trajectory crosses.
"""

from dataclasses import dataclass

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.distributions.parameter import LOCATION
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.centre import Centre
from hoggfit.inference.density import Density
from hoggfit.inference.whitening import Point
from hoggfit.kernels.trace import tape_of

_PATH = np.linspace(0, 1, 9)  # from the effect's present value to the other
_NEGLIGIBLE, _VALLEY = -6.0, 3.0  # in log density
_LEAST_SHARE = 0.2  # of a group's rows, for them to hold a mode of their own
_MOST_ROWS = 200_000


@dataclass(frozen=True)
class Split:
    term: int
    level: int
    shift: float  # of its intercept, from this mode to the other
    log_odds: float  # roughly, of the other


@np.errstate(all="ignore")
def find_splits(arrangement: Arrangement, point: Point) -> list[Split]:
    """Return each group's likeliest other mode, if it has one; the likeliest of all come first."""
    model, likelihood = arrangement.model, arrangement.model.likelihood
    effects = [point.effects[arrangement.term_slots[index]] for index in range(len(model.varying))]
    linear, scalars = model.linear_values(point.population, effects), model.scalar_values(point.population)
    values, family, y = likelihood.values(linear, scalars, model.data), likelihood.family, model.data["y"]
    strays = np.flatnonzero(family.discount(family.row_notes(values, y)) > family.outlier_discount)
    gaps = (likelihood.link.forward(y) - likelihood.offset(LOCATION, model.data) - linear[LOCATION])[strays]
    found: dict[tuple[int, int], Split] = {}
    for index, term in enumerate(model.varying):
        if term.predictor != LOCATION or term.names[0] != "1":
            continue
        sizes = np.bincount(term.codes, minlength=len(term.levels))
        enough = np.bincount(term.codes[strays], minlength=len(sizes)) >= _LEAST_SHARE * sizes
        kept = enough[term.codes[strays]] & np.isfinite(gaps)
        kept &= np.cumsum(sizes[term.codes[strays]] * kept) <= _MOST_ROWS
        levels, shifts = term.codes[strays][kept], gaps[kept]
        if not len(levels):
            continue
        owners, members = _members(term.codes, levels)
        moved = {name: each[members, None] for name, each in linear.items()}
        moved[LOCATION] = moved[LOCATION] + shifts[owners, None] * _PATH
        data = {name: each[members, None] for name, each in model.data.items()}
        heights = np.zeros((len(levels), len(_PATH)))
        np.add.at(heights, owners, tape_of(likelihood).log_likelihood(moved, scalars, data))
        sds = arrangement.term_roots(point.hypers)[index][term.classes[levels], 0, 0]
        heights -= 0.5 * ((effects[index][levels, :1] + shifts[:, None] * _PATH) / sds[:, None]) ** 2
        odds, valleys = heights[:, -1] - heights[:, 0], heights[:, [0, -1]].min(axis=1) - heights.min(axis=1)
        for place in np.argsort(odds):
            if odds[place] > _NEGLIGIBLE and valleys[place] > _VALLEY:
                found[index, levels[place]] = Split(index, int(levels[place]), shifts[place], odds[place])
    return sorted(found.values(), key=lambda split: -split.log_odds)


def _members(codes: Ints, levels: Ints) -> tuple[Ints, Ints]:
    """Return, for all the rows of each of `levels` in turn, its place among them and the row."""
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    owners = np.repeat(np.arange(len(levels)), sizes[levels])
    within = np.arange(len(owners)) - (np.cumsum(sizes[levels]) - sizes[levels])[owners]
    return owners, order[(np.cumsum(sizes) - sizes)[levels][owners] + within]


def leap_across(split: Split, centre: Centre) -> Floats:
    """Return the move in whitened coordinates that shifts the group's intercept and nothing before it."""
    a, origin = centre.density.arrangement, centre.density.origin
    density, own = (
        Density(a, centre.density.whitening, prior_only=True),
        a.term_slots[split.term][split.level],
    )
    slots = np.arange(a.core) if own[0] < a.small else own
    here = density.point(origin).effects[slots]
    slopes = [
        density.point(origin + (np.arange(a.dimension) == slot)).effects[slots] - here for slot in slots
    ]
    leap = np.zeros(a.dimension)
    leap[slots] = np.linalg.solve(np.transpose(slopes), split.shift * (slots == own[0]))
    return leap
