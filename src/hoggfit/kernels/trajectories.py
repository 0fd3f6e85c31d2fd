"""Hamiltonian trajectories that follow a standard Normal exactly.

Whitened coordinates turn on circles, and the kicks carry only what is not Gaussian (split HMC,
Shahbaba et al. 2014). So the step need not shrink as coordinates are added. The group scales,
which come last, take plain leapfrog steps.
"""

import math
from typing import NamedTuple

import numpy as np

from hoggfit.arrays import Bools, Ints
from hoggfit.kernels.density import call_log_density
from hoggfit.kernels.jit import entry, inline
from hoggfit.kernels.records import Handle, Matrix, Vector
from hoggfit.kernels.vectors import copy, dot

_DIVERGENCE = 1000.0  # the energy error at which Stan and PyMC call a trajectory divergent


class Target(NamedTuple):
    function: Handle  # the compiled log density
    posterior: Handle
    values: Vector  # where the log density leaves the parameters' values
    whitened: int  # how many of the coordinates are, and so turn


class Metric(NamedTuple):
    centre: Vector
    scale: Vector
    slowness: float = 1.0  # the widest sd that the scales leave, which lengthens trajectories


class Plans(NamedTuple):
    """The random choices of each trajectory."""

    step: Vector
    steps: Ints
    log_uniform: Vector  # to accept it by
    momentum: Matrix  # overwritten


class States(NamedTuple):
    """A chain's states, and how the trajectory that led to each one fared."""

    position: Matrix
    gradient: Matrix
    log_density: Vector
    values: Matrix
    acceptance: Vector
    diverged: Bools

    @classmethod
    def empty(cls, count: int, dimension: int, width: int) -> "States":
        return cls(
            position=np.empty((count, dimension)),
            gradient=np.empty((count, dimension)),
            log_density=np.empty(count),
            values=np.empty((count, width)),
            acceptance=np.empty(count),
            diverged=np.empty(count, dtype=bool),
        )


@inline
def _kick_and_move(
    metric: Metric, turning: int, step: float, position: Vector, gradient: Vector, momentum: Vector
) -> None:
    """Take a step, but for the half kick that needs the gradient at its end."""
    centre, scale, cos, sin = metric.centre, metric.scale, math.cos(step), math.sin(step)
    for i in range(turning):
        standard = (position[i] - centre[i]) / scale[i]
        kicked = momentum[i] + 0.5 * step * (gradient[i] * scale[i] + standard)
        turned = standard * cos + kicked * sin
        position[i] = centre[i] + scale[i] * turned
        momentum[i] = kicked * cos - standard * sin + 0.5 * step * turned
    for i in range(turning, len(position)):
        momentum[i] += 0.5 * step * gradient[i] * scale[i]
        position[i] += step * momentum[i] * scale[i]


@inline
def _copy_state(target: States, place: int, source: States, source_place: int) -> None:
    copy(target.position[place], source.position[source_place])
    copy(target.gradient[place], source.gradient[source_place])
    copy(target.values[place], source.values[source_place])
    target.log_density[place] = source.log_density[source_place]


@entry
def run(target: Target, metric: Metric, plans: Plans, current: States, states: States, stop: Bools) -> None:
    """Move the one state of `current` by each plan in turn, and fill `states`. `stop[0]` ends it early."""
    for index in range(len(plans.step)):
        step, momentum = plans.step[index], plans.momentum[index]
        position, gradient = states.position[index], states.gradient[index]
        copy(position, current.position[0])
        copy(gradient, current.gradient[0])
        log_density = current.log_density[0]
        first_energy, error = 0.5 * dot(momentum, momentum) - log_density, 0.0
        for _ in range(plans.steps[index]):
            if stop[0]:
                return
            _kick_and_move(metric, target.whitened, step, position, gradient, momentum)
            log_density = call_log_density(target.function, (target.posterior, position, gradient))
            error = -log_density - first_energy
            for i in range(len(momentum)):
                momentum[i] += 0.5 * step * gradient[i] * metric.scale[i]
                error += 0.5 * momentum[i] * momentum[i]
            if not error < _DIVERGENCE:
                break
        states.diverged[index] = diverged = not -math.inf < error < _DIVERGENCE
        states.acceptance[index] = 0.0 if diverged else math.exp(min(0.0, -error))
        if not diverged and plans.log_uniform[index] < -error:
            states.log_density[index] = log_density
            copy(states.values[index], target.values)
            _copy_state(current, 0, states, index)
        else:
            _copy_state(states, index, current, 0)
