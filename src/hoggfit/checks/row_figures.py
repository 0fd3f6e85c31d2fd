"""What the checks need to know of each training row, averaged over the posterior."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints
from hoggfit.checks.loo import Loo
from hoggfit.cores import parallel_map
from hoggfit.design import Design
from hoggfit.distributions.location_scale import LocationScale
from hoggfit.posterior.fit import Fit
from hoggfit.posterior.means import steady_means, typical_response
from hoggfit.posterior.rows import RowDraws
from hoggfit.posterior.steps import log_mean_exp, to_own_scale

# CDFs are dear. Each row starts with a few draws, and takes four times as many until its standard errors
# are within these.
PIT_ERROR, _SCORE_ERROR, _NOTE_ERROR = 0.004, 0.001, 0.02
_FEWEST_DRAWS, _FIRST_BUDGET = 32, 300_000


@dataclass(frozen=True)
class RowFigures:
    cdf: Floats  # (rows, 2): when the row is left out, at both ends of its response's cell
    to_own_scale: Floats  # turns a log score on the modelled scale into one of the response as recorded
    variance: Floats  # roughly, of the response on its own scale
    pearson: Floats  # the squared residual over the likelihood's variance
    zero: Floats | None  # the chance of one, where that is modelled apart
    notes: dict[str, Floats]  # the family's own


def fitted_values(fit: Fit, design: Design) -> Floats:
    """Return each row's mean as predict gives it or, where there is none, its median."""
    likelihood, fitted = fit.likelihood, np.empty(design.n_rows)
    is_linear = isinstance(fit.family, LocationScale) and likelihood.is_straight
    rows = RowDraws(fit.spec, fit.draws.mean() if is_linear else fit.draws, design)

    def work(chosen: Ints) -> None:
        with np.errstate(all="ignore"):
            draws = typical_response(rows.likelihood, rows.values(chosen), fit.has_mean)
            fitted[chosen] = steady_means(rows.likelihood, draws).values

    parallel_map(work, rows.blocks(times=2))
    return fitted


def row_figures(fit: Fit, design: Design, loo: Loo) -> RowFigures:
    count, found = max(_FEWEST_DRAWS, _FIRST_BUDGET // design.n_rows), dict[str, Floats]()
    todo = fit.row_draws(design, 1).order()
    while len(todo):
        rows = fit.row_draws(design, count)
        pieces = rows.blocks(todo)
        results = parallel_map(lambda chosen, rows=rows: _figures(fit, rows, loo, chosen), pieces)  # type: ignore[misc]
        for name in list(results[0]):
            found.setdefault(name, np.empty(design.n_rows))[todo] = np.concatenate(
                [r.pop(name) for r in results]
            )
        # The weights of an influential row rest on draws that a few may miss altogether.
        is_rough = (found["error"][todo] > 1) | (loo.influence[todo] > count / 2000)
        todo, count = todo[is_rough & (count < fit.draws.count)], 4 * count
    cdf = np.column_stack([found.pop("below"), found.pop("at")])
    for row, repaired in loo.cdfs.items():
        cdf[row] = repaired
    cdf = np.clip(np.nan_to_num(cdf, nan=0.5), 0, 1)
    del found["error"]
    return RowFigures(
        cdf if fit.likelihood.transform.increasing else 1 - cdf,
        found.pop("to_own_scale"),
        found.pop("variance"),
        found.pop("pearson"),
        found.pop("zero", None),
        notes=found,
    )


@np.errstate(all="ignore")
def _figures(fit: Fit, rows: RowDraws, loo: Loo, chosen: Ints) -> dict[str, Floats]:
    """Under "error" is each row's largest standard error, as a share of what is allowed."""
    assert rows.design.y is not None
    family, likelihood, inputs = fit.family, rows.likelihood, rows.inputs(chosen)
    values, y, densities = likelihood.values(*inputs), inputs[2]["y"], fit.tape.log_likelihood(*inputs)
    weights = special.softmax(np.fmin(-densities, loo.log_cap[chosen, None]), axis=1)
    cdfs = rows.cdf_range(chosen, values)
    below, at = means = (weights * cdfs).sum(axis=2)
    # The ratio of a step's probability to its density, left out, is its plain mean under the full posterior.
    offsets = to_own_scale(likelihood, values, densities, rows.design.y[chosen], cdfs)
    y = likelihood.limits.nearest(family, values, y)
    notes, root = family.row_notes(values, y), np.sqrt(rows.draws.count)
    errors = [
        np.linalg.norm(weights * (cdfs - means[..., None]), axis=2).max(axis=0) / PIT_ERROR,
        offsets.std(axis=1) / root / _SCORE_ERROR,
        *(note.std(axis=1) / root / _NOTE_ERROR for note in notes.values()),
    ]
    centre, scatter = family.centre(values), family.spread(values)
    is_apart = family.support.is_atom(y) & (family.zero_parameter is not None)
    width = likelihood.transform.inverse(centre + scatter) - likelihood.transform.inverse(centre - scatter)
    return {
        "below": below,
        "at": at,
        "to_own_scale": log_mean_exp(offsets),
        "variance": (np.abs(width).mean(axis=1) / 2) ** 2,
        "pearson": np.where(is_apart, 0.0, ((y - centre) / scatter) ** 2).mean(axis=1),
        **({"zero": family.cdf(values, family.support.lower).mean(axis=1)} if family.zero_parameter else {}),
        "error": np.fmax.reduce(errors),
        **{name: note.mean(axis=1) for name, note in notes.items()},
    }
