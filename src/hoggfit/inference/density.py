"""The compiled log posterior of one model under one whitening."""

from collections.abc import Iterable, Sequence

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.prior import Prior
from hoggfit.inference.arrangement import Arrangement, StageSlots
from hoggfit.inference.bounds import bound_of, unbounded
from hoggfit.inference.whitening import Conditional, Point, Whitening
from hoggfit.kernels.blocks import Blocks
from hoggfit.kernels.density import LOG_DENSITY, Posterior, Stretch, evaluate, log_density
from hoggfit.kernels.group_scales import Covariance, GroupScales
from hoggfit.kernels.population import Population
from hoggfit.kernels.priors import FOLDED, SHAPES, Bound, ShapedPrior
from hoggfit.kernels.records import Packed
from hoggfit.kernels.stages import Stage
from hoggfit.kernels.trajectories import Target
from hoggfit.kernels.vectors import Quantity


class Density:
    """Owns its work space, so each thread needs its own. With `prior_only` it skips the rows.

    `values` are the parameters' at the last position, as `Arrangement.split` takes them; last, the log prior.
    """

    def __init__(self, arrangement: Arrangement, whitening: Whitening, prior_only: bool = False) -> None:
        self.arrangement, self.whitening = arrangement, whitening
        size, width, population = arrangement.size, arrangement.width, arrangement.population

        # The kernels talk to each other through views of these arrays.
        self._coordinates = Quantity.zeros(arrangement.dimension)
        quantities = Quantity.zeros(width + len(arrangement.hypers))
        self._population = quantities[:population]
        self._effects = quantities[population : population + size]
        self._roots = quantities[population + size : width - 1]
        self._hypers = quantities[width:]
        self._standard = np.zeros(size)
        self.values = quantities.values[:width]
        # The fixed ones among these are never written again.
        self._population.values[:], self._hypers.values[:] = (
            whitening.point.population,
            whitening.point.hypers,
        )

        scales = self._group_scales()
        small, *large = map(self._stage, arrangement.stages, whitening.stages)
        self._posterior = Packed(
            Posterior(
                coordinates=self._coordinates,
                quantities=quantities,
                log_prior=self.values[-1:],
                stretch=Stretch(whitening.stretch_vectors, whitening.stretch_gains),
                group_scales=scales,
                small=small,
                population=self._free_population(),
                large=large,
                rows=arrangement.rows.bind(self._population, self._effects, prior_only),
            )
        )
        self.target = Target(LOG_DENSITY.compile(log_density), self._posterior.handle, self.values, size)

        self.origin = np.zeros(arrangement.dimension)  # the position of the whitening's own point
        self.origin[size:] = _coordinates_of(scales.bounds, whitening.point.hypers[scales.slots])
        self.folded = np.zeros(arrangement.dimension, dtype=bool)
        self.folded[size:] = [bound.kind == FOLDED for bound in scales.bounds]
        self._fold_widths = [bound.width for bound in scales.bounds if bound.kind == FOLDED]

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        """Return the log density, up to a constant, and its gradient."""
        coordinates, gradient = self._coordinates.values, np.empty(len(self.origin))
        coordinates[:] = position  # which checks its length, and leaves one type of array to compile for
        return evaluate(self.target.function, self.target.posterior, coordinates, gradient), gradient

    def point(self, position: Floats) -> Point:
        self(position)
        parts = self._population.values, self._effects.values, self._standard, self._hypers.values
        return Point(*(part.copy() for part in parts))

    @property
    def log_volume(self) -> float:
        """The part of the log Jacobian that the density leaves out, as it is constant for one whitening."""
        from_z = self.whitening.core_map[:, self.arrangement.small : self.arrangement.core]
        of_stretch, of_folds = np.log1p(self.whitening.stretch_gains).sum(), np.log(self._fold_widths).sum()
        return float(np.linalg.slogdet(from_z)[1] + of_stretch + of_folds)

    def _group_scales(self) -> GroupScales:
        arrangement, hypers, roots = self.arrangement, self._hypers, self._roots
        free = {
            i: hyper.prior for i, hyper in enumerate(arrangement.hypers) if isinstance(hyper.prior, Prior)
        }
        covariances = [
            Covariance(
                sds=hypers[slots.sds],
                partials=hypers[slots.partials],
                root=roots.values[slots.root].reshape(slots.width, slots.width),
                by_root=roots.gradient[slots.root].reshape(slots.width, slots.width),
            )
            for slots in arrangement.covariances
        ]
        return GroupScales(
            scales=hypers,
            covariances=covariances,
            coordinates=self._coordinates[arrangement.size :],
            slots=np.array(list(free), dtype=np.uint32),
            bounds=[bound_of(prior, self.whitening.fold_widths[i]) for i, prior in free.items()],
            priors=_shaped(free.values()),
        )

    def _free_population(self) -> Population:
        model, core_map = self.arrangement.model, self.whitening.core_map
        small, own = slice(self.arrangement.small), slice(self.arrangement.small, self.arrangement.core)
        bounds = [bound_of(prior) for prior in model.free_ranges]
        return Population(
            parameters=self._population,
            slots=model.free.astype(np.uint32),
            bounds=bounds,
            priors=_shaped(model.free_priors),
            to_prior=model.to_prior[model.free],
            origin=_coordinates_of(bounds, self.whitening.point.population[model.free]),
            offsets=self._effects[own],
            base_offsets=core_map[:, -1].copy(),
            from_z=core_map[:, own].copy(),
            z=self._coordinates[own],
            from_small=core_map[:, small].copy(),
            small_effects=self._effects[small],
        )

    def _stage(self, slots: StageSlots, conditional: Conditional) -> Stage:
        count, width, _ = conditional.curvature.shape
        z, effects, r = (
            self._coordinates[slots.span],
            self._effects[slots.span],
            Quantity.zeros(count * width),
        )
        blocks = Blocks(
            roots=self._roots,
            root_slots=slots.root_slots,
            first_columns=slots.first_columns,
            curvature=conditional.curvature,
            r=r.values.reshape(count, width),
            by_r=r.gradient.reshape(count, width),
            z=z.values.reshape(count, width),
            by_z=z.gradient.reshape(count, width),
            effects=effects.values.reshape(count, width),
            by_effects=effects.gradient.reshape(count, width),
            standard=self._standard[slots.span].reshape(count, width),
            centre=np.zeros((count, width)),
            factor=np.zeros((count, width, width)),
            curved_root=np.zeros((count, width, width)),
            by_projected=np.zeros(width),
            by_precision=np.zeros((width, width)),
        )
        earlier = self._effects[: slots.span.start]
        return Stage(
            blocks, r, conditional.base_gradient, earlier, conditional.from_core, conditional.from_groups
        )


def _shaped(priors: Iterable[Prior]) -> list[ShapedPrior]:
    return [ShapedPrior(SHAPES.index(shape), *numbers) for shape, *numbers in map(Prior.canonical, priors)]


def _coordinates_of(bounds: Sequence[Bound], values: Floats) -> Floats:
    return np.array([unbounded(bound, value)[0] for bound, value in zip(bounds, values, strict=True)], float)
