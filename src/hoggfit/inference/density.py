"""The compiled log posterior of one model under one whitening."""

from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.prior import Prior
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.bounds import bound_of, prior_row, unbounded
from hoggfit.inference.whitening import Point, Whitening
from hoggfit.kernels import jit, layout
from hoggfit.kernels.density import log_density
from hoggfit.kernels.priors import FOLDED, HYPER
from hoggfit.kernels.row_kernels import CHUNK


class Density:
    """Owns its work space, so each thread needs its own. With `prior_only` it skips the rows."""

    def __init__(self, arrangement: Arrangement, whitening: Whitening, prior_only: bool = False) -> None:
        self.arrangement, self.whitening = arrangement, whitening
        a, w, model = arrangement, whitening, arrangement.model
        bounds = [bound_of(prior) for prior in model.free_priors]
        self._hypers = np.zeros((len(a.hypers), HYPER))
        self._hypers[:, -3], self._hypers[:, -2] = -1, w.point.hypers
        self.origin = np.zeros(a.dimension)  # the position of the whitening's own point
        self.folded = np.zeros(a.dimension, dtype=bool)
        for coordinate, index in enumerate(a.free_hypers, a.size):
            prior = a.hypers[index].prior
            assert isinstance(prior, Prior)
            bound = bound_of(prior, w.fold_widths[index])
            self._hypers[index, :-2] = (*bound, *prior_row(prior), coordinate)
            self.origin[coordinate], self.folded[coordinate] = (
                unbounded(bound, w.point.hypers[index])[0],
                bound[0] == FOLDED,
            )
        self._values = np.zeros(a.width + 1 + a.row_fields["weights"])
        self._values[: a.population] = w.point.population
        widest = int(w.stage_table[:, 2].max())
        self._fields: dict[str, Any] = {
            **a.row_fields,
            **({"rows": 0} if prior_only else {}),
            **{name: getattr(a, name) for name in ("population", "free", "size", "small", "roots")},
            **{name: getattr(a, name) for name in ("root_table", "root_row", "root_place")},
            **{
                name: getattr(w, name)
                for name in ("stage_table", "curvature", "pull", "core_map", "core_coupling")
            },
            **{name: np.zeros(a.size) for name in ("whitened", "shift", "centre", "standard")},
            "free_slots": model.free,
            "free_table": np.array(bounds, dtype=float),
            "free_origin": np.array(
                [unbounded(*each)[0] for each in zip(bounds, w.point.population[model.free], strict=True)]
            ),
            "prior_table": np.array([prior_row(prior) for prior in model.free_priors], dtype=float),
            "to_prior": model.to_prior[model.free],
            "hypers": len(a.hypers),
            "hyper_table": self._hypers,
            "covariances": len(a.root_table),
            "stages": len(w.stage_table),
            "sparse_starts": w.sparse_coupling.indptr.astype(np.int64),
            "sparse_columns": w.sparse_coupling.indices.astype(np.int64),
            "sparse_values": w.sparse_coupling.data,
            "stretches": len(w.stretch_gains),
            "stretch_vectors": w.stretch_vectors,
            "stretch_gains": w.stretch_gains,
            "values": self._values,
            "slopes": np.zeros_like(self._values),
            "work": _aligned((2 * len(model.linears) + 1 + len(model.scalars)) * CHUNK),
            "factors": np.zeros(2 * len(w.curvature)),
            "scratch": np.zeros(widest * (widest + 1)),
        }
        self._record = layout.pack(self._fields)
        self._buffer = np.zeros(2 * a.dimension + 1)
        start = jit.address(self._buffer)
        # The callback, the record that it reads, and the values that it leaves.
        self.handles = jit.callback(log_density)[1], jit.address(self._record), jit.address(self._values)
        self._call = (*self.handles[:2], start, start + 8 * a.dimension, start + 16 * a.dimension, 0)

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        """Return the log density, up to a constant, and its gradient."""
        self._buffer[: len(position)] = position
        jit.call_from_python(*self._call)
        return float(self._buffer[-1]), self._buffer[len(position) : -1].copy()

    @property
    def values(self) -> Floats:
        """The parameter values at the last position, as `Arrangement.split` takes them; last, the log
        prior.
        """
        return self._values[: self.arrangement.width]

    def point(self, position: Floats) -> Point:
        self(position)
        population, effects = np.split(
            self._values[: self.arrangement.population + self.arrangement.size].copy(),
            [self.arrangement.population],
        )
        return Point(population, effects, self._fields["standard"].copy(), self._hypers[:, -2].copy())

    @property
    def log_volume(self) -> float:
        """The part of the log Jacobian that the density leaves out, as it is constant for one whitening."""
        a, w = self.arrangement, self.whitening
        fold_widths = self._hypers[self._hypers[:, 0] == FOLDED, 2]
        return float(
            np.linalg.slogdet(w.core_map[:, a.small : a.core])[1]
            + np.log1p(w.stretch_gains).sum()
            + np.log(fold_widths).sum()
        )


def _aligned(count: int) -> Floats:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    room = np.zeros(count + 8)
    return room[(-jit.address(room) % 64) // 8 :][:count]
