"""A least-squares fit of a curve with no starting values, from which its starts and priors come."""

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.distributions.prior import Prior
from hoggfit.distributions.prior_scale import PriorScale
from hoggfit.errors import InputError
from hoggfit.model.likelihood import Likelihood

_ROWS, _GUESSES, _DESCENTS, _SOLUTIONS = 500, 3000, 12, 4


def fit_curve(
    likelihood: Likelihood, data: dict[str, Floats], stated: dict[str, Prior | float | None]
) -> list[dict[str, PriorScale]]:
    """Return the distinct solutions that fit best, descending from many guesses at the magnitudes."""
    from scipy.optimize import least_squares

    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(data["y"]))[:_ROWS])
    data = {name: values[rows] for name, values in data.items()}
    names, y = likelihood.locations, data["y"]
    y_size = float(np.abs(y).max()) or 1.0

    def misfit(values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            mu = likelihood.location(dict(zip(names, values, strict=True)), data) * data.get("trials", 1.0)
            return np.clip(np.nan_to_num((mu - y) / y_size, nan=1e30), -1e30, 1e30)

    guesses = np.array([_guesses(stated[name], _magnitudes(likelihood, data), rng) for name in names])
    errors = np.broadcast_to(misfit(guesses[:, :, None]), (_GUESSES, len(y)))
    # A guess with the right shape but the wrong height or offset is as good a start as a close one.
    shapes = errors + y / y_size
    shapes = shapes - shapes.mean(axis=1, keepdims=True)
    likeness = np.abs(shapes @ (y - y.mean())) / (np.linalg.norm(shapes, axis=1) + 1e-300)
    chosen = [*np.argsort((errors**2).sum(axis=1))[:_DESCENTS], *np.argsort(-likeness)[:_DESCENTS]]
    moving = np.array([not isinstance(stated[name], float) for name in names])
    lower, upper = np.array([_bounds(stated[name]) for name in names]).T

    def descend(guess: Floats) -> tuple[float, Floats, Floats]:
        def expand(relative: Floats) -> Floats:
            values = guess.copy()
            values[moving] = np.abs(guess[moving]) * relative
            return values

        size = np.abs(guess[moving])
        bounds = lower[moving] / size, upper[moving] / size
        with np.errstate(all="ignore"):
            found = least_squares(
                lambda r: misfit(expand(r)), np.sign(guess[moving]), bounds=bounds, x_scale="jac", max_nfev=60
            )
            # The change in each parameter that moves the curve by the response's own spread.
            leverage = np.zeros(len(guess))
            leverage[moving] = (
                size * np.linalg.norm(y - y.mean()) / y_size / np.linalg.norm(found.jac, axis=0)
            )
        return found.cost, expand(found.x), np.nan_to_num(leverage, posinf=0.0)

    fits = [descend(guesses[:, index]) for index in [*chosen, *range(_DESCENTS // 2)]]
    lowest = min(cost for cost, _, _ in fits)
    if lowest > 1e20:
        raise InputError(
            f'The curve "{likelihood.curve and likelihood.curve.text}" is not finite on every row for any '
            "values tried. Check its logs, roots and divisions, or point to plausible values with --prior."
        )
    # Mirror-image solutions fit alike; the one with the fewest negative values goes first.
    solutions: list[dict[str, PriorScale]] = []
    ties = [fit for fit in fits if fit[0] <= lowest * (1 + 1e-4)]
    for _, values, leverage in sorted(ties, key=lambda fit: (int((fit[1] < 0).sum()), fit[0])):
        units = np.maximum(np.abs(values), np.minimum(leverage, 100 * np.abs(guesses).max(axis=1)))
        found = {
            n: PriorScale(float(v), float(u) or 1.0, 1.0, 1.0)
            for n, v, u in zip(names, values, units, strict=True)
        }
        if all(
            any(abs(found[n].centre - old[n].centre) > 0.05 * old[n].unit for n in names) for old in solutions
        ):
            solutions.append(found)
    return solutions[:_SOLUTIONS]


def _magnitudes(likelihood: Likelihood, data: dict[str, Floats]) -> list[float]:
    def typical(values: Floats) -> list[float]:
        return [float(size) for size in (np.median(np.abs(values)), np.ptp(values)) if size > 0]

    heights = typical(data["y"] / data.get("exposure", data.get("trials", 1.0))) or [1.0]
    widths = [size for values in likelihood.curve_inputs(data).values() for size in typical(values)] or [1.0]
    per_width = [1 / width for width in widths]
    slopes = [heights[0] * size for size in per_width]
    # Each kind of magnitude is equally likely, however many columns there are.
    return [size for kind in ([1.0], heights, widths, per_width, slopes) for size in np.resize(kind, 12)]


def _guesses(prior: Prior | float | None, magnitudes: list[float], rng: np.random.Generator) -> Floats:
    if isinstance(prior, float):
        return np.full(_GUESSES, prior)
    signs = np.where(rng.random(_GUESSES) < 0.8, 1, -1)
    guesses = signs * rng.choice(magnitudes, _GUESSES) * rng.lognormal(0, 0.7, _GUESSES)
    if prior is None:
        return guesses
    canonical = prior.canonical()
    guesses[::2] = canonical.location + canonical.scale * rng.standard_normal(_GUESSES // 2)
    return np.array([prior.inside(guess) for guess in guesses])


def _bounds(prior: Prior | float | None) -> tuple[float, float]:
    return (prior.lower, prior.upper) if isinstance(prior, Prior) else (-np.inf, np.inf)
