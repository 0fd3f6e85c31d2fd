"""LOO for a row that all but decides its group's effect: integrate that effect out (Vehtari et al. 2016).

The other parameters hardly feel the row, so importance sampling is sound for them.
"""

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.cores import parallel_map
from hoggfit.kernels.psis import smooth
from hoggfit.kernels.tape import Tape
from hoggfit.posterior.rows import RowDraws

_NODES, _AGREEMENT = np.linspace(-1, 1, 41), 0.2
_LARGEST_GROUP, _CDF_DRAWS = 30, 100
_BUDGET = 40_000  # rows whose likelihood is evaluated on the grid


def integrate(rows: RowDraws, tape: Tape, doubtful: Ints) -> dict[int, tuple[float, float, Floats]]:
    """Return the elpd, on the modelled scale, the new Pareto k and the CDF of the rows where this applies."""
    if not rows.groups or (rows.repeats is not None and rows.repeats.max() > 1):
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

    def work(row: int) -> tuple[float, float, Floats]:
        members = order[starts[codes[row]] : starts[codes[row] + 1]]
        with np.errstate(all="ignore"):
            logs, cdf = _conditional(rows, tape, terms, np.r_[row, members[members != row]])
            smoothed = smooth(logs[None], 1.0)
        return float(smoothed.elpd[0]), float(smoothed.pareto_k[0]), cdf

    return dict(zip(chosen, parallel_map(work, chosen), strict=True))


def _conditional(rows: RowDraws, tape: Tape, terms: list[int], members: Ints) -> tuple[Floats, Floats]:
    """Return log p(first member | the others, all but their group's effect) by draw, and its mean CDF."""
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
    # A trapezoid rule that is fine where the effect's posterior lies and widens out to its prior.
    moved = loadings @ (base[:, 0] - base[:, 0].mean(axis=1, keepdims=True)) / (loadings @ loadings)
    centre, width = np.mean(effect) - moved, np.minimum(3 * np.std(effect + moved), 3 * prior_sd)
    centre *= np.minimum(1, (4 * prior_sd / np.maximum(np.abs(centre), 1e-300)) ** 2)
    turns = _NODES[:, None] * np.arcsinh((6 * prior_sd + np.abs(centre)) / width)
    grid = centre + width * np.sinh(turns)
    linear[effects.predictor] = base + loadings[:, None, None] * grid
    each = np.nan_to_num(tape.log_likelihood(linear, scalars, data), nan=-np.inf, neginf=-np.inf)
    others = np.log(np.cosh(turns)) - 0.5 * (grid / prior_sd) ** 2 + each[1:].sum(axis=0)
    fine, coarse = (_log_sum((others + each[0])[::step]) - _log_sum(others[::step]) for step in (1, 2))
    some = slice(None, None, max(1, rows.draws.count // _CDF_DRAWS))
    few = (
        {name: np.broadcast_to(values[0], grid.shape)[:, some] for name, values in linear.items()},
        {n: v[some] for n, v in scalars.items()},
    )
    values = rows.likelihood.values(*few, {name: values[0] for name, values in data.items()})
    weights = np.exp(others[:, some] - _log_sum(others[:, some]) - fine[some] + fine[some].min())
    cdf = (rows.cdf_range(members[:1], values) * weights).sum(axis=(1, 2)) / weights.sum()
    # Where half the nodes give another answer, the grid has missed something.
    return fine if np.mean(np.abs(fine - coarse)) < _AGREEMENT else np.full_like(fine, np.nan), cdf


def _log_sum(logs: Floats) -> Floats:
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))
