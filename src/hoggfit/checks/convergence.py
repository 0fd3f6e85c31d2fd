"""The gate: R-hat under 1.01, bulk and tail ESS over 400 for every parameter, and no divergences."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from hoggfit.kernels.diagnostics import diagnose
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
