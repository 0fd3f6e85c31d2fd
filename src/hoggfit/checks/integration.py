"""LOO for a row that all but decides its group's effect: integrate that effect out (Vehtari et al. 2016).

The other parameters hardly feel the row, so importance sampling is sound for them.
"""

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints
from hoggfit.compiled.psis import smooth
from hoggfit.cores import spread
from hoggfit.model.tape import Tape
from hoggfit.posterior.rows import RowDraws

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_LARGEST_GROUP = 30
_BUDGET = 40_000  # rows whose likelihood is evaluated on the grid


def integrate(rows: RowDraws, tape: Tape, doubtful: Ints) -> dict[int, tuple[float, float]]:
    """Return the elpd, on the modelled scale, and the new Pareto k of the rows for which this applies."""
    if not rows.groups:
        return {}
    factor = max(rows.groups, key=lambda group: len(group.levels)).factor
    terms = [index for index, group in enumerate(rows.groups) if group.factor == factor]
    if len({rows.draws.effects[index].predictor for index in terms}) > 1:
        return {}
    codes = rows.groups[terms[0]].codes
    sizes = np.bincount(codes)
    # Several effects act on a lone row as one; otherwise there must be only one.
    largest = _LARGEST_GROUP if sum(len(rows.groups[index].names) for index in terms) == 1 else 1
    chosen = doubtful[sizes[codes[doubtful]] <= largest]
    chosen = chosen[np.cumsum(sizes[codes[chosen]]) <= _BUDGET].tolist()
    order, starts = np.argsort(codes, kind="stable"), np.concatenate([[0], np.cumsum(sizes)])

    def work(row: int) -> tuple[float, float]:
        members = order[starts[codes[row]] : starts[codes[row] + 1]]
        with np.errstate(all="ignore"):
            smoothed = smooth(_conditional(rows, tape, terms, np.r_[row, members[members != row]])[None], 1.0)
        return float(smoothed.elpd[0]), float(smoothed.pareto_k[0])

    return dict(zip(chosen, spread(work, chosen), strict=True))


def _conditional(rows: RowDraws, tape: Tape, terms: list[int], members: Ints) -> Floats:
    """Return log p(first member | the others, all parameters but their group's effect) for each draw."""
    group, effects = rows.groups[terms[0]], rows.draws.effects[terms[0]]
    level, variance, effect = group.codes[members[0]], 0.0, 0.0
    loadings = np.ones(1) if len(members) == 1 else group.Z[members, 0]
    for index in terms:
        own, drawn = rows.groups[index], rows.draws.effects[index]
        z = own.Z[members[0]] if len(members) == 1 else np.ones(1)
        root = drawn.root[own.by_codes[level] if len(drawn.root) > 1 else 0]
        variance, effect = (
            variance + (np.einsum("i,ijs->js", z, root) ** 2).sum(axis=0),
            effect + z @ drawn.values[level],
        )
    prior_sd = np.sqrt(variance) + 1e-300
    linear, scalars, data = rows.inputs(members, rows.linear(members, without=effects.factor))
    linear, data = ({name: values[:, None] for name, values in each.items()} for each in (linear, data))
    base = linear[effects.predictor]

    def likelihoods(grid: Floats) -> Floats:
        shifted = linear | {effects.predictor: base + loadings[:, None, None] * grid}
        return np.nan_to_num(tape.log_likelihood(shifted, scalars, data), nan=-np.inf, neginf=-np.inf)

    # Three Gauss-Hermite rules share the work: at the prior, at the effect's posterior, and without the row.
    moved = base[:, 0].mean(axis=0) - base[:, 0].mean() if len(members) == 1 else 0.0
    centre, width = np.mean(effect) - moved, np.minimum(1.2 * np.std(effect + moved), prior_sd)
    rules = [(0.0, prior_sd), (centre, width)]
    if len(members) > 1:
        trial = np.mean(effect) + np.std(effect) * np.linspace(-12, 12, 49)[:, None]
        height = special.softmax(
            (likelihoods(trial)[1:].sum(axis=0) - 0.5 * (trial / prior_sd) ** 2)[:, ::8].mean(axis=1)
        )
        middle = height @ trial[:, 0]
        rules.append(
            (
                middle,
                np.minimum(
                    1.2 * np.sqrt(height @ (trial[:, 0] - middle) ** 2) + 0.1 * np.std(effect), prior_sd
                ),
            )
        )
    grid = np.vstack([mean + sd * _NODES[:, None] for mean, sd in rules])
    heights = np.array([-0.5 * ((grid - mean) / sd) ** 2 - np.log(sd) for mean, sd in rules])
    log_weights = np.log(np.tile(_WEIGHTS, len(rules)))[:, None] + heights[0] - _log_sum(heights)
    each = likelihoods(grid)
    others = log_weights + each[1:].sum(axis=0)
    return _log_sum(others + each[0]) - _log_sum(others)


def _log_sum(logs: Floats) -> Floats:
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))
