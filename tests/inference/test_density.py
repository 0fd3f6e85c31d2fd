"""The compiled density and gradient against PyMC's, for every likelihood and structure."""

import numpy as np
import pytest
from ladders import every_response, problem, roles_of, weights_of, with_limits, with_zeros
from pace import slow_except

from hoggfit.distributions.family import families
from hoggfit.inference.arrangement import Arrangement
from hoggfit.inference.modes import find_modes
from hoggfit.inference.samples import Samples
from hoggfit.model.names import effect_name
from hoggfit.model.pymc_model import pymc_model
from hoggfit.model.recipe import Recipe

ALL_PRIORS = (
    "Intercept ~ Laplace(0, 2); x ~ Uniform(-3, 3); t ~ HalfNormal(1); c[b] ~ Cauchy(0, 1); c[c] = 0.1;"
    "sigma ~ InverseGamma(3, 2); nu ~ Exponential(0.1); sd(1|g) ~ Gamma(2, 3); sd(x|g) ~ HalfCauchy(1);"
    "cor(1,x|g) ~ LKJ(3); sd(1|h) ~ LogNormal(-1, 1); sd(1|k) ~ StudentT(4, 0.2, 1)"
)
CASES = {
    **{name: (f"{name} ~ x + c + (1 | g)", f"{name}+hierarchical", roles_of(name)) for name in families()},
    **{
        f"weighted {name}": (f"{name} ~ x", name, roles_of(name) | weights_of(name))
        for name in families()
        if weights_of(name)
    },
    "extra zeros": ("negative_binomial ~ x; zi ~ t + (1 | g)", "negative_binomial", {"weights": "w"}),
    "hurdle on logs": ("gamma ~ x", "log_y+hurdle+varying_zeros+heteroscedastic", {}),
    "hurdle with ones": ("ones ~ x; coi ~ t", "beta+hurdle", {}),
    "limits": ("normal ~ x + (1 | g)", "heteroscedastic+hierarchical", {}),
    "limits on counts": ("poisson ~ x", "poisson", {"exposure": "exposure"}),
    "varying phi in a unit": ("tweedie ~ x; phi ~ t", "tweedie", {}),
    "stated phi": ("tweedie ~ x; power ~ t", "tweedie", {"prior": "phi ~ Gamma(2, 1)"}),
    "stated thresholds": (
        "ordinal ~ x + t",
        "ordinal",
        {
            "link": "probit",
            "prior": "; ".join(f"threshold[{k}|{k + 1}] ~ Normal({k - 2}, 2)" for k in range(1, 5)),
        },
    ),
    "known errors": ("mixture ~ x", "mixture+heteroscedastic", {"se": "se"}),
    "no scatter": ("normal ~ x", "student_t", {"se": "se", "prior": "sigma = 0"}),
    "log link": ("gamma ~ x", "laplace+log_link", {}),
    "log response": ("gamma ~ x", "student_t+log_y+heteroscedastic", {}),
    "three slopes": ("normal ~ x + (1 + x + t | k)", "hierarchical", {}),
    "independent": ("normal ~ x + (1 + x || k)", "hierarchical", {}),
    "nested": ("normal ~ x + (1 | g/h/c)", "hierarchical", {}),
    "crossed": ("normal ~ x + (1 + x | k) + (1 | g:h) + (1 | c)", "hierarchical", {}),
    "own spreads": ("normal ~ x + (1 | c) + (1 | gr(c:g, by=c))", "hierarchical", {}),
    "scale groups": (
        "laplace ~ x + (1 + x | g); sigma ~ x + (1 + x | g)",
        "laplace+heteroscedastic+hierarchical",
        {},
    ),
    "many levels": ("normal ~ x + k + (1 | g)", "heteroscedastic+hierarchical", {}),
    "unpooled": ("normal ~ 0 + (1 + x | g)", "unpooled", {}),
    "rounded": ("trials ~ x", "student_t", {}),
    "rounded, with a fan": ("trials ~ x", "heteroscedastic", {}),
    "curve": ("gamma ~ a * exp(b * x) + t^d; a ~ 1 + (1 | g); b ~ 1; d ~ 1", "hierarchical", {}),
    "probit, with an offset": (
        "bernoulli ~ x + offset(se) + (1 | g)",
        "bernoulli+hierarchical",
        {"link": "probit"},
    ),
    "cloglog": ("beta ~ x; phi ~ t + offset(se) + (1 | g)", "beta", {"link": "cloglog"}),
    "identity link": (
        "trials ~ t; alpha ~ x",
        "negative_binomial",
        {"link": "identity", "exposure": "exposure"},
    ),
    "varying tails": ("student_t ~ x; nu ~ t + (1 | g)", "student_t+heteroscedastic", {}),
    "varying background": ("mixture ~ x; outlier_share + outlier_mean + outlier_sd ~ t", "mixture", {}),
    "every prior": (
        "normal ~ x + t + c + (1 + x | g) + (1 | h) + (1 | k)",
        "student_t+hierarchical",
        {"prior": ALL_PRIORS},
    ),
    "beta priors": (
        "mixture ~ x + (1 | g)",
        "mixture+hierarchical",
        {"prior": "x ~ Beta(2, 3); outlier_share ~ Beta(1.5, 9); sd(1|g) ~ Beta(3, 1.2)"},
    ),
}
QUICK = [
    *families(),
    "weighted gamma",
    "extra zeros",
    "limits",
    "stated thresholds",
    "known errors",
    "three slopes",
]
QUICK += ["nested", "crossed", "own spreads", "scale groups", "unpooled", "rounded", "curve", "every prior"]


def pymc_point(density, position):
    """The values of PyMC's random variables at a whitened position: they are the stored draws."""
    arrangement = density.arrangement
    density(position)
    values = density.values.copy()[:, None]
    draws = Samples(*arrangement.split(values), values[-1], np.zeros((1, 1), bool)).in_user_units(
        arrangement.model
    )
    point = {name: each[0] for name, each in draws.parameters().items()}
    for term in draws.effects:
        point |= {
            effect_name(term.prefix, n, term.factor): term.values[:, j, 0] for j, n in enumerate(term.names)
        }
    return point


@pytest.mark.parametrize("case", slow_except(CASES, *QUICK))
def test_density_and_gradient_equal_pymcs(case):
    import pytensor
    from pymc.model.transform.conditioning import remove_value_transforms

    formula, name, options = CASES[case]
    data = with_zeros(every_response()) if "zeros" in case or "hurdle" in case else every_response()
    if "limits" in case:
        data, limits = with_limits(data, formula.split()[0])
        options = options | limits
    model = problem(data, formula, models=name, **options).builder.build(Recipe.parse(name))
    centre = find_modes(Arrangement(model)).dominant
    density, built = centre.density, pymc_model(model)
    built.rvs_to_initial_values = dict.fromkeys(built.rvs_to_initial_values)
    built = remove_value_transforms(built)
    inputs, logp = built.value_vars, built.logp()
    theirs = pytensor.function(inputs, [logp, *pytensor.grad(logp, inputs)], mode="FAST_COMPILE")

    def flat(position):
        point = pymc_point(density, position)
        return np.concatenate([np.ravel(point[variable.name]) for variable in inputs])

    def jacobian(position):
        steps = 1e-5 * np.eye(len(position))
        return np.array([flat(position + step) - flat(position - step) for step in steps]) / 2e-5

    def log_volume(position):
        return np.linalg.slogdet(jacobian(position))[1]

    rng, constants = np.random.default_rng(0), []
    for reach in (0.3, 1.0, 4.0):
        position = density.origin + reach * centre.scales * rng.standard_normal(len(density.origin))
        point = pymc_point(density, position)
        height, *slopes = theirs(*(point[variable.name] for variable in inputs))
        ours, gradient = density(position)
        constants.append(ours - height - log_volume(position))
        direction = rng.standard_normal(len(position))
        direction /= np.linalg.norm(direction)
        # To fourth order, as the volume bends sharply where a group sd is near zero.
        heights = [log_volume(position + 1e-3 * step * direction) for step in (-2, -1, 1, 2)]
        bend = np.dot([1, -8, 8, -1], heights) / 12e-3
        expected = (
            direction @ jacobian(position) @ np.concatenate([np.ravel(slope) for slope in slopes]) + bend
        )
        assert gradient @ direction == pytest.approx(expected, rel=1e-4, abs=1e-4)
    assert np.ptp(constants) < 1e-5
