"""A fitted model: all that is needed to predict, with nothing of the training data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.errors import InputError
from hoggfit.families.base import Family
from hoggfit.families.location_scale import LocationScale
from hoggfit.formula import Design, Encoding
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.spec import Spec
from hoggfit.model.tape import Tape
from hoggfit.posterior import netcdf, store
from hoggfit.posterior.draws import Draws
from hoggfit.posterior.predicting import Predicts, Source, as_table
from hoggfit.posterior.record import Recorded
from hoggfit.posterior.rows import RowDraws, keyed_generator


@dataclass(eq=False)
class OlsFit(Recorded):
    """Least squares: a yardstick for the Bayesian models, with no posterior to predict from."""

    def save(self, folder: str | Path) -> None:
        store.save(Path(folder), self)


@dataclass(eq=False)
class Fit(Recorded, Predicts):
    draws: Draws
    tape: Tape
    training: Design | None = field(default=None, kw_only=True, repr=False)  # only until stored or pickled

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"training": None}

    @cached_property
    def spec(self) -> Spec:
        return Spec.parse(self.name)

    @property
    def family(self) -> Family:
        return self.spec.family

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood.of(self.spec, self.encoding)

    @property
    def members(self) -> tuple[Sequence["Fit"], Floats]:
        return [self], np.ones(1)

    @property
    def mean_exists(self) -> bool:
        return bool(self.record["mean_exists"])

    @property
    def parameters(self) -> dict[str, Floats]:
        """Return the draws, (chains, draws), of all but the group effects."""
        return {
            name: values.reshape(self.draws.chains, -1) for name, values in self.draws.parameters().items()
        }

    @cached_property
    def noise(self) -> Floats | None:
        """One standardised error for each draw, at evenly spaced probabilities, shared by all rows."""
        if not isinstance(self.family, LocationScale):
            return None
        count = self.draws.count
        return self.family.noise_quantile(
            self.draws.scalars, (keyed_generator("noise").permutation(count) + 0.5) / count
        )

    @cached_property
    def only_mu_varies(self) -> bool:
        """Whether the likelihood's other parameters are known well enough to sway a CDF little."""
        limit = 0.15 if self.family.is_discrete else 0.05
        vague = any(values.std() > limit * abs(values.mean()) for values in self.draws.scalars.values())
        return not vague and "sigma" not in self.draws.coefficients

    @property
    def strata(self) -> int:
        """How many draws stand for all in a CDF. A new group can make "mu" the main source of spread."""
        return 512 if not self.only_mu_varies else 64 if self.draws.effects else 16

    def pointwise(self) -> Floats:
        """Return the training rows' scores by which models are compared."""
        assert self.rows is not None
        return self.rows["elpd_group" if "elpd_group" in self.rows else "elpd_loo"].to_numpy()

    def row_draws(self, design: Design, draws: int | None = None) -> RowDraws:
        return RowDraws(self.spec, self.draws.thinned(draws or self.draws.count), design)

    def save(self, folder: str | Path) -> None:
        store.save(Path(folder), self, self.draws, {"tape": self.tape.to_json()})

    @staticmethod
    def load(folder: str | Path) -> "Fit":
        fit = load_fit(folder)
        if not isinstance(fit, Fit):
            raise InputError(
                '"ols" has no posterior to predict from. Choose a Bayesian model, such as "normal".'
            )
        return fit

    def pymc_model(self, data: Source | None = None) -> Any:
        """Return the PyMC model. A stored fit needs its training `data` again."""
        from hoggfit.model.build import Builder
        from hoggfit.model.pymc_model import pymc_model
        from hoggfit.model.statements import Statements

        builder = Builder(self._training_design(data), Statements.parse(self.record["settings"]["prior"]))
        return pymc_model(
            builder.build(self.spec, self.record.get("curve_solution", 0)), self.encoding.response_name
        )

    def to_arviz(
        self, data: Source | None = None, log_likelihood: bool = False, predictive: bool = False
    ) -> Any:
        """Return the draws as a DataTree. Each added group holds rows × draws values, for the training
        `data`.
        """
        tree = netcdf.as_tree(self.draws)
        if log_likelihood or predictive:
            design = self._training_design(data)
            assert design.y is not None
            rows, likelihood = self.row_draws(design), self.likelihood
            inputs = rows.inputs(np.arange(design.n_rows))
            groups = {}
            if log_likelihood:
                groups["log_likelihood"] = (
                    self.tape.log_likelihood(*inputs) + likelihood.log_jacobian(design.y)[:, None]
                )
            if predictive:
                modelled = self.family.simulate(likelihood.values(*inputs), keyed_generator("predictive"))
                groups["posterior_predictive"] = likelihood.transform.inverse(modelled)
            netcdf.add_rows(tree, self.encoding.response_name, design.lines, design.y, groups)
        return tree

    def _training_design(self, data: Source | None) -> Design:
        if data is None:
            if self.training is None:
                raise InputError(
                    "A stored fit holds no training rows. Pass them, as in fit.pymc_model(frame)."
                )
            return self.training
        design = self.encoding.apply(as_table(data))
        if design.y is None:
            raise InputError(
                f'{design.source} lacks the response "{self.encoding.response_name}". Pass the training rows.'
            )
        usable = ~np.isnan(design.y + sum(design.data.values())) & ~design.status["missing_input"]
        usable &= ~(design.status["unknown_level"] | design.status["new_group"])
        if self.rows is not None:
            usable &= np.isin(design.row_keys(), self.rows["key"])
        return design.take(usable)


def load_fit(folder: str | Path) -> Fit | OlsFit:
    document, draws, rows = store.load(Path(folder))
    shared = (
        document["name"],
        Encoding.from_json(document["encoding"]),
        document["prob"],
        document["priors"],
        document["record"],
    )
    if draws is None:
        return OlsFit(*shared, rows=rows)
    return Fit(*shared, draws, Tape.from_json(document["tape"]), rows=rows)
