"""Which rows of a table a model was trained on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, Ints
from hoggfit.design import encode_new_rows
from hoggfit.retraining.candidate import Candidate
from hoggfit.retraining.finding import Keys
from hoggfit.table import Table


@dataclass(frozen=True)
class Lineage:
    """For each row of a table, as one model reads it."""

    keys: Keys  # a hash of its values
    inputs: Keys  # the same without the response
    twins: Ints  # its position in `Candidate.rows`, or -1
    is_in_order: bool  # whether the table is the training one with rows added or removed at its ends

    @classmethod
    def trace(cls, candidate: Candidate, table: Table) -> Self:
        keys, inputs = np.tile(np.arange(table.n_rows, dtype=np.uint64), (2, 1))
        twins, routes, start, is_in_order = np.full(table.n_rows, -1), candidate.route(table), 0, True
        for label, fit in candidate.fits.items():
            assert fit.rows is not None
            if (rows := routes.get(label)) is not None:
                design, trained = encode_new_rows(fit.encoding, table.take(rows)), fit.rows["key"].to_numpy()
                segment = pd.util.hash_array(np.array([label], dtype=object))
                keys[rows] = design.row_keys() ^ segment
                inputs[rows] = replace(design, y=None).row_keys() ^ segment
                if (found := _match_window(trained, design.row_keys())) is None:
                    found, is_in_order = match_copies(trained, design.row_keys()), False
                twins[rows] = np.where(found < 0, -1, start + found)
            start += len(fit.rows)
        return cls(keys, inputs, twins, is_in_order)

    def stored(self, values: pd.Series) -> Floats:
        """Return a column of `Candidate.rows` by row of the table, with NaN for the rows not trained on."""
        return np.where(self.twins < 0, np.nan, values.to_numpy()[self.twins])


def match_copies(known: Keys, keys: Keys) -> Ints:
    """Return each key's position among the known ones, or -1. A third copy is new where two are known."""

    def numbered(values: Keys) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([values, pd.Series(values).groupby(values).cumcount()])

    return numbered(known).get_indexer(numbered(keys))


def _match_window(known: Keys, keys: Keys) -> Ints | None:
    """Match a table that has grown or slid, oldest or newest first, and keeps half of the known rows.

    Where rows are often equal, as counts are, only their order tells an arrival from a row that left.
    """
    for step in (1, -1):
        old, new = known[::step], keys[::step]
        start, misaligned = divmod(old.tobytes().find(new[: -(-len(old) // 2)].tobytes()), old.itemsize)
        if not misaligned and np.array_equal(old[start:], new[: len(old) - start]):
            twins = np.full(len(new), -1)
            twins[: len(old) - start] = np.arange(len(old))[::step][start:]
            return twins[::step]
    return None
