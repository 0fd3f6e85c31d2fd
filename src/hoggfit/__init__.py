"""Bayesian regression for people who must defend their numbers."""

from typing import TYPE_CHECKING, Any

from hoggfit.errors import InputError
from hoggfit.version import __version__

if TYPE_CHECKING:
    from hoggfit.api import load, train

__all__ = ["InputError", "__version__", "load", "train"]


def __getattr__(name: str) -> Any:
    if name in ("load", "train"):
        from hoggfit import api

        return getattr(api, name)
    raise AttributeError(f"module 'hoggfit' has no attribute {name!r}")
