"""Hamiltonian trajectories that follow a standard Normal exactly.

Whitened coordinates turn on circles, and the kicks carry only what is not Gaussian (split HMC,
Shahbaba et al. 2014). So the step need not shrink as coordinates are added. The group scales,
which come last, take plain leapfrog steps.
"""

import math

from hoggfit.kernels.jit import at, call, entry, floats, ints

# A plan gives each trajectory's step, its number of steps, and a log-uniform number to accept it by.
PLAN = 3
# An outcome is the log density, the chance of acceptance, and whether the trajectory diverged.
OUTCOME = 3
_DIVERGENCE = 1000.0  # the energy error at which Stan and PyMC call a trajectory divergent


@entry
def run(
    density: int, layout: int, values: int, width: int, size: int, turning: int, metric: int, state: int,
    count: int, plans: int, momenta: int, outcomes: int, states: int, stop: int,
) -> None:  # fmt: skip
    """Run `count` trajectories, writing the state after each to `states`.

    A state is the position, its gradient, the log density and the `width` parameter values.
    `state` holds the current one and room for a trial; `metric` holds the centres, then the scales.
    """
    length = 2 * size + 1 + width
    centre, scale, current, trial = (
        floats(metric),
        at(floats(metric), size),
        floats(state),
        state + 8 * length,
    )
    position, gradient = floats(trial), at(floats(trial), size)
    for index in range(count):
        plan, p = at(floats(plans), PLAN * index), at(floats(momenta), size * index)
        step = plan[0]
        cos, sin = math.cos(step), math.sin(step)
        start, error = -current[2 * size], 0.0
        for i in range(size):
            position[i], gradient[i] = current[i], current[size + i]
            start += 0.5 * p[i] * p[i]
        for _ in range(int(plan[1])):
            if ints(stop)[0]:
                return
            for i in range(turning):
                q = (position[i] - centre[i]) / scale[i]
                kicked = p[i] + 0.5 * step * (gradient[i] * scale[i] + q)
                turned = q * cos + kicked * sin
                position[i] = centre[i] + scale[i] * turned
                p[i] = kicked * cos - q * sin + 0.5 * step * turned
            for i in range(turning, size):
                p[i] += 0.5 * step * gradient[i] * scale[i]
                position[i] += step * p[i] * scale[i]
            call(density, layout, trial, trial + 8 * size, trial + 16 * size, 0)
            error = -position[2 * size] - start
            for i in range(size):
                p[i] += 0.5 * step * gradient[i] * scale[i]
                error += 0.5 * p[i] * p[i]
            if not error < _DIVERGENCE:
                break
        diverged = not abs(error) < math.inf or error >= _DIVERGENCE
        if not diverged and plan[2] < -error:
            for i in range(2 * size + 1):
                current[i] = position[i]
            for i in range(width):
                current[2 * size + 1 + i] = floats(values)[i]
        outcome = at(floats(outcomes), OUTCOME * index)
        outcome[0] = current[2 * size]
        outcome[1] = 0.0 if diverged else math.exp(min(0.0, -error))
        outcome[2] = 1.0 if diverged else 0.0
        for i in range(length):
            floats(states)[index * length + i] = current[i]
