"""What can be scored, and its form as a plain folder: one fit, a stack of fits, or one of those per segment.

A single fit is its own two files. Anything else is a bundle.json that names a subfolder per fit.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, Ints
from hoggfit.design.new_rows import read_new_labels
from hoggfit.disclosure import copy_for_release
from hoggfit.documents import Json
from hoggfit.errors import InputError
from hoggfit.files import read_json, write_json
from hoggfit.posterior import Fit, Stack
from hoggfit.posterior.estimated import Sampled
from hoggfit.posterior.predicting import Kind, Predicts, Source, as_table, make_room
from hoggfit.posterior.rows import keyed_generator
from hoggfit.posterior.scoring import SCORES, level_columns
from hoggfit.posterior.store import DOCUMENT
from hoggfit.table import Table

FORMAT = 1
MANIFEST = "bundle.json"
WHOLE = ""  # the label of the only part of a model without segments


@dataclass(frozen=True)
class Bundle:
    """For each segment, the folders of its fits with their weights. A segment that failed has none."""

    parts: dict[str, list[tuple[Path, float]]]
    by: str | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read an exported folder, or a folder that holds one: a run's artifacts or an MLflow model."""
        for place in (folder, folder / "posterior", folder / "model", folder / "data" / "model"):
            if (place / MANIFEST).is_file():
                return cls._read_manifest(place)
            if (place / DOCUMENT).is_file():
                return cls({WHOLE: [(place, 1.0)]})
        raise InputError(f"{folder} holds no stored fit. Make such a folder with: hoggfit export")

    @classmethod
    def _read_manifest(cls, folder: Path) -> Self:
        try:
            manifest = read_json(folder / MANIFEST)
            if (found := manifest["format"]) <= FORMAT:
                parts = {
                    label: [(folder / f"{fit['folder']:d}", float(fit["weight"])) for fit in fits]
                    for label, fits in manifest["parts"].items()
                }
                return cls(parts, manifest["by"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{folder / MANIFEST} is damaged. Export the model again.") from error
        raise InputError(
            f"{folder} has format {found}, and this hoggfit reads up to {FORMAT}. Upgrade hoggfit."
        )

    def write(self, folder: Path) -> None:
        sources = [source for fits in self.parts.values() for source, _ in fits]
        if self.by is None and len(sources) == 1:
            copy_for_release(sources[0], folder)
            return
        numbers = {source: number for number, source in enumerate(sources)}
        for source, number in numbers.items():
            copy_for_release(source, folder / str(number))
        parts = {
            label: [{"folder": numbers[source], "weight": weight} for source, weight in fits]
            for label, fits in self.parts.items()
        }
        write_json(folder / MANIFEST, {"format": FORMAT, "by": self.by, "parts": parts})

    def load(self) -> "Scorer":
        models = {label: _load_part(fits) for label, fits in self.parts.items() if fits}
        return models[WHOLE] if self.by is None else Segments(self.by, models, self.parts.keys() - models)


def _load_part(fits: list[tuple[Path, float]]) -> Fit | Stack:
    loaded = [Fit.load(folder) for folder, _ in fits]
    return loaded[0] if len(fits) == 1 else Stack(loaded, [weight for _, weight in fits])


def split_rows(table: Table, by: str) -> dict[str, Ints]:
    """Return the positions of each segment's rows. Rows without a label are in none."""
    labels = table.labels(by)
    return {labels.categories[code]: rows for code, rows in _positions(labels.codes)}


def _positions(codes: Ints) -> list[tuple[int, Ints]]:
    return [
        (code, rows) for code, rows in sorted(pd.Series(codes).groupby(codes).indices.items()) if code >= 0
    ]


class Segments(Predicts):
    """Sends each row to the model of its segment. `failed` segments have none."""

    def __init__(self, by: str, models: dict[str, Fit | Stack], failed: Iterable[str]) -> None:
        self.by, self.models, self.labels = by, models, (*models, *sorted(failed))
        self.name, self.prob = f"segments by {by}", self.members[0][0].prob

    @property
    def members(self) -> tuple[Sequence[Sampled], Floats]:
        fits = [fit for model in self.models.values() for fit in model.members[0]]
        return fits, np.concatenate([model.members[1] for model in self.models.values()])

    def route(self, table: Table) -> dict[str, Ints]:
        """Return the positions of the rows of each segment that has a model and any rows."""
        return self._routes(self._codes(table))

    def predict(self, data: Source, prob: float | None = None, allow_failed: bool = False) -> pd.DataFrame:
        table = as_table(data)
        codes = self._codes(table)
        status = np.select(
            [codes < 0, codes < len(self.labels)], ["missing_input", "failed_segment"], "unknown_level"
        ).astype(object)
        added: Json = {}
        # With no row to route, one model still names the columns and checks the input's.
        for label, rows in (self._routes(codes) or {self.labels[0]: codes[:0]}).items():
            scored = self.models[label].predict(table.take(rows), prob, allow_failed)
            for name, values in scored.iloc[:, len(table.names) :].items():
                if name not in added:
                    added[name] = status if name == "pred_status" else np.full(table.n_rows, np.nan)
                added[name][rows] = values
        frame, added = table.to_frame(), self._with_every_level(added)
        return pd.concat([make_room(frame), pd.DataFrame(added, index=frame.index)], axis=1)

    def simulate(
        self, data: Source, weighted: bool = False, kind: Kind = "true"
    ) -> Iterator[tuple[Any, Floats]]:
        """Yield the positions and draws of the rows that have a model, a segment at a time."""
        table, count = as_table(data), self.n_draws
        for label, rows in self.route(table).items():
            model = self.models[label]
            # All segments were sampled from one seed, so their draws move together until shuffled apart.
            order = keyed_generator(f"segment {label}").permutation(model.n_draws)[:count]
            for block, draws in model.simulate(table.take(rows), weighted, kind):
                yield rows[block], draws[:, order]

    def _with_every_level(self, added: Json) -> Json:
        """Each batch gets the same columns, whichever segments it has."""
        if not level_columns(self.members[0]):
            return added
        chances = pd.DataFrame(
            {name: added.pop(name, np.nan) for name in level_columns(self.members[0])},
            range(len(added["pred_status"])),
        )
        chances[chances.notna().any(axis=1)] = chances.fillna(0.0)
        scores = {name: added.pop(name) for name in SCORES if name in added}
        return added | {name: values.to_numpy() for name, values in chances.items()} | scores

    def _codes(self, table: Table) -> Ints:
        return read_new_labels(table, self.by, self.labels)[0]

    def _routes(self, codes: Ints) -> dict[str, Ints]:
        return {self.labels[code]: rows for code, rows in _positions(codes) if code < len(self.models)}


type Scorer = Fit | Stack | Segments
