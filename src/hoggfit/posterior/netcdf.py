"""idata.nc: the draws as ArviZ reads them, under the user's own names."""

import io
import unicodedata
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.cores import blocks
from hoggfit.model.names import effect_name, storable
from hoggfit.posterior.draws import Coefficients, Draws, Effects

_LARGE = 1_000_000  # values, beyond which a variable is copied a chain at a time
_TERM_FIELDS = (
    "predictor",
    "prefix",
    "factor",
    "names",
    "levels",
    "class_names",
    "correlated",
    "pooled",
    "means",
)


class _Group:
    """A group of an h5netcdf file, whose variables start with the chain and the draw."""

    def __init__(self, file: Any, name: str, shape: tuple[int, int]) -> None:
        self._group, self._shape = file.create_group(name), shape
        self._sample = [
            self.dimension(axis, np.arange(size)) for axis, size in zip(("chain", "draw"), shape, strict=True)
        ]

    def _free(self, name: str) -> str:
        name = unicodedata.normalize("NFC", storable(name))
        while name in self._group.variables:
            name += "_"
        return name

    def dimension(self, name: str, labels: Any) -> str:
        if not isinstance(labels, np.ndarray):
            labels = np.array([label.replace("\0", "␀") for label in labels], dtype=h5py.string_dtype())
        self._group.dimensions[name := self._free(name)] = len(labels)
        self._group.create_variable(name, (name,), data=labels)
        return name

    def variable(self, name: str, values: np.ndarray, *dimensions: str) -> str:
        """`values` has the draws on its last axis. Returns the variable's path."""
        variable = self._group.create_variable(self._free(name), (*self._sample, *dimensions), values.dtype)
        by_chain = np.moveaxis(values, -1, 0).reshape(*self._shape, *values.shape[:-1], copy=False)
        for chains in blocks(len(by_chain), 1 if values.size > _LARGE else len(by_chain)):
            variable[chains] = np.ascontiguousarray(by_chain[chains])
        if name == "diverging":
            variable.attrs["dtype"] = "bool"  # how xarray marks a truth value
        return str(variable.name)


def write(target: io.BytesIO, draws: Draws) -> dict[str, Any]:
    """Return the index by which `read` finds each quantity; fixed parameters stand in it as numbers."""
    import h5netcdf  # a served model only reads, and does without it

    with h5netcdf.File(target, "w") as file:
        shape = draws.diverging.shape
        posterior, stats = _Group(file, "posterior", shape), _Group(file, "sample_stats", shape)
        places = {
            n: posterior.variable(n, v) if np.ptp(v) else float(v[0]) for n, v in draws.parameters().items()
        }
        stats.variable("diverging", draws.diverging.ravel().astype(np.int8))
        stats.variable("log_prior", draws.log_prior)
        terms, levels = [], {}
        roots = _Group(file, "covariance_roots", shape) if draws.effects else stats
        for term in draws.effects:
            if term.factor not in levels:
                levels[term.factor] = posterior.dimension(term.factor, term.levels)
            names = [effect_name(term.prefix, column, term.factor) for column in term.names]
            axes = [
                roots.dimension(axis, np.arange(n))
                for axis, n in zip(("class", "row", "column"), term.root.shape, strict=False)
            ]
            values = [
                posterior.variable(n, term.values[:, j], levels[term.factor]) for j, n in enumerate(names)
            ]
            fields = {field: getattr(term, field) for field in _TERM_FIELDS}
            terms.append(fields | {"values": values, "root": roots.variable(names[0], term.root, *axes)})
    return {
        "coefficients": {
            key: {name: places[name] for name in part.names} for key, part in draws.coefficients.items()
        },
        "scalars": {name: places[draws.reported(name)] for name in draws.scalars},
        "effects": terms,
    }


def read(path: Path, index: dict[str, Any]) -> Draws:
    """The index holds each variable's HDF5 path, so h5py will do. It is six times as quick as h5netcdf."""
    # Given a path, HDF5 locks the file, and refuses one that this process has open with other flags.
    with path.open("rb") as opened, h5py.File(opened, "r") as file:
        diverging = file["sample_stats/diverging"][()].astype(bool)

        def draws_at(place: str | float, out: Floats | None = None) -> Floats:
            if not isinstance(place, str):
                return np.full(diverging.size, place)
            variable = file[place]
            out = np.empty((*variable.shape[2:], diverging.size)) if out is None else out
            for chain, own in enumerate(np.split(out, len(diverging), axis=-1)):
                own[...] = np.moveaxis(variable[chain], 0, -1)
            return out

        coefficients = {
            key: Coefficients(
                tuple(places), np.array([draws_at(p) for p in places.values()]).reshape(-1, diverging.size)
            )
            for key, places in index["coefficients"].items()
        }
        effects = []
        for term in index["effects"]:
            values = np.empty((len(term["levels"]), len(term["names"]), diverging.size))
            for column, place in enumerate(term["values"]):
                draws_at(place, values[:, column])
            fields: dict[str, Any] = {
                f: tuple(term[f]) if isinstance(term[f], list) else term[f] for f in _TERM_FIELDS
            }
            effects.append(Effects(**fields, values=values, root=draws_at(term["root"])))
        scalars = {name: draws_at(place) for name, place in index["scalars"].items()}
        return Draws(
            len(diverging), coefficients, scalars, effects, draws_at("sample_stats/log_prior"), diverging
        )


def as_tree(draws: Draws) -> Any:
    import xarray as xr

    write(buffer := io.BytesIO(), draws)
    return xr.load_datatree(buffer, engine="h5netcdf")


def add_rows(tree: Any, response: str, lines: Ints, y: Floats, groups: dict[str, Floats]) -> None:
    """Add the observed response, and groups of (rows, draws) values."""
    import xarray as xr

    name, chains = storable(response), tree["posterior"].sizes["chain"]
    axis = "line" if name != "line" else "row"
    tree["observed_data"] = xr.Dataset({name: (axis, y)}, {axis: lines})
    for group, values in groups.items():
        by_chain = values.T.reshape(chains, -1, len(lines))
        coordinates = {"chain": np.arange(chains), "draw": np.arange(by_chain.shape[1]), axis: lines}
        tree[group] = xr.Dataset({name: (("chain", "draw", axis), by_chain)}, coordinates)
