"""Independence Metropolis, for an ungrouped posterior that is nearly Gaussian.

Proposals do not depend on the chain, so all of them are scored at once, by matrix products.
"""

import numpy as np
from scipy.linalg import block_diag

from hoggfit.arrays import Floats
from hoggfit.cores import blocks, parallel_map
from hoggfit.inference.centre import Centre
from hoggfit.inference.density import Density
from hoggfit.inference.samples import Declined, Progress, Samples, Settings
from hoggfit.kernels.psis import smooth
from hoggfit.kernels.row_kernels import OverDraws
from hoggfit.kernels.trace import tape_of
from hoggfit.model.linear import linear_predictor
from hoggfit.model.parts import Model

_PILOT, _BURN = 256, 10
_LEAST_ACCEPTANCE, _LARGEST_K = 0.7, 0.7
_TAIL, _LARGEST_EXCESS = 3.0, 0.7  # this many sds out, the log density may pass a Normal's by no more


def sample_independently(centre: Centre, settings: Settings) -> Samples:
    a = centre.density.arrangement
    prior = Density(a, centre.density.whitening, prior_only=True)
    (rng,) = settings.generators(1)
    freedom = 30 + 10 * a.dimension  # tails a little heavier than the posterior's, in any dimension

    def propose(count: int) -> tuple[Floats, Floats]:
        z = rng.standard_normal((count, a.dimension)) / np.sqrt(rng.chisquare(freedom, (count, 1)) / freedom)
        log_weights = 0.5 * (freedom + a.dimension) * np.log1p((z**2).sum(axis=1) / freedom)
        values = np.empty((a.width, count))
        for index, position in enumerate(z):
            log_weights[index] += prior(position)[0]
            values[:, index] = prior.values
        log_weights += total_log_likelihood(a.model, values[: a.population])
        return values, np.nan_to_num(log_weights, nan=-np.inf, neginf=-np.inf)

    _check(_walk(propose(_PILOT)[1], rng))
    _check_tails(centre)
    values, log_weights = propose(settings.chains * (settings.draws + _BURN))
    places = np.arange(len(log_weights)).reshape(settings.chains, -1)
    chosen = np.array([own[_walk(log_weights[own], rng)] for own in places])
    acceptance, pareto_k = _check(chosen), float(smooth(-log_weights[None], 1.0).pareto_k[0])
    if not pareto_k < _LARGEST_K:
        raise Declined(f"the proposals' weights had a Pareto k of {pareto_k:.2f}")
    values = values.take(chosen[:, _BURN:].ravel(), axis=1)
    notes = {"tune": _BURN, "acceptance": acceptance, "proposal_pareto_k": pareto_k}
    return Samples(
        *a.split(values), values[-1], np.zeros((settings.chains, settings.draws), dtype=bool), notes
    )


def _check_tails(centre: Centre) -> None:
    """Chains can accept well in the bulk and still miss a long tail, such as a rare level's."""
    density, a = centre.density, centre.density.arrangement
    model, root = a.model, density.whitening.core_map[:, : a.core]
    to_user = block_diag(*(linear.basis.to_user for linear in model.linears), np.eye(len(model.scalars)))
    directions = to_user[np.ix_(model.free, model.free)] @ root
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    peak = density(density.origin)[0]
    for direction in np.vstack([directions, -directions]):
        if density(density.origin + _TAIL * direction)[0] - peak + _TAIL**2 / 2 > _LARGEST_EXCESS:
            raise Declined("a parameter's tail is longer than the proposals'")


def _walk(log_weights: Floats, rng: np.random.Generator) -> np.ndarray:
    """Return the proposal that a Metropolis chain holds at each step."""
    held, current, weights = [], 0, log_weights.tolist()
    for index, slack in enumerate(rng.exponential(size=len(weights)).tolist()):
        if weights[index] + slack > weights[current]:
            current = index
        held.append(current)
    return np.array(held)


def _check(chosen: np.ndarray) -> float:
    acceptance = float(np.mean(np.diff(chosen) != 0))
    if acceptance < _LEAST_ACCEPTANCE:
        raise Declined(f"only {acceptance:.0%} of proposals were accepted")
    return acceptance


def total_log_likelihood(model: Model, population: Floats) -> Floats:
    likelihood, totals = model.likelihood, []
    batches = blocks(population.shape[1], 512)
    progress = Progress(f"{model.spec.name}: scoring proposals", len(batches) * model.n_rows)
    for batch in batches:
        part = np.ascontiguousarray(population[:, batch])
        kernel = OverDraws(
            tape_of(likelihood), likelihood.predictors, model.scalar_values(part), model.data, part.shape[1]
        )

        def total(stretch: slice, part: Floats = part, kernel: OverDraws = kernel) -> Floats:
            sums = np.zeros(part.shape[1])
            for first in range(stretch.start, stretch.stop, 96):
                rows = slice(first, min(first + 96, stretch.stop))
                linear = np.empty((len(model.linears), rows.stop - first, part.shape[1]))
                for out, each in zip(linear, model.linears, strict=True):
                    linear_predictor(
                        each.basis.columns[:, rows].T, part[model.slots[each.predictor]], out=out
                    )
                sums += kernel(first, linear).sum(axis=0)
            progress.advance(stretch.stop - stretch.start)
            return sums

        totals.append(np.sum(parallel_map(total, blocks(model.n_rows, 1920)), axis=0))
    return np.concatenate(totals)
