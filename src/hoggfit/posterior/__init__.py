"""The stored fit: save, load and predict."""

from hoggfit.posterior.fit import Fit, OlsFit, load_fit
from hoggfit.posterior.predicting import Stack

__all__ = ["Fit", "OlsFit", "Stack", "load_fit"]
