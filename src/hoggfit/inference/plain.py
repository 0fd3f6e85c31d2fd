"""Plain `pm.sample` on the PyMC model."""

import logging
import warnings

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.cores import core_count
from hoggfit.inference.samples import Samples, Settings
from hoggfit.model.parts import Model

_TUNE = 1000


def sample_pymc(model: Model, settings: Settings, centred: bool) -> Samples:
    import pymc as pm

    from hoggfit.model.pymc_model import pymc_model

    logging.getLogger("pymc").setLevel(logging.ERROR)
    built = pymc_model(model, centred=centred)
    priors = [variable for variable in built.free_RVs if not variable.ndim]
    with built:
        pm.Deterministic(
            "log prior",
            sum((pm.logp(v.owner.clone().default_output(), v) for v in priors), pm.math.constant(0.0)),
        )
    tune = _TUNE if settings.tune is None else max(settings.tune, 10)
    with warnings.catch_warnings(action="ignore"):  # the gate reports what matters
        trace = pm.sample(
            draws=settings.draws * settings.thin,
            tune=tune,
            chains=settings.chains,
            cores=core_count(),
            random_seed=int(settings.generators(1)[0].integers(2**31)),
            target_accept=1 - 0.15 / 4**settings.care,
            model=built,
            progressbar=False,
            compute_convergence_checks=False,
        )
    if trace["posterior"].sizes["draw"] < settings.draws * settings.thin:
        raise KeyboardInterrupt  # PyMC swallows it and returns the draws so far

    def draws_of(name: str) -> Floats:
        kept = trace["posterior"][name].to_numpy()[:, settings.thin - 1 :: settings.thin]
        return np.ascontiguousarray(
            np.moveaxis(kept.reshape(settings.chains * settings.draws, *kept.shape[2:]), 0, -1)
        )

    effects, roots = (
        [draws_of(f"{kind} {i}") for i in range(len(model.varying))] for kind in ("effects", "root")
    )
    diverging = (
        trace["sample_stats"]["diverging"].to_numpy().reshape(settings.chains, -1, settings.thin).any(axis=2)
    )
    notes = {
        "tune": tune,
        "gradients_per_draw": float(trace["sample_stats"]["n_steps"].mean()) * settings.thin,
    }
    return Samples(draws_of("population"), effects, roots, draws_of("log prior"), diverging, notes)
