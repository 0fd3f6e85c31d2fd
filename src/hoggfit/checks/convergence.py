"""The gate: R-hat under 1.01, bulk and tail ESS over 400 for every parameter, and no divergences."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy import special

from hoggfit.arrays import Floats
from hoggfit.cores import blocks, parallel_map
from hoggfit.kernels import diagnostics
from hoggfit.kernels.jit import address
from hoggfit.model.names import effect_name
from hoggfit.posterior.draws import Draws

RHAT_LIMIT, ESS_FLOOR = 1.01, 400


@dataclass(frozen=True)
class Convergence:
    """Draws that do not vary give NaN, which fails the gate."""

    rhat_max: float
    ess_min: float
    divergences: int
    slowest: str
    efficiency: float  # the average ESS of a mean, per draw

    @property
    def faults(self) -> list[str]:
        if np.isnan(self.rhat_max + self.ess_min):
            return ["chains that do not move"]
        checks = {
            f"R-hat {self.rhat_max:.3f}": self.rhat_max < RHAT_LIMIT,
            f"ESS {self.ess_min:.0f} for {self.slowest}": self.ess_min > ESS_FLOOR,
            f"{self.divergences} divergence{'s' * (self.divergences > 1)}": self.divergences == 0,
        }
        return [fault for fault, holds in checks.items() if not holds]


def diagnose(values: Floats, chains: int) -> Floats:
    """Return R-hat and the bulk, tail and mean ESS of each row of (parameters, draws)."""
    length = values.shape[1] // chains // 2
    count = 2 * chains * length
    table = special.ndtri((np.arange(2 * count) / 2 + 1 - 3 / 8) / (count + 1 / 4))
    results = np.empty((len(values), diagnostics.RESULTS))

    def work(block: slice) -> None:
        by_chain = values[block].reshape(-1, chains, values.shape[1] // chains)
        halves = np.concatenate([by_chain[..., :length], by_chain[..., -length:]], axis=2).reshape(-1, count)
        order, room, spare = np.argsort(halves, axis=1), np.empty(3 * count), np.empty(count, dtype=np.int64)
        diagnostics.diagnose(
            address(halves), address(order), len(halves), 2 * chains, length,
            address(table), address(room), address(spare), address(results[block]),
        )  # fmt: skip

    parallel_map(work, blocks(len(values), 32))
    return results


def check_convergence(draws: Draws, fixed: Collection[str]) -> Convergence:
    named = {name: values for name, values in draws.parameters().items() if name not in fixed}
    for name in [name for term in draws.effects for name in term.correlation_names if name in named]:
        # Far from x's origin, intercepts and slopes correlate perfectly to the last digit.
        if np.median(np.abs(np.abs(named[name]) - 1)) < 1e-12:
            del named[name]
    names, results = (
        list(named),
        [diagnose(np.array(list(named.values())).reshape(-1, draws.count), draws.chains)],
    )
    for term in draws.effects:
        for index, column in enumerate(term.names):
            if term.root[:, index].any():
                names += [
                    f"{effect_name(term.prefix, column, term.factor)}[{level}]" for level in term.levels
                ]
                results.append(diagnose(term.values[:, index], draws.chains))
    rhat, bulk, tail, of_mean = np.vstack(results).T
    sizes = np.minimum(bulk, tail)
    efficiency = (
        float(np.nan_to_num(np.mean(of_mean), nan=draws.count) / draws.count) if draws.chains > 1 else 1.0
    )
    return Convergence(
        float(rhat.max()), float(sizes.min()), int(draws.diverging.sum()), names[np.argmin(sizes)], efficiency
    )
