"""Which columns and group terms each of a model's linear predictors uses."""

from dataclasses import replace

import numpy as np

from hoggfit.formula import Design, Predictor
from hoggfit.model.likelihood import Likelihood
from hoggfit.model.spec import Spec


def predictors_of(
    spec: Spec, design: Design, sigma_names: tuple[str, ...] | None = None
) -> dict[str, Predictor]:
    """`sigma_names` repeats, for new rows, the choice of columns that was made in training."""
    likelihood = Likelihood.of(spec, design.encoding)
    chosen = {}
    for name in likelihood.predictors:
        implied = name not in design.predictors
        predictor = _implied_sigma(likelihood, design, sigma_names) if implied else design.predictors[name]
        chosen[name] = predictor if spec.has_groups else replace(predictor, groups=())
    return chosen


def _implied_sigma(likelihood: Likelihood, design: Design, names: tuple[str, ...] | None) -> Predictor:
    """With no statement of its own, log sigma follows an intercept and the mean's population terms."""
    source = replace(design.predictors[likelihood.locations[0]], groups=())
    if likelihood.curve is None and source.names[:1] == ("Intercept",):
        return source
    if likelihood.curve is None:
        columns, terms = dict(zip(source.names, source.X.T, strict=True)), source.terms
    else:
        columns = {name: np.nan_to_num(design.columns[name]) for name in likelihood.curve_columns}
        terms = likelihood.curve_columns
    term_of = {"Intercept": "Intercept", **dict(zip(columns, terms, strict=True))}
    columns = {"Intercept": np.ones(design.n_rows), **columns}
    if names is None:
        # Columns that add up to a constant, as a full set of indicators does, lose their last one.
        X = np.column_stack(list(columns.values()))
        gain = np.abs(np.diag(np.linalg.qr(X / np.linalg.norm(X, axis=0), mode="r")))
        names = tuple(name for name, new in zip(columns, gain, strict=False) if new > 1e-12)
    X = np.column_stack([columns[name] for name in names])
    return replace(source, X=X, names=names, terms=tuple(term_of[name] for name in names))
