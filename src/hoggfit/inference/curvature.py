"""The expected curvature of the log posterior, apart from the group effects' priors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hoggfit.arrays import Floats
from hoggfit.cores import blocks
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.bounds import bound_of, unbounded

_BLOCK_ROWS = 8192
_OF_A_BOUND = 0.5  # its Jacobian curves the density even where the data say nothing


@dataclass
class Curvature:
    with_core: Floats  # (size, core): every whitened coordinate against the core
    among_groups: sparse.csr_array  # (size, size)


def curvature_at(arrangement: Arrangement, population: Floats, x: Floats) -> Curvature:
    model, size = arrangement.model, arrangement.size
    weights, about_scalars = _row_weights(arrangement, population, x)
    bases = {linear.predictor: linear.basis.columns for linear in model.linears}
    designs = _group_designs(arrangement)
    dense, mixed = np.zeros((arrangement.population,) * 2), np.zeros((size, arrangement.population))
    among_groups = sparse.csr_array((size, size))
    for (a, b), weight in weights.items():
        for rows in blocks(model.n_rows, _BLOCK_ROWS):
            dense[model.slots[a], model.slots[b]] += (bases[a][:, rows] * weight[rows]) @ bases[b][:, rows].T
        if a in designs:
            design = designs[a]
            weighted = sparse.csr_array(
                (design.data * np.repeat(weight, np.diff(design.indptr)), design.indices, design.indptr),
                design.shape,
            ).T
            for slot, column in enumerate(bases[b], model.slots[b].start):
                mixed[:, slot] += weighted @ column
            if b in designs:
                among_groups += weighted.tocsr() @ designs[b]
    shared = np.arange(arrangement.population - len(about_scalars), arrangement.population)
    dense[shared, shared] = about_scalars

    free, priors = model.free, model.free_priors
    stated = model.to_prior[free]
    of_priors = np.array(
        [prior.curvature(value) for prior, value in zip(priors, stated @ population, strict=True)]
    )
    dense += stated.T @ (of_priors[:, None] * stated)
    derivatives = np.array(
        [
            unbounded(bound_of(each), population[slot])[1]
            for each, slot in zip(model.free_ranges, free, strict=True)
        ]
    )
    free_block = dense[np.ix_(free, free)] * derivatives * derivatives[:, None] + np.diag(
        [_OF_A_BOUND * each.is_bounded for each in model.free_ranges]
    )

    small, core = arrangement.small, arrangement.core
    with_core = np.hstack([among_groups[:, :small].toarray(), mixed[:, free] * derivatives])
    with_core[small:core] = np.hstack([with_core[:small, small:].T, free_block])
    return Curvature(with_core, among_groups)


def _row_weights(
    arrangement: Arrangement, population: Floats, x: Floats
) -> tuple[dict[tuple[str, str], Floats], list[float]]:
    """Return each row's information about pairs of linear predictors, and the total about each scalar."""
    model, likelihood = arrangement.model, arrangement.model.likelihood
    linear = model.linear_values(
        population, [x[arrangement.term_slots[i]] for i in range(len(model.varying))]
    )
    with np.errstate(all="ignore"):
        values = likelihood.values(linear, model.scalar_values(population), model.data)
        weights, information = likelihood.information(linear, values, model.data)

    def by_row(weight: Floats) -> Floats:
        return np.broadcast_to(np.where(np.isfinite(weight), weight, 0.0), model.n_rows)

    return {pair: by_row(w) for pair, w in weights.items()}, [
        by_row(information[n]).sum() for n in model.scalars
    ]


def _group_designs(arrangement: Arrangement) -> dict[str, sparse.csr_array]:
    model, designs = arrangement.model, {}
    for predictor in dict.fromkeys(term.predictor for term in model.varying):
        terms = [(i, term) for i, term in enumerate(model.varying) if term.predictor == predictor]
        values = np.hstack([term.columns.T for _, term in terms])
        slots = np.hstack([arrangement.term_slots[i][term.codes] for i, term in terms])
        starts = np.arange(model.n_rows + 1) * values.shape[1]
        designs[predictor] = sparse.csr_array(
            (values.ravel(), slots.ravel(), starts), (model.n_rows, arrangement.size)
        )
    return designs
