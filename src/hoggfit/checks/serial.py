"""Do residuals that are neighbours in time resemble each other?"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from hoggfit.arrays import Floats, Ints
from hoggfit.design import Design
from hoggfit.results.checks import Serial

_LEAST_CORRELATION, _SIGNIFICANCE, _FEWEST_PAIRS, _FEWEST_TIMES = 0.2, 0.005, 12, 4
_TIME = re.compile(
    r"(?:^|[\W_\d])(?:t|time|date|year|yr|quarter|qtr|month|week|wk|day|hour|minute|period|visit|wave|session"
    r"|occasion|trial|trend|dev|development|lag|epoch|jd|mjd)s?(?:$|[\W_\d])"
)
_AGE = re.compile(r"(?:^|[\W_])age(?:$|[\W_])")


def serial_correlation(residuals: Floats, design: Design) -> Serial | None:
    """Return the clearest case, if there is one."""
    residuals, tested = np.clip(residuals, -3, 3), []
    for name, within, series in _series(design):
        time = np.asarray(design.columns[name], dtype=float)
        places = np.unique(time, return_inverse=True)[1]
        powers = np.vander(2 * (time - time.min()) / np.ptp(time) - 1, 4)
        straightened = residuals - powers @ np.linalg.lstsq(powers.T @ powers, residuals @ powers)[0]
        (plain, pairs), (left, _) = (_lag_one(each, series, places) for each in (residuals, straightened))
        if pairs >= _FEWEST_PAIRS:
            tested.append((name, within, max(plain, left), left, pairs))
    errors, found = -special.ndtri(_SIGNIFICANCE / max(len(tested), 1)), []
    for name, within, correlation, left, pairs in tested:
        if correlation > (least := max(_LEAST_CORRELATION, errors / np.sqrt(pairs))):
            found.append(
                (left > least, correlation * np.sqrt(pairs), Serial(name, within, correlation, left <= least))
            )
    return max(found, key=lambda each: each[:2])[2] if found else None


def _lag_one(residuals: Floats, series: Ints, places: Ints) -> tuple[float, int]:
    """Rows of one series at one time count as one. Returns the correlation and the number of pairs."""
    times = places.max() + 1
    cells, members = np.unique(series * times + places, return_inverse=True)
    values = np.bincount(members, residuals) / np.sqrt(np.bincount(members))
    follows = np.diff(cells // times) == 0
    before, after = values[:-1][follows], values[1:][follows]
    return float(before @ after / (np.linalg.norm(before) * np.linalg.norm(after) or 1.0)), len(before)


def _series(design: Design) -> Iterator[tuple[str, str | None, Ints]]:
    """Yield each predictor that is a time, with each way in which the rows may form series along it."""
    groups = {g.factor: g.codes for predictor in design.predictors.values() for g in predictor.groups}
    grouping = {
        name for predictor in design.predictors.values() for g in predictor.groups for name in g.inputs
    }
    labels = {
        name: column.codes.astype(np.int64)
        for name, column in design.columns.items()
        if isinstance(column, pd.Categorical) and name not in grouping
    }
    for name, variable in design.encoding.variables.items():
        if (
            variable.kind == "label"
            or len(distinct := np.unique(np.asarray(design.columns[name]))) < _FEWEST_TIMES
        ):
            continue
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
        if (
            variable.kind == "date"
            or _TIME.search(words)
            or _is_clock(np.asarray(design.columns[name]), distinct)
        ):
            yield name, None, np.zeros(design.n_rows, dtype=np.int64)
            yield from ((name, key, codes) for key, codes in (labels | groups).items() if key != name)
        elif _AGE.search(words):  # a time only for one subject
            yield from ((name, key, codes) for key, codes in groups.items() if key != name)


def _is_clock(values: Floats, distinct: Floats) -> bool:
    """Whatever its name: calendar years, or values that rise in even steps down most of the table."""
    step = np.diff(distinct).min()
    are_years = step == 1 and 1800 < distinct[0] < distinct[-1] < 2100
    return bool(are_years or np.mean(np.isclose(np.abs(np.diff(values)), step, rtol=0.01)) > 0.7)
