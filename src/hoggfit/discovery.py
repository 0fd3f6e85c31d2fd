"""Families, links, kinds of term and factors are found by their files, so nothing has to list them."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module

from hoggfit.documents import Json
from hoggfit.errors import InputError


@cache
def defined_in(package: str, constant: str, key: str) -> Json:
    """Return the `constant` of each of the package's modules, by its attribute `key`."""
    names = [found.name for found in pkgutil.iter_modules(import_module(package).__path__)]
    defined = [getattr(import_module(f"{package}.{name}"), constant) for name in names]
    return {getattr(each, key): each for each in defined}


def look_up[T](known: Mapping[str, T], name: str, what: str) -> T:
    """For a name in a stored fit."""
    if name not in known:
        raise InputError(
            f'The stored fit uses the {what} "{name}", which this hoggfit lacks. Upgrade hoggfit.'
        )
    return known[name]
