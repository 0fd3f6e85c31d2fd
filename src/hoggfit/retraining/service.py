"""Principle 1: the challenger serves all that the champion serves."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from hoggfit.retraining.candidate import Candidate
from hoggfit.retraining.finding import Finding, Principle
from hoggfit.retraining.night import Night
from hoggfit.table import read_table
from hoggfit.table.labels import quote_some
from hoggfit.terms.inputs import Variable

_MOST_PAIRS = 1000
_EMPTIED_SHARE = 0.02  # a thin level's mean may come and go


def changed_response(champion: Candidate, challenger: Candidate) -> Finding | None:
    was, now = _responses(champion), _responses(challenger)
    if was & now:
        return None
    return Finding(
        Principle.SERVICE,
        f"The response has changed from {min(was)} to {min(now)}, so the two cannot be compared.",
    )


def _responses(candidate: Candidate) -> set[str]:
    return {
        encoding.response_name
        + (f' = "{encoding.success}"' if encoding.success else "")
        + (f" weighted by {encoding.roles.weights}" if encoding.roles.weights else "")
        for encoding in (fit.encoding for fit in candidate.fits.values())
    }


def lost_service(night: Night) -> Finding | None:
    if lost := _lost_levels(night.champion, night.challenger):
        return Finding(
            Principle.SERVICE,
            f"It cannot score {quote_some(lost)}, which the champion can. "
            "Look for labels that are missing or respelt, and for segments that failed.",
        )
    for name in night.before:
        emptied = night.before[name].notna() & night.after.reindex(columns=[name])[name].isna()
        if emptied.mean() > _EMPTIED_SHARE:
            return Finding(
                Principle.SERVICE,
                f'Under "{night.challenger.model.name}", {name} is empty for {emptied.mean():.0%} of the '
                "champion's rows. Choose a model that gives it with --models.",
            )
    return None


def _lost_levels(champion: Candidate, challenger: Candidate) -> list[str]:
    """Ask both for a typical row of each level, as a model may well score a group that it never saw."""
    lost: list[str] = []
    known = {name: set(labels) for name, labels in challenger.levels.items()}
    for label, fit in champion.fits.items():
        segment = {champion.by: label} if champion.by else {}
        typical = _typical_row(challenger, label) | _typical_row(champion, label) | segment
        levels = {name: v.levels for name, v in fit.encoding.variables.items() if v.levels}
        cells = [segment, *_cells(levels)]
        rows = read_table(pd.DataFrame([typical | cell for cell in cells]))
        was, now = (
            each.model.predict(rows)["pred_median"].notna().to_numpy() for each in (champion, challenger)
        )
        failing = [cells[row] for row in np.flatnonzero(was & ~now)]
        names = [":".join(f"{name}[{level}]" for name, level in (segment | cell).items()) for cell in failing]
        # The loss of one level can fail many rows, and then only that level is named.
        absent = [
            f"{name}[{level}]"
            for cell in failing
            for name, level in cell.items()
            if level not in known.get(name, {level})
        ]
        lost += absent or names
    return list(dict.fromkeys(filter(None, lost)))


def _cells(levels: dict[str, tuple[str, ...]]) -> Iterator[dict[str, str]]:
    """Each level, and each pair of levels of two short columns."""
    for name, labels in levels.items():
        yield from ({name: label} for label in labels)
    for first, second in combinations(levels, 2):
        if len(levels[first]) * len(levels[second]) <= _MOST_PAIRS:
            yield from ({first: a, second: b} for a, b in product(levels[first], levels[second]))


def _typical_row(candidate: Candidate, label: str) -> dict[str, Any]:
    label = label if label in candidate.fits else next(iter(candidate.fits))
    encoding = candidate.fits[label].encoding
    row: dict[str, Any] = dict.fromkeys(encoding.roles.given.values(), 1)
    row |= {name: _typical_value(variable) for name, variable in encoding.variables.items()}
    return row | ({candidate.by: label} if candidate.by else {})


def _typical_value(variable: Variable) -> Any:
    if variable.kind == "date":
        return pd.Timestamp(variable.origin + float(variable.typical), unit="D")
    return variable.typical
