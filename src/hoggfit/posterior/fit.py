"""A fitted model as its user holds it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hoggfit.arrays import Bools, Floats
from hoggfit.design import Design, Encoding, encode_new_rows
from hoggfit.documents import from_json
from hoggfit.errors import InputError
from hoggfit.kernels.tape import Tape
from hoggfit.model.specification import Specification
from hoggfit.posterior import netcdf, store
from hoggfit.posterior.estimated import Estimated, Sampled
from hoggfit.posterior.predicting import Predicts, Source, as_table
from hoggfit.posterior.rows import keyed_generator
from hoggfit.posterior.steps import to_own_scale
from hoggfit.results.record import LeastSquaresRecord, PosteriorRecord


@dataclass(eq=False, kw_only=True)
class OlsFit(Estimated):
    """Least squares: a yardstick for the Bayesian models, with no posterior to predict from."""

    record: LeastSquaresRecord

    def save(self, folder: str | Path) -> None:
        store.save(Path(folder), self)


@dataclass(eq=False, kw_only=True)
class Fit(Sampled, Predicts):
    training: Design | None = field(default=None, repr=False)  # only until stored or pickled

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"training": None}

    @property
    def members(self) -> tuple[Sequence[Sampled], Floats]:
        return [self], np.ones(1)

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

        # The logged priors, since another release's defaults may differ.
        builder = Builder(self._training_design(data), Statements.logged(self.priors))
        model = builder.assemble(self.spec, self.record.curve_solution or 0)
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
        design = encode_new_rows(self.encoding, as_table(data))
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
        expected = self.record.training_digest if self.rows is None else digest_of(self.rows["key"])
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
    shared: dict[str, Any] = {key: document[key] for key in ("name", "prob", "priors")}
    shared |= {
        "encoding": from_json(Encoding, document["encoding"]),
        "spec": from_json(Specification, document["specification"]),
        "rows": rows,
    }
    if draws is None:
        return OlsFit(**shared, record=from_json(LeastSquaresRecord, document["record"]))
    record = from_json(PosteriorRecord, document["record"])
    return Fit(**shared, record=record, draws=draws, tape=Tape.from_json(document["tape"]))
