"""Hamiltonian Monte Carlo on the whitened posterior.

Whitening makes a quarter turn the right length for a trajectory, so no U-turn search is needed and a
draw takes one to four gradients. Chains learn one metric together, at fixed points of the warm-up, so
the numbers do not depend on how many cores run them.
"""

from collections.abc import Sequence

import numpy as np

from hoggfit.arrays import Bools, Floats
from hoggfit.cores import blocks, parallel_map
from hoggfit.inference.centre import Centre
from hoggfit.inference.density import Density
from hoggfit.inference.samples import DEFAULT_TUNE, Progress, Samples, Settings
from hoggfit.kernels import trajectories
from hoggfit.kernels.trajectories import Metric, Plans, States

_MOST_STEPS = 200
_DISPERSION = 2.0  # of the chains' first population values, in posterior sds
_MOST_LEAPS, _LEAP_CHANCE = 16, 0.7  # for each draw; were it certain, two equal modes would just alternate
_CHEAP = 40_000  # nanoseconds a gradient, below which small steps cost the user nothing
# Shares of the warm-up, and whether the metric is learnt from each.
_WINDOWS = ((0.15, False), (0.2, True), (0.4, True), (0.25, False))
_FIRST_STEP, _SHORTEST_STEP = 0.5, 1e-4
_TURN = (1.1, 2.1)  # the range of a trajectory's length, around a quarter turn
_STEP_JITTER = (0.75, 1.1)  # so that no one step resonates with the posterior
_START_SHRINKS = (1.0, 0.3, 0.1, 0.0)  # of a chain's first offset, until its density is high enough:
_START_DROP = 10  # less than this far below the centre's, for each coordinate
# A batch of trajectories runs without Python. It is kept short and small.
_BATCH_NANOSECONDS, _BATCH_VALUES, _BATCH_LIMITS = 2e8, 2e5, (2, 250)
_MOST_SLOWNESS = 6


class _Chain:
    def __init__(
        self, centre: Centre, rng: np.random.Generator, stop: Bools, leaps: Sequence[Floats], is_far: bool
    ) -> None:
        """With `is_far` it starts beyond the leaps, so that R-hat can see if the modes do not mix."""
        arrangement = centre.density.arrangement
        self.density = Density(arrangement, centre.density.whitening)
        self.rng, self.stop, self.leaps, self.step, self.gradients = rng, stop, leaps, _FIRST_STEP, 0
        self._shape = arrangement.dimension, arrangement.width
        self._current = States.empty(1, *self._shape)
        self._move_to(np.zeros(arrangement.dimension), -np.inf, np.zeros(arrangement.dimension))
        offset = centre.scales * rng.standard_normal(arrangement.dimension)
        offset[arrangement.small : arrangement.core] *= _DISPERSION
        for start in [self.density.origin + sum(leaps)] * is_far + [self.density.origin]:
            floor = self.density(start)[0] - _START_DROP * arrangement.dimension
            if any(self._try(start + shrink * offset, floor) for shrink in _START_SHRINKS):
                break

    def _move_to(self, position: Floats, log_density: float, gradient: Floats) -> None:
        current = self._current
        current.position[0], current.gradient[0] = position, gradient
        current.log_density[0], current.values[0] = log_density, self.density.values

    def _try(self, position: Floats, threshold: float) -> bool:
        log_density, gradient = self.density(position)
        if accepted := log_density > threshold:
            self._move_to(position, log_density, gradient)
        return accepted

    def _leap(self, leap: Floats) -> None:
        """Try a move to the other mode, or back. It must cross the midpoint, to be its own reverse."""
        position, height = self._current.position[0], self._current.log_density[0]
        progress = (position - self.density.origin) @ leap / (leap @ leap) - 0.5
        if abs(progress) < 1 and self.rng.random() < _LEAP_CHANCE:
            self._try(position - np.sign(progress) * leap, height - self.rng.exponential())

    def run(self, count: int, metric: Metric) -> States:
        """Return the state after each of `count` trajectories."""
        rng, (shortest, longest) = self.rng, _TURN
        for index in rng.permutation(len(self.leaps))[:_MOST_LEAPS] if self.leaps else ():
            self._leap(self.leaps[index])
        lengths = rng.uniform(shortest, longest * metric.slowness, count)
        steps = np.ceil(lengths / (self.step * rng.uniform(*_STEP_JITTER, count)))
        plans = Plans(
            step=lengths / steps,
            steps=np.minimum(steps, _MOST_STEPS).astype(np.int64),
            log_uniform=-rng.exponential(size=count),
            momentum=rng.standard_normal((count, len(metric.scale))),
        )
        self.gradients += int(plans.steps.sum())
        states = States.empty(count, *self._shape)
        trajectories.run(self.density.target, metric, plans, self._current, states, self.stop)
        if self.stop[0]:
            raise InterruptedError
        return states


class Hamiltonian:
    def __init__(self, centre: Centre, settings: Settings, leaps: Sequence[Floats] = ()) -> None:
        self.arrangement = arrangement = centre.density.arrangement
        self._stop = np.zeros(1, dtype=bool)
        self._chains = [
            _Chain(centre, rng, self._stop, leaps, bool(leaps) and number % 2 == 1)
            for number, rng in enumerate(settings.generators(settings.chains))
        ]
        self._metric = Metric(centre.density.origin, centre.scales)
        self._folded = centre.density.folded
        affordable = min(_BATCH_NANOSECONDS / arrangement.cost, _BATCH_VALUES / arrangement.width)
        self._batch = 1 if leaps else int(np.clip(affordable, *_BATCH_LIMITS))
        self.tune = DEFAULT_TUNE * (1 + settings.care) if settings.tune is None else settings.tune
        rejection, longest_step = (0.05, 1.1) if arrangement.cost < _CHEAP else (0.12, 2.8)
        self._acceptance = 1 - rejection / 4**settings.care
        self._longest_step = longest_step / 2**settings.care
        progress = Progress(f"{arrangement.model.spec.name}: warming up", self.tune * settings.chains)
        for share, learns in _WINDOWS:
            if count := round(share * self.tune):
                self._warm(count, learns, progress)
        step = np.exp(np.mean([np.log(chain.step) for chain in self._chains]))
        for chain in self._chains:
            chain.step = step

    def _halt(self) -> None:
        self._stop[0] = True

    def _adapt_step(self, chain: _Chain, acceptance: Floats, earlier_batches: int) -> None:
        """Rejections grow about as the step squared. The corrections fade as the window goes on."""
        excess, count = (1 - acceptance.mean()) / (1 - self._acceptance), len(acceptance)
        change = np.clip(1 - excess, -4, 1) * 0.05 * count / np.sqrt(1 + earlier_batches * count / 10)
        chain.step = float(np.clip(chain.step * np.exp(change), _SHORTEST_STEP, self._longest_step))

    @np.errstate(all="ignore")
    def _warm(self, count: int, learns: bool, progress: Progress) -> None:
        metric = self._metric

        def warm(chain: _Chain) -> Floats:
            sums = np.zeros((4, self.arrangement.dimension))
            for number, batch in enumerate(blocks(count, min(max(5, count // 6), self._batch))):
                states = chain.run(batch.stop - batch.start, metric)
                self._adapt_step(chain, states.acceptance, number)
                signs = np.where(self._folded, np.sign(states.position), 1)
                position = (states.position * signs - metric.centre) / metric.scale
                gradient = states.gradient * signs * metric.scale
                sums += np.array([position, position**2, gradient, gradient**2]).sum(axis=1)
                progress.advance(len(position))
            return sums

        draws = count * len(self._chains)
        moments = np.sum(parallel_map(warm, self._chains, self._halt), axis=0) / draws
        if learns:
            self._metric = _learn_metric(metric, moments, draws)

    def lengthen(self, factor: float) -> None:
        self._metric = self._metric._replace(slowness=float(self._metric.slowness * factor))

    def sample(self, settings: Settings, positions: Floats | None = None) -> Samples:
        """Continue the chains. `positions`, (chains, draws, dimension + 1), receives each with its log
        density.
        """
        arrangement, shape, thin = self.arrangement, (len(self._chains), settings.draws), settings.thin
        values = np.empty((arrangement.width, *shape))
        diverging, accepted = np.empty(shape, dtype=bool), np.empty(shape)
        progress = Progress(f"{arrangement.model.spec.name}: sampling", diverging.size)
        kept = slice(thin - 1, None, thin)

        def draw(number: int) -> None:
            chain = self._chains[number]
            chain.gradients = 0
            for batch in blocks(settings.draws, max(1, self._batch // thin)):
                states = chain.run((batch.stop - batch.start) * thin, self._metric)
                progress.advance(batch.stop - batch.start)
                values[:, number, batch] = states.values[kept].T
                diverging[number, batch] = states.diverged.reshape(-1, thin).any(axis=1)
                accepted[number, batch] = states.acceptance.reshape(-1, thin).mean(axis=1)
                if positions is not None:
                    positions[number, batch, :-1] = states.position[kept]
                    positions[number, batch, -1] = states.log_density[kept]

        parallel_map(draw, range(len(self._chains)), self._halt)
        notes = {
            "tune": self.tune,
            "step": float(self._chains[0].step),
            "acceptance": float(accepted.mean()),
            "gradients_per_draw": sum(chain.gradients for chain in self._chains) / diverging.size,
        }
        flat = values.reshape(arrangement.width, -1)
        return Samples(*arrangement.split(flat), flat[-1], diverging, notes)


def _learn_metric(metric: Metric, moments: Floats, draws: int) -> Metric:
    """Match the variances of positions and gradients, which is exact for a Normal (Seyboldt, Carlson &
    Carpenter). `moments` are the mean and mean square of each, under `metric`.
    """
    position, position_square, gradient, gradient_square = moments
    floor = 2 / draws  # keeps the scale of a coordinate that has not moved
    position_variance = position_square - position**2 + floor
    gradient_variance = gradient_square - gradient**2 + floor
    ratio = np.nan_to_num((position_variance / gradient_variance) ** 0.25, nan=1.0, posinf=1.0)
    widest = np.sqrt(np.max(position_variance / ratio**2))
    widest_by_chance = 1 + np.sqrt(1.5 * np.log(len(position) + 1) / draws)
    centre = metric.centre + metric.scale * (position + np.nan_to_num(ratio**2 * gradient))
    return Metric(centre, metric.scale * ratio, float(np.clip(widest / widest_by_chance, 1, _MOST_SLOWNESS)))
