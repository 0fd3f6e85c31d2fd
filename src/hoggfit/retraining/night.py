"""Tonight's table as the champion sees it: the facts that the principles share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.bundle import Scorer
from hoggfit.errors import name_lines
from hoggfit.retraining.candidate import Candidate
from hoggfit.retraining.lineage import Lineage
from hoggfit.table import Table

_MOST_SAMPLED = 10_000


@dataclass(frozen=True)
class Place:
    """A set of rows that is checked on its own."""

    wording: str  # follows "rows", as in ' with line "Home"'
    rows: Ints
    column: str = ""  # the places of one column share no rows


class Night:
    """Rows are given by their positions in `table`, which holds those that the challenger was trained on."""

    def __init__(self, champion: Candidate, challenger: Candidate, table: Table) -> None:
        self.champion, self.challenger, self.table = champion, challenger, table
        self.lineage = Lineage.trace(champion, table)
        self.is_new = self.lineage.twins < 0
        self.new, self.shared = np.flatnonzero(self.is_new), np.flatnonzero(~self.is_new)
        self.past = champion.rows
        self.past_ages = champion.ledger.ages if champion.ledger else np.zeros(len(self.past), dtype=np.int64)
        self.gone = np.setdiff1d(np.arange(len(self.past)), self.lineage.twins)  # positions in `past`
        self.y = np.asarray(challenger.model.observed(table))

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """The champion's predictions for the new rows that it can score."""
        return self.predict(self.champion.model, self.new).dropna(subset="pred_median")

    @cached_property
    def before(self) -> pd.DataFrame:
        """The champion's predictions for a sample of the shared rows."""
        return self.predict(self.champion.model, sample(self.shared))

    @cached_property
    def after(self) -> pd.DataFrame:
        """The challenger's predictions for the same rows."""
        return self.predict(self.challenger.model, sample(self.shared))

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """The champion's numeric predictors."""
        encoding = self.champion.model.members[0][0].encoding
        table = self.table.with_missing(encoding.missing)
        return {
            name: table.lenient(name, variable.kind, variable.habit)
            for name, variable in encoding.variables.items()
            if not variable.levels
        }

    @cached_property
    def changed_fits(self) -> list[str]:
        """The challenger's fits that are another model than the champion's, and not just on other rows."""
        old, new = self.champion.specification, self.challenger.specification
        return [label for label in self.challenger.fits if old(label) != new(label)]

    @cached_property
    def is_turnover_hidden(self) -> bool:
        """Whether rows that left have cancelled equal ones that arrived, and left unfair samples of both."""
        if self.lineage.is_in_order or not len(self.gone):
            return False
        keys = self.past["key"].to_numpy()
        return bool(np.isin(keys[self.gone], keys[self.lineage.twins[self.shared]]).mean() > 0.1)

    def predict(self, model: Scorer, rows: Ints) -> pd.DataFrame:
        """Return the `pred_` columns and the response `y`, indexed by the rows' positions."""
        added = model.predict(self.table.take(rows)).iloc[:, len(self.table.names) :]
        return added.set_axis(rows).assign(y=self.y[rows])

    def lines(self, rows: Ints) -> str:
        return name_lines(self.table.lines[rows], len(rows), self.table.line_unit)

    def places(self, among: Ints, least: int) -> Iterator[Place]:
        """Yield all rows, each level's, and those at either end of each predictor and of the predictions,
        wherever `least` of them are `among` the given ones.
        """
        chosen: Bools = np.zeros(self.table.n_rows, dtype=bool)
        chosen[among] = True
        yield from (place for place in self._all_places if chosen[place.rows].sum() >= least)

    @cached_property
    def _all_places(self) -> list[Place]:
        places = [Place("", np.arange(self.table.n_rows))]
        for name in self.champion.levels:
            labels = pd.Series(self.table.labels(name))
            for label, rows in labels.groupby(labels).indices.items():
                places.append(Place(f' with {name} "{label}"', rows, name))
        predicted = np.full(self.table.n_rows, np.nan)
        for frame in (self.forecast, self.before):
            predicted[frame.index] = centre(frame)
        for name, values in (self.numbers | {"prediction": predicted}).items():
            low, high = pd.Series(values).quantile([1 / 3, 2 / 3])
            for side, is_there in (("low", values <= low), ("high", (values >= high) & (values > low))):
                places.append(Place(f" with a {side} {name}", np.flatnonzero(is_there), name))
        return places


def sample(rows: Ints) -> Ints:
    """The same few thousand every time: enough to see any change that matters."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_SAMPLED])


def centre(predictions: pd.DataFrame) -> Floats:
    return predictions["pred_mean"].fillna(predictions["pred_median"]).to_numpy()
