"""A fitted model: all that is needed to predict, with nothing of the training data."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hoggfit.arrays import Bools, Floats
from hoggfit.distributions.family import Family
from hoggfit.errors import InputError
from hoggfit.formula import Design, Encoding
from hoggfit.kernels.tape import Tape
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.recipe import Recipe
from hoggfit.posterior import netcdf, store
from hoggfit.posterior.draws import Draws
from hoggfit.posterior.predicting import Predicts, Source, as_table
from hoggfit.posterior.record import Recorded
from hoggfit.posterior.rows import RowDraws, keyed_generator
from hoggfit.posterior.steps import to_own_scale


@dataclass(eq=False)
class OlsFit(Recorded):
    """Least squares: a yardstick for the Bayesian models, with no posterior to predict from."""

    def save(self, folder: str | Path) -> None:
        store.save(Path(folder), self)


@dataclass(eq=False)
class Fit(Recorded, Predicts):
    draws: Draws
    tape: Tape
    sigma_floor: float = field(default=0.0, kw_only=True)
    training: Design | None = field(default=None, kw_only=True, repr=False)  # only until stored or pickled

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"training": None}

    @cached_property
    def spec(self) -> Recipe:
        return replace(Recipe.parse(self.name), sigma_floor=self.sigma_floor)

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
    def mean_is_withheld(self) -> bool:
        """Whether the mean exists only in theory: it is nowhere near the training rows' own."""
        return bool(self.record.get("mean_withheld"))

    @property
    def is_balanced(self) -> bool:
        """Whether it has a mean, with no bias against the training rows' totals."""
        return self.mean_exists and not self.record["checks"]["balance"]["is_biased"]

    @property
    def why_no_mean(self) -> str | None:
        name = self.encoding.response_name
        if self.mean_is_withheld:
            return f"the mean of {name} is nothing like the data's own, so it is withheld"
        return None if self.mean_exists else f"the mean of {name} does not exist, as the tails are too heavy"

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

    def save(self, folder: str | Path) -> None:
        store.save(
            Path(folder), self, self.draws, {"tape": self.tape.to_json(), "sigma_floor": self.sigma_floor}
        )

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

        # The logged priors, since another release's defaults may differ.
        builder = Builder(self._training_design(data), Statements.logged(self.priors))
        model = builder.build(self.spec, self.record.get("curve_solution", 0), self.sigma_floor)
        return pymc_model(model, self.encoding.response_name)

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
            values, groups = likelihood.values(*inputs), {}
            if log_likelihood:
                densities = self.tape.log_likelihood(*inputs)
                with np.errstate(all="ignore"):
                    groups["log_likelihood"] = densities + to_own_scale(
                        likelihood, values, densities, design.y
                    )
            if predictive:
                modelled = self.family.simulate(values, keyed_generator("predictive"))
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
        usable &= design.is_informative
        usable &= ~(design.status["unknown_level"] | design.status["new_group"])
        if self.rows is not None:
            usable &= _among(design.row_keys(), self.rows["key"].to_numpy())
        design = design.take(usable)
        expected = self.record.get("training_digest") if self.rows is None else digest_of(self.rows["key"])
        if expected not in (None, digest_of(design.row_keys())):
            found = "" if self.rows is None else f": it has {design.n_rows:,} of the {len(self.rows):,} rows"
            raise InputError(
                f"{design.source} is not the table that this model was trained on{found}. Pass that table, "
                "or score other rows with predict."
            )
        return design


def digest_of(keys: Any) -> str:
    """The same for the same rows in any order."""
    return hashlib.sha256(np.sort(np.asarray(keys, dtype="<u8")).tobytes()).hexdigest()


def _among(keys: np.ndarray, training: np.ndarray) -> Bools:
    """A row counts only as often as training had it."""
    allowed = pd.Series(training).value_counts().reindex(keys, fill_value=0).to_numpy()
    return pd.Series(keys).groupby(keys).cumcount().to_numpy() < allowed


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
    return Fit(
        *shared, draws, Tape.from_json(document["tape"]), sigma_floor=document["sigma_floor"], rows=rows
    )
