"""The names under which parameters are reported, given priors and stored."""

from collections.abc import Collection

AT_MEANS = (
    " at means"  # ends the name of a group scale that is taken with the slopes' predictors at their means
)


def scalar_name(name: str, coefficients: Collection[str]) -> str:
    """A column called `power` keeps its coefficient's name, and the likelihood's parameter gives way."""
    return f"likelihood {name}" if name in coefficients else name


def _of_class(name: str, class_name: str) -> str:
    return f"{name}[{class_name}]" if class_name else name


def sd_name(prefix: str, column: str, factor: str, class_name: str = "") -> str:
    return _of_class(f"{prefix}sd({column}|{factor})", class_name)


def cor_name(prefix: str, first: str, second: str, factor: str, class_name: str = "") -> str:
    return _of_class(f"{prefix}cor({first},{second}|{factor})", class_name)


def effect_name(prefix: str, column: str, factor: str) -> str:
    return f"{prefix}{column}|{factor}"


def storable(name: str) -> str:
    """PyMC and netCDF give "/" and "::" meanings of their own, so look-alikes stand in for them."""
    return name.replace("/", "∕").replace("::", "∷").replace("\0", "␀") if name != "." else "․"
