"""Sample a model until it passes the gate or the budget of tries is spent."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hoggfit.checks.convergence import ESS_FLOOR, Convergence, check_convergence
from hoggfit.errors import InputError
from hoggfit.inference.arrangement import FEW_LEVELS, Arrangement
from hoggfit.inference.centre import NoFiniteStart
from hoggfit.inference.hmc import Hamiltonian
from hoggfit.inference.independence import sample_independently
from hoggfit.inference.modes import Modes, find_modes
from hoggfit.inference.nuts import sample_nuts
from hoggfit.inference.plain import sample_pymc
from hoggfit.inference.samples import Declined, Samples, Settings
from hoggfit.model.parts import Model
from hoggfit.posterior.draws import Draws
from hoggfit.results.effort import Attempt
from hoggfit.workflow.options import FitOptions

_ROWS_FOR_INDEPENDENCE = 2000  # on fewer, trajectories are as quick and mix better
_HOPELESS_RHAT, _POOR_RHAT = 1.7, 1.1
_NOTABLE_SHARE = 0.02
_KEPT_DRAWS = 1000  # longer runs are thinned to this, or to --draws if that is more

type Try = tuple[str, str, Settings, Callable[[Settings], Samples]]


@dataclass
class Sampling:
    model: Model
    options: FitOptions
    is_optional: bool = False  # a rung that the ladder can do without is given up sooner
    tries: list[Attempt] = field(default_factory=list)
    modes: Modes | None = None
    last: Convergence | None = None

    def run(self) -> tuple[Draws, Convergence]:
        """Return the draws of the first try that passes, or of the last."""
        log, draws = logging.getLogger("hoggfit"), None
        for sampler, reason, settings, sample in (
            self._pymc_tries() if self.options.sampler == "pymc" else self._fast_tries()
        ):
            log.info("%s: sampling with %s (%s)", self.model.spec.name, sampler, reason)
            started, draws = time.perf_counter(), None  # the failed draws may be large
            figures: dict[str, Any] = {}
            try:
                samples = sample(settings)
            except Declined as declined:
                faults = [str(declined)]
            else:
                missed = self._misses_a_mode(samples)
                draws = samples.in_user_units(self.model)
                self.last = last = check_convergence(draws, self.model.fixed)
                figures = samples.notes | {
                    "rhat_max": last.rhat_max,
                    "ess_min": last.ess_min,
                    "divergences": last.divergences,
                }
                faults = last.faults + ["a second mode that the chains did not reach"] * missed
                del samples
            seconds = time.perf_counter() - started
            self.tries.append(
                Attempt(
                    sampler, reason, settings.draws, settings.thin, faults, not faults, seconds, **figures
                )
            )
            if not faults:
                break
        assert draws is not None and self.last is not None
        return draws, self.last

    def _settings(self, effort: int = 1, care: int = 0) -> Settings:
        options = self.options
        thin = -(-options.draws * effort // max(options.draws, _KEPT_DRAWS))
        tune = None if options.tune is None else options.tune * 2**care
        return Settings(
            options.draws * effort // thin,
            options.chains,
            tune,
            (options.seed, 0, len(self.tries)),
            thin,
            care,
        )

    def _why(self, remedy: str) -> str:
        return f"{remedy}, after {' and '.join(self.tries[-1].faults)}"

    def _fast_tries(self) -> Iterator[Try]:
        try:
            modes = find_modes(Arrangement(self.model))
        except NoFiniteStart:
            raise InputError(
                f'Model "{self.model.spec.name}" gives the data no probability at its starting values. '
                "Check that the curve stays within the response's range and that --prior fixes "
                "nothing impossible."
            ) from None
        self.modes = modes
        reason = (
            "group effects are whitened given their scales"
            if self.model.varying
            else "whitened at the posterior's mode"
        )
        if not self.model.varying and not modes.leaps and self.model.n_rows >= _ROWS_FOR_INDEPENDENCE:
            why = "many rows and no groups, so the posterior is nearly Gaussian"
            yield (
                "independence",
                why,
                self._settings(),
                lambda settings: sample_independently(modes.dominant, settings),
            )
            reason = self._why("the posterior is not Gaussian enough")

        def hamiltonian(settings: Settings) -> Samples:
            chains.append(Hamiltonian(modes.dominant, settings, modes.leaps))
            return chains[-1].sample(settings)

        chains: list[Hamiltonian] = []
        yield "hmc", reason, self._settings(), hamiltonian
        if not (self._diverged or self._is_hopeless):
            yield "hmc", self._why("more draws"), self._settings(self._effort()), chains[-1].sample
        if (
            self.is_optional and self.model.likelihood.limits
        ):  # its rows are dear, and its ridge may have no end
            return
        if self.model.varying:
            self.modes = modes = find_modes(Arrangement(self.model, 2 * FEW_LEVELS))
        yield "hmc", self._why("smaller steps"), self._settings(2, care=1), hamiltonian
        if self._is_hopeless:
            return
        if self._diverged:
            yield "hmc", self._why("much smaller steps"), self._settings(2, care=2), hamiltonian
        else:
            chains[-1].lengthen(2)
            yield "hmc", self._why("longer trajectories and more draws"), self._settings(8), chains[-1].sample
        if self.is_optional or modes.leaps:  # NUTS makes no leaps, so it would pass on one mode
            return
        yield (
            "nuts",
            self._why("trajectories that adapt their length"),
            self._settings(2),
            lambda settings: sample_nuts(modes.dominant, settings),
        )

    def _pymc_tries(self) -> Iterator[Try]:
        def sample(centred: bool) -> Callable[[Settings], Samples]:
            return lambda settings: sample_pymc(self.model, settings, centred)

        # Centred effects suit groups with many rows, and non-centred ones groups with few.
        centred = (
            bool(self.model.varying)
            and min(self.model.n_rows / len(t.levels) for t in self.model.varying) > 50
        )
        yield "pymc", "asked for with --sampler pymc", self._settings(), sample(centred)
        yield "pymc", self._why("more draws and smaller steps"), self._settings(2, care=1), sample(centred)
        if self.model.varying:
            yield (
                "pymc",
                self._why("the other parameterisation"),
                self._settings(2, care=2),
                sample(not centred),
            )
        yield (
            "pymc",
            self._why("yet more draws and smaller steps"),
            self._settings(4, care=2),
            sample(centred),
        )

    @property
    def _diverged(self) -> bool:
        return self.last is not None and self.last.divergences > 0

    @property
    def _is_hopeless(self) -> bool:
        """Chains that still sit apart, or do not move, are not helped by more of the same."""
        limit = _POOR_RHAT if self.is_optional else _HOPELESS_RHAT
        return self.last is not None and not self.last.rhat_max < limit

    def _misses_a_mode(self, samples: Samples) -> bool:
        if self.modes is None or self.modes.rival is None or self.modes.rival_share < _NOTABLE_SHARE:
            return False
        return self.modes.share_near_rival(samples.population) < self.modes.rival_share / 10

    def _effort(self) -> int:
        assert self.last is not None
        return int(np.clip(np.nan_to_num(np.ceil(2.5 * ESS_FLOOR / self.last.ess_min), nan=2), 2, 4))
