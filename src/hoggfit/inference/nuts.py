"""nutpie's NUTS on the whitened density: slower than fixed trajectories, but it follows awkward shapes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.cores import core_count
from hoggfit.inference.centre import Centre
from hoggfit.inference.density import Density
from hoggfit.inference.samples import Samples, Settings

_TUNE = 600
_WORTH_THREADS = 100_000  # nanoseconds a gradient; on cheaper ones, threads only queue for the GIL


def sample_nuts(centre: Centre, settings: Settings) -> Samples:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    arrangement, whitening = centre.density.arrangement, centre.density.whitening

    def make_expand(*_: Any) -> Callable[[Floats], dict[str, Floats]]:
        density = Density(arrangement, whitening, prior_only=True)

        def expand(position: Floats) -> dict[str, Floats]:
            density(position)
            return {"quantities": density.values.copy()}

        return expand

    def start(seed: Any) -> Floats:
        return centre.density.origin + 0.5 * centre.scales * np.random.default_rng(seed).standard_normal(
            arrangement.dimension
        )

    outputs = [np.dtype(float)], [(arrangement.width,)], ["quantities"]
    compiled = from_pyfunc(
        arrangement.dimension,
        lambda: Density(arrangement, whitening),
        make_expand,
        *outputs,
        make_initial_point_fn=start,
    )
    tune = _TUNE if settings.tune is None else max(settings.tune, 10)
    running = nutpie.sample(
        compiled,
        draws=settings.draws * settings.thin,
        tune=tune,
        chains=settings.chains,
        cores=core_count() if arrangement.cost > _WORTH_THREADS else 1,
        seed=int(settings.generators(1)[0].integers(2**31)),
        target_accept=0.99,
        maxdepth=8,
        save_warmup=False,
        progress_bar=False,
        blocking=False,  # the blocking call would swallow Ctrl-C
    )
    try:
        trace = running.wait()
    except BaseException:
        running.cancel()
        raise
    kept = trace["posterior"]["quantities"].to_numpy()[:, settings.thin - 1 :: settings.thin]
    values = np.ascontiguousarray(kept.reshape(-1, arrangement.width).T)
    diverging = (
        trace["sample_stats"]["diverging"].to_numpy().reshape(settings.chains, -1, settings.thin).any(axis=2)
    )
    notes = {
        "tune": tune,
        "gradients_per_draw": float(trace["sample_stats"]["n_steps"].mean()) * settings.thin,
    }
    return Samples(*arrangement.split(values), values[-1], diverging, notes)
