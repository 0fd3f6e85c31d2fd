"""The population's coefficients and shared parameters, from their whitened coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass

from hoggfit.kernels.jit import inner
from hoggfit.kernels.priors import Bound, ShapedPrior, bounded, log_prior
from hoggfit.kernels.records import Indices, Matrix, Vector
from hoggfit.kernels.vectors import Quantity, add_product, add_scaled, add_transposed_product, copy, dot


@dataclass(frozen=True)
class Population:
    """All but `parameters` and `small_effects` have an entry or a row for each free parameter."""

    parameters: Quantity  # the fixed ones included
    slots: Indices  # among `parameters`
    bounds: Sequence[Bound]
    priors: Sequence[ShapedPrior]
    to_prior: Matrix  # `parameters` -> what each prior is about
    origin: Vector  # of the unbounded coordinates
    offsets: Quantity  # from the origin: base_offsets + from_z @ z + from_small @ small_effects
    base_offsets: Vector
    from_z: Matrix
    z: Quantity
    from_small: Matrix
    small_effects: Quantity


@inner
def forward_population(population: Population) -> tuple[float, float]:
    """Set the free parameters, and start their gradient. Returns the log prior and the log Jacobian."""
    parameters, offsets = population.parameters, population.offsets.values
    copy(offsets, population.base_offsets)
    add_product(offsets, population.from_z, population.z.values)
    add_product(offsets, population.from_small, population.small_effects.values)
    prior = log_jacobian = 0.0
    for i in range(len(offsets)):
        parameter = bounded(population.bounds[i], population.origin[i] + offsets[i])
        parameters.values[population.slots[i]] = parameter.value
        log_jacobian += parameter.log_jacobian
    for i in range(len(offsets)):
        weights = population.to_prior[i]
        density, derivative = log_prior(population.priors[i], dot(weights, parameters.values))
        prior += density
        add_scaled(parameters.gradient, derivative, weights)
    return prior, log_jacobian


@inner
def backward_population(population: Population) -> None:
    """Carry the gradient by the parameters back to their z and the small groupings' effects."""
    offsets = population.offsets
    for i in range(len(offsets.values)):
        parameter = bounded(population.bounds[i], population.origin[i] + offsets.values[i])
        by_parameter = population.parameters.gradient[population.slots[i]]
        offsets.gradient[i] += by_parameter * parameter.derivative + parameter.log_jacobian_derivative
    add_transposed_product(population.z.gradient, population.from_z, offsets.gradient)
    add_transposed_product(population.small_effects.gradient, population.from_small, offsets.gradient)
