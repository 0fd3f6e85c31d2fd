"""Hamiltonian Monte Carlo on the whitened posterior.

Whitening makes a quarter turn the right length for a trajectory, so no U-turn search is needed and a
draw takes one to four gradients. Chains learn one metric together, at fixed points of the warm-up, so
the numbers do not depend on how many cores run them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.cores import blocks, parallel_map
from hoggfit.inference.centre import Centre
from hoggfit.inference.density import Density
from hoggfit.inference.samples import DEFAULT_TUNE, Progress, Samples, Settings
from hoggfit.kernels import trajectories
from hoggfit.kernels.jit import address

_MOST_STEPS = 200
_DISPERSION = 2.0  # of the chains' first population values, in posterior sds
_MOST_LEAPS, _LEAP_CHANCE = 16, 0.7  # for each draw; were it certain, two equal modes would just alternate
_CHEAP = 40_000  # nanoseconds a gradient, below which small steps cost the user nothing
# Shares of the warm-up, and whether the metric is learnt from each.
_WINDOWS = ((0.15, False), (0.2, True), (0.4, True), (0.25, False))


@dataclass(frozen=True)
class Metric:
    centre: Floats
    scale: Floats
    slowness: float = 1.0  # the widest spread that the scales leave, which lengthens trajectories


class _Chain:
    def __init__(
        self,
        centre: Centre,
        rng: np.random.Generator,
        stop: np.ndarray,
        leaps: Sequence[Floats],
        is_far: bool,
    ) -> None:
        """With `is_far` it starts beyond the leaps, so that R-hat can see if the modes do not mix."""
        self.density = Density(centre.density.arrangement, centre.density.whitening)
        self.rng, self.stop, self.leaps, self.step, self.gradients = rng, stop, leaps, 0.5, 0
        a = self.density.arrangement
        self.state = np.zeros((2, 2 * a.dimension + 1 + a.width))
        self.state[0, 2 * a.dimension] = -np.inf
        offset = centre.scales * rng.standard_normal(a.dimension)
        offset[a.small : a.core] *= _DISPERSION
        for start in [self.density.origin + sum(leaps)] * is_far + [self.density.origin]:
            floor = self.density(start)[0] - 10 * a.dimension
            if any(self._try(start + shrink * offset, floor) for shrink in (1.0, 0.3, 0.1, 0.0)):
                break

    def _try(self, position: Floats, threshold: float) -> bool:
        value, gradient = self.density(position)
        if accepted := value > threshold:
            self.state[0] = np.concatenate([position, gradient, [value], self.density.values])
        return accepted

    def _leap(self, leap: Floats) -> None:
        """Try a move to the other mode, or back. It must cross the midpoint, to be its own reverse."""
        position, height = self.state[0, : len(leap)], self.state[0, 2 * len(leap)]
        progress = (position - self.density.origin) @ leap / (leap @ leap) - 0.5
        if abs(progress) < 1 and self.rng.random() < _LEAP_CHANCE:
            self._try(position - np.sign(progress) * leap, height - self.rng.exponential())

    def run(self, count: int, metric: Metric) -> tuple[Floats, Floats]:
        """Return the state after each of `count` trajectories, and their outcomes."""
        a, rng = self.density.arrangement, self.rng
        for index in rng.permutation(len(self.leaps))[:_MOST_LEAPS] if self.leaps else ():
            self._leap(self.leaps[index])
        lengths = rng.uniform(1.1, 2.1 * metric.slowness, count)
        steps = np.ceil(lengths / (self.step * rng.uniform(0.75, 1.1, count)))
        plans = np.column_stack(
            [lengths / steps, np.minimum(steps, _MOST_STEPS), -rng.exponential(size=count)]
        )
        self.gradients += int(plans[:, 1].sum())
        momenta, both = (
            rng.standard_normal((count, a.dimension)),
            np.concatenate([metric.centre, metric.scale]),
        )
        outcomes, states = np.zeros((count, trajectories.OUTCOME)), np.empty((count, self.state.shape[1]))
        trajectories.run(
            *self.density.handles, a.width, a.dimension, a.size, address(both), address(self.state),
            count, address(plans), address(momenta), address(outcomes), address(states), address(self.stop),
        )  # fmt: skip
        if self.stop[0]:
            raise InterruptedError
        return states, outcomes


class Hamiltonian:
    def __init__(self, centre: Centre, settings: Settings, leaps: Sequence[Floats] = ()) -> None:
        self.arrangement = a = centre.density.arrangement
        self._stop = np.zeros(1, dtype=np.int64)
        self._chains = [
            _Chain(centre, rng, self._stop, leaps, bool(leaps) and number % 2 == 1)
            for number, rng in enumerate(settings.generators(settings.chains))
        ]
        self._metric = Metric(centre.density.origin, centre.scales)
        self._folded = centre.density.folded
        self._batch = 1 if leaps else int(np.clip(min(2e8 / a.cost, 2e5 / a.width), 2, 250))
        self.tune = DEFAULT_TUNE * (1 + settings.care) if settings.tune is None else settings.tune
        self._acceptance = 1 - (0.05 if a.cost < _CHEAP else 0.12) / 4**settings.care
        self._longest = (1.1 if a.cost < _CHEAP else 2.8) / 2**settings.care
        progress = Progress(f"{a.model.spec.name}: warming up", self.tune * settings.chains)
        for share, learns in _WINDOWS:
            if count := round(share * self.tune):
                self._warm(count, learns, progress)
        step = np.exp(np.mean([np.log(chain.step) for chain in self._chains]))
        for chain in self._chains:
            chain.step = step

    def _halt(self) -> None:
        self._stop[0] = 1

    @np.errstate(all="ignore")
    def _warm(self, count: int, learns: bool, progress: Progress) -> None:
        metric, size = self._metric, self.arrangement.dimension

        def warm(chain: _Chain) -> Floats:
            sums = np.zeros((4, size))
            for number, batch in enumerate(blocks(count, min(max(5, count // 6), self._batch))):
                states, outcomes = chain.run(batch.stop - batch.start, metric)
                # Rejections grow about as the step squared.
                excess = (1 - outcomes[:, 1].mean()) / (1 - self._acceptance)
                change = (
                    np.clip(1 - excess, -4, 1) * 0.05 * len(states) / np.sqrt(1 + number * len(states) / 10)
                )
                chain.step = float(np.clip(chain.step * np.exp(change), 1e-4, self._longest))
                signs = np.where(self._folded, np.sign(states[:, :size]), 1)
                x, g = (
                    (states[:, :size] * signs - metric.centre) / metric.scale,
                    states[:, size : 2 * size] * signs * metric.scale,
                )
                sums += np.array([x, x**2, g, g**2]).sum(axis=1)
                progress.advance(len(states))
            return sums

        total = count * len(self._chains)
        x, xx, g, gg = np.sum(parallel_map(warm, self._chains, self._halt), axis=0) / total
        if learns:
            # Matching the spreads of draws and gradients is exact for a Normal (Seyboldt, Carlson &
            # Carpenter).
            spread_x, spread_g = xx - x**2 + 2 / total, gg - g**2 + 2 / total
            ratio = np.nan_to_num((spread_x / spread_g) ** 0.25, nan=1.0, posinf=1.0)
            left = np.sqrt(np.max(spread_x / ratio**2))
            noise = 1 + np.sqrt(1.5 * np.log(size + 1) / total)
            centre = metric.centre + metric.scale * (x + np.nan_to_num(ratio**2 * g))
            self._metric = Metric(centre, metric.scale * ratio, float(np.clip(left / noise, 1, 6)))

    def lengthen(self, factor: float) -> None:
        self._metric = replace(self._metric, slowness=self._metric.slowness * factor)

    def _kept(
        self, chain: _Chain, settings: Settings, progress: Progress
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        for batch in blocks(settings.draws, max(1, self._batch // settings.thin)):
            count = batch.stop - batch.start
            states, outcomes = chain.run(count * settings.thin, self._metric)
            progress.advance(count)
            yield (
                batch,
                states[settings.thin - 1 :: settings.thin],
                outcomes.reshape(count, settings.thin, -1),
            )

    def sample(self, settings: Settings, positions: Floats | None = None) -> Samples:
        """Continue the chains. `positions`, (chains, draws, dimension + 1), receives each with its log
        density.
        """
        a, shape = self.arrangement, (len(self._chains), settings.draws)
        values, diverging, accepted = (
            np.empty((a.width, *shape)),
            np.empty(shape, dtype=bool),
            np.empty(shape),
        )
        progress = Progress(f"{a.model.spec.name}: sampling", diverging.size)

        def draw(number: int) -> None:
            self._chains[number].gradients = 0
            for batch, states, outcomes in self._kept(self._chains[number], settings, progress):
                values[:, number, batch] = states[:, 2 * a.dimension + 1 :].T
                diverging[number, batch], accepted[number, batch] = (
                    outcomes[..., 2].any(axis=1),
                    outcomes[..., 1].mean(axis=1),
                )
                if positions is not None:
                    positions[number, batch, :-1], positions[number, batch, -1] = (
                        states[:, : a.dimension],
                        states[:, 2 * a.dimension],
                    )

        parallel_map(draw, range(len(self._chains)), self._halt)
        notes = {
            "tune": self.tune,
            "step": float(self._chains[0].step),
            "acceptance": float(accepted.mean()),
            "gradients_per_draw": sum(chain.gradients for chain in self._chains) / diverging.size,
        }
        flat = values.reshape(a.width, -1)
        return Samples(*a.split(flat), flat[-1], diverging, notes)
