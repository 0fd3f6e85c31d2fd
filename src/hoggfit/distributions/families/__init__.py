"""Likelihoods. Each is one file here that defines `FAMILY`; nothing else has to list it."""

import pkgutil
from functools import cache
from importlib import import_module

from hoggfit.distributions.family import Family


@cache
def families() -> dict[str, Family]:
    modules = [import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return {module.FAMILY.name: module.FAMILY for module in modules if hasattr(module, "FAMILY")}
