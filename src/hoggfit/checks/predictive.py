"""Does the model predict data like those it saw? LOO-PIT, coverage and posterior predictive checks."""

from typing import Any

import numpy as np
from scipy import special

from hoggfit.arrays import Floats, Ints
from hoggfit.checks.loo import Loo
from hoggfit.cores import blocks, spread
from hoggfit.formula import Design
from hoggfit.posterior.fit import Fit
from hoggfit.posterior.means import typical_response
from hoggfit.posterior.rows import keyed_generator

_CDF_BUDGET = 60_000
_REPLICATES, _CHECKED_ROWS = 200, 5000


def row_figures(fit: Fit, design: Design, loo: Loo) -> tuple[Floats, dict[str, Floats]]:
    """Return each row's leave-one-out CDF just below and at its response, its fitted value, and any notes."""
    # A few draws suffice where leaving one row out hardly moves the posterior.
    leverage = float(np.clip(np.nan_to_num(loo.lpd - loo.elpd), 0, 1).mean())
    rows = fit.row_draws(design, int(np.clip(max(_CDF_BUDGET / design.n_rows, 2000 * leverage), 8, 2000)))
    family, likelihood = fit.family, rows.likelihood

    def work(chosen: Ints) -> dict[str, Floats]:
        with np.errstate(all="ignore"):
            inputs = rows.inputs(chosen)
            values, y = likelihood.values(*inputs), inputs[2]["y"]
            log_weights = np.fmin(-fit.tape.log_likelihood(*inputs), loo.log_cap[chosen, None])
            cdf = (special.softmax(log_weights, axis=1) * family.cdf_range(values, y)).sum(axis=2).T
            notes = {name: note.mean(axis=1) for name, note in family.row_notes(values, y).items()}
            return {
                "cdf": cdf,
                "fitted": typical_response(likelihood, values, fit.has_mean).mean(axis=1),
                **notes,
            }

    pieces = rows.blocks()
    results, back = spread(work, pieces), np.argsort(np.concatenate(pieces))
    figures = {
        name: np.concatenate([result.pop(name) for result in results])[back] for name in list(results[0])
    }
    cdf = figures.pop("cdf")
    for row, repaired in loo.cdfs.items():
        cdf[row] = repaired
    cdf = np.clip(np.nan_to_num(cdf, nan=0.5), 0, 1)
    return cdf if likelihood.transform.increasing else 1 - cdf, figures


def pit_and_residual(cdf: Floats) -> dict[str, Floats]:
    """A discrete response's PIT is drawn within its step of the CDF, to be uniform under the right model."""
    pit = cdf[:, 0] + keyed_generator("pit").random(len(cdf)) * (cdf[:, 1] - cdf[:, 0])
    return {"loo_pit": pit, "residual": special.ndtri(np.clip(pit, 1e-12, 1 - 1e-12))}


def calibration(pit: Floats, prob: float) -> dict[str, Any]:
    count = len(pit)
    distance = float(np.abs(np.sort(pit) - (np.arange(count) + 0.5) / count).max() + 0.5 / count)
    masses = sorted({0.5, 0.8, 0.9, prob, 0.99})
    return {
        "pit_distance": distance,
        "pit_p": float(special.kolmogorov(distance * np.sqrt(count))),
        "coverage": [
            {"nominal": mass, "observed": float(np.mean(np.abs(pit - 0.5) <= mass / 2))} for mass in masses
        ],
    }


def predictive_checks(fit: Fit, design: Design) -> dict[str, dict[str, Any]]:
    """Compare statistics of the data with those of replicates; `p` is the share of replicates above.

    Spread and tails are of standardised residuals, each replicate against its own draw. Large tables
    are checked on a fixed random sample of rows.
    """
    rows, family = fit.row_draws(design, _REPLICATES), fit.family
    order, transform = rows.order(), rows.likelihood.transform
    sample = order[np.sort(keyed_generator("rows").permutation(design.n_rows)[:_CHECKED_ROWS])]

    def work(block: slice) -> Floats:
        with np.errstate(all="ignore"):
            values = rows.values(sample[block])
            replicated = family.simulate(values, keyed_generator("replicates", block.start))
            both = np.stack(
                [np.broadcast_to(rows.data["y"][sample[block], None], replicated.shape), replicated]
            )
            centre = values["mu"] if family.has_sigma else family.mean(values)
            sizes = np.abs(both - centre) / family.spread(values)
            return np.array(
                [
                    (sizes**2).sum(axis=1),
                    sizes.sum(axis=1),
                    (both == 0).sum(axis=1),
                    both.min(axis=1),
                    both.max(axis=1),
                ]
            )

    parts = np.array(spread(work, blocks(len(sample), rows.block_rows)))
    squares, sizes, zeros = parts[:, :3].sum(axis=0) / len(sample)
    extremes = transform.inverse(np.array([parts[:, 3].min(axis=0), parts[:, 4].max(axis=0)]))
    statistics = {"spread": np.sqrt(squares), "tails": np.sqrt(squares) / np.where(sizes > 0, sizes, np.nan)}
    if not (family.is_discrete and family.highest == 1):
        statistics |= dict(
            zip(("minimum", "maximum"), extremes if transform.increasing else extremes[::-1], strict=True)
        )
    if family.is_discrete:
        statistics["zeros"] = zeros
    return {name: _compare(*pair) for name, pair in statistics.items()}


def _compare(observed: Floats, replicated: Floats) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        low, middle, high = np.quantile(replicated, [0.03, 0.5, 0.97], method="nearest")
    p = np.mean(replicated > observed) + np.mean(replicated == observed) / 2
    return {"observed": np.median(observed), "expected": middle, "low": low, "high": high, "p": p}


def dispersion(fit: Fit, design: Design) -> float:
    """Return the mean squared Pearson residual, which is near 1 when the variance is right."""
    rows = fit.row_draws(design, 8)

    def work(chosen: Ints) -> Any:
        values = rows.values(chosen)
        return np.sum(
            ((rows.data["y"][chosen, None] - fit.family.mean(values)) / fit.family.spread(values)) ** 2
        )

    with np.errstate(all="ignore"):
        return float(np.sum(spread(work, rows.blocks())) / design.n_rows / rows.draws.count)
