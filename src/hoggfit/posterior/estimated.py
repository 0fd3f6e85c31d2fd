"""What a fit holds: all that is needed to predict, with nothing of the training table."""

from dataclasses import dataclass, field

import pandas as pd

from hoggfit.arrays import Floats
from hoggfit.design import Design, Encoding
from hoggfit.distributions.family import Family
from hoggfit.documents import Json
from hoggfit.kernels.tape import Tape
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.specification import Specification
from hoggfit.posterior.draws import Draws
from hoggfit.posterior.rows import RowDraws
from hoggfit.results.checks import Checks
from hoggfit.results.record import PosteriorRecord, Record


@dataclass(eq=False, kw_only=True)
class Estimated:
    """What least squares and the Bayesian models share. The first is specified as the plain Normal model."""

    name: str
    encoding: Encoding
    spec: Specification
    prob: float
    record: Record
    priors: dict[str, str] = field(default_factory=dict)
    rows: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None

    @property
    def family(self) -> Family:
        return self.spec.family

    @property
    def likelihood(self) -> Likelihood:
        return self.spec.likelihood

    @property
    def converged(self) -> bool:
        return self.record.converged

    @property
    def of_limits(self) -> str | None:
        """What to say of a model with censoring or truncation."""
        limits = self.likelihood.limits
        kinds = ["uncensored"] * limits.is_censored + ["untruncated"] * limits.is_truncated
        name = self.encoding.response_name
        return f"Estimates and predictions are for the {', '.join(kinds)} {name}." if kinds else None

    def summary(self) -> Json:
        return self.record.summary() | {"priors": self.priors}

    def params(self) -> dict[str, str]:
        record = self.record
        params = {
            "model_type": self.name,
            "formula": self.encoding.formula.text,
            "link": None if self.likelihood.curve else self.likelihood.link.name,
            "n_features": record.n_features,
            "centering": record.centering,
            "sampler": record.sampler,
            "sampler_reason": record.sampler_reason,
            **record.settings,
            **self.encoding.roles.given,
            "priors": "; ".join(f"{name} ~ {text}" for name, text in self.priors.items()),
        }
        return {key: str(value) for key, value in params.items() if value not in (None, "")}


@dataclass(eq=False, kw_only=True)
class Sampled(Estimated):
    record: PosteriorRecord
    draws: Draws
    tape: Tape

    @property
    def checks(self) -> Checks:
        assert self.record.checks is not None, "an export has none"
        return self.record.checks

    @property
    def is_balanced(self) -> bool:
        """Whether it has a mean, with no bias against the training rows' totals."""
        balance = self.checks.balance
        return self.record.mean_exists and balance is not None and not balance.is_biased

    @property
    def why_no_mean(self) -> str | None:
        name = self.encoding.response_name
        if self.record.mean_withheld:
            return f"the mean of {name} is nothing like the data's own, so it is withheld"
        return (
            None
            if self.record.mean_exists
            else f"the mean of {name} does not exist, as the tails are too heavy"
        )

    @property
    def parameters(self) -> dict[str, Floats]:
        """Return the draws, (chains, draws), of all but the group effects."""
        return {
            name: values.reshape(self.draws.chains, -1) for name, values in self.draws.parameters().items()
        }

    def pointwise(self) -> Floats:
        """Return the training rows' scores by which models are compared."""
        assert self.rows is not None
        return self.rows["elpd_group" if "elpd_group" in self.rows else "elpd_loo"].to_numpy()

    def row_draws(self, design: Design, draws: int | None = None) -> RowDraws:
        return RowDraws(self.spec, self.draws.thinned(draws or self.draws.count), design)
