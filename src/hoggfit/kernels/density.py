"""The log posterior and its gradient in whitened coordinates.

Quantities are set in turn, each given those before it: the group scales, all small group terms as one
block, the population, then each large grouping, a block per level. The gradient goes back the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from hoggfit.kernels.group_scales import GroupScales, backward_scales, forward_scales
from hoggfit.kernels.jit import entry, inner
from hoggfit.kernels.population import Population, backward_population, forward_population
from hoggfit.kernels.records import Callback, Handle, Matrix, Vector
from hoggfit.kernels.rows import Rows, log_likelihood
from hoggfit.kernels.stages import Stage, backward_stage, forward_stage
from hoggfit.kernels.vectors import Quantity, add_scaled, clear, copy, dot


@dataclass(frozen=True)
class Stretch:
    """Lengthens the few orthogonal directions that whitening block by block leaves too short."""

    directions: Matrix
    gains: Vector


@dataclass(frozen=True)
class Posterior:
    """Its parts hold views of `coordinates` and `quantities`, and work through them."""

    coordinates: Quantity  # the position, once stretched
    quantities: Quantity
    log_prior: Vector  # the one slot for it among the quantities
    stretch: Stretch
    group_scales: GroupScales
    small: Stage
    population: Population
    large: Sequence[Stage]
    rows: Rows


@inner
def _apply_stretch(stretch: Stretch, vector: Vector) -> None:
    """It is symmetric, so it serves the position and the gradient alike."""
    for i in range(len(stretch.gains)):
        direction = stretch.directions[i]
        add_scaled(vector[: len(direction)], stretch.gains[i] * dot(direction, vector), direction)


def log_density(posterior: Posterior, position: Vector, gradient: Vector) -> float:
    """Also sets `gradient`, and leaves the parameters' values in the posterior's `quantities`."""
    coordinates, large = posterior.coordinates, posterior.large
    clear(coordinates.gradient)
    clear(posterior.quantities.gradient)
    copy(coordinates.values, position)
    _apply_stretch(posterior.stretch, coordinates.values)

    scales_prior, scales_jacobian = forward_scales(posterior.group_scales)
    of_effects = forward_stage(posterior.small)
    population_prior, population_jacobian = forward_population(posterior.population)
    for i in range(len(large)):
        of_effects += forward_stage(large[i])
    posterior.log_prior[0] = prior = scales_prior + population_prior
    result = prior + scales_jacobian + population_jacobian + of_effects + log_likelihood(posterior.rows)

    for i in range(len(large) - 1, -1, -1):
        backward_stage(large[i])
    backward_population(posterior.population)
    backward_stage(posterior.small)
    backward_scales(posterior.group_scales)
    _apply_stretch(posterior.stretch, coordinates.gradient)
    copy(gradient, coordinates.gradient)
    return result


# A callback, so that it is compiled once and not again into each of its callers.
LOG_DENSITY = Callback(log_density)
call_log_density = LOG_DENSITY.call


@entry
def evaluate(function: Handle, posterior: Handle, position: Vector, gradient: Vector) -> float:
    return call_log_density(function, (posterior, position, gradient))
