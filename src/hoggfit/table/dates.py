"""Text and timestamps become days since 1970."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hoggfit.arrays import Bools, Floats
from hoggfit.table.numbers import matches

_TIME = r"(?:,?[ T]+[0-9]{1,2}:[0-9]{2}.*)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DAY, _YEAR = r"[0-9]{1,2}(?:st|nd|rd|th|\.)?", r"(?:[0-9]{4}|[0-9]{2})"
_YEAR_FIRST = rf"^([0-9]{{4}})[-/.]([0-9]{{1,2}})[-/.]([0-9]{{1,2}})({_TIME})$"
_YEAR_LAST = rf"^([0-9]{{1,2}})[-/.] ?([0-9]{{1,2}})[-/.] ?({_YEAR})({_TIME})$"
_NAMED = rf"^(?:[A-Za-z]{{3,9}},? )?(?:{_DAY}[- /]?{_MONTH},?[- /]?|{_MONTH}[- ]{_DAY},?[- ]){_YEAR}{_TIME}$"
_MICROSECONDS_A_DAY = 86_400e6


def days_of(cells: pa.Array) -> Floats:
    """Dates and timestamps, those with a time zone in UTC."""
    zone = getattr(cells.type, "tz", None)
    ticks = cells.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
    return ticks.to_numpy(zero_copy_only=False) / _MICROSECONDS_A_DAY


@dataclass(frozen=True)
class DateCells:
    """Trimmed texts read both day first ("dmy") and month first ("mdy"); NaN where that gives no date."""

    days: dict[str, Floats]
    shaped: Bools
    short_year: Bools

    @classmethod
    def of(cls, texts: pa.Array) -> "DateCells":
        days = np.full(len(texts), np.nan)
        year_first, year_last, named = (matches(texts, shape) for shape in (_YEAR_FIRST, _YEAR_LAST, _NAMED))
        days[year_first] = _parse(
            pc.replace_substring_regex(texts.filter(year_first), _YEAR_FIRST, r"\1-\2-\3\4")
        )
        days[named] = _parse_freely(texts.filter(named))
        both = {"dmy": days, "mdy": days.copy()}
        for order, template in (("dmy", r"\3-\2-\1\4"), ("mdy", r"\3-\1-\2\4")):
            turned = pc.replace_substring_regex(texts.filter(year_last), _YEAR_LAST, template)
            for short, century in ((r"^([0-4][0-9]-)", r"20\1"), (r"^([5-9][0-9]-)", r"19\1")):
                turned = pc.replace_substring_regex(turned, short, century)
            both[order][year_last] = _parse(turned)
        shaped = year_first | year_last | named
        return cls(both, shaped, shaped & ~matches(texts, "^[^:]*[0-9]{4}"))

    @property
    def valid(self) -> Bools:
        return ~np.isnan(self.days["dmy"]) | ~np.isnan(self.days["mdy"])

    @property
    def ambiguous(self) -> Bools:
        return np.abs(self.days["dmy"] - self.days["mdy"]) > 0

    @property
    def marks(self) -> set[str]:
        """The orders that some cell proves."""
        pairs = (("dmy", "mdy"), ("mdy", "dmy"))
        return {one for one, other in pairs if (~np.isnan(self.days[one]) & np.isnan(self.days[other])).any()}

    def values(self, mark: str, only: bool) -> Floats:
        days = self.days[mark]
        return days if only else np.where(np.isnan(days), np.fmax(*self.days.values()), days)


def _parse(texts: pa.Array) -> Floats:
    """Year, month, day, and perhaps a time."""
    days = _to_days(texts, "ISO8601")
    if (retry := np.isnan(days) & matches(texts, r"(?i)^[0-9]+-(0?[1-9]|1[0-2])-.*([ap]m|utc|,.*)$")).any():
        days[retry] = _parse_freely(texts.filter(retry))
    return days


def _parse_freely(texts: pa.Array) -> Floats:
    return _to_days(texts, "mixed")


def _to_days(texts: pa.Array, style: str) -> Floats:
    if not len(texts):
        return np.zeros(0)
    return days_of(pa.array(pd.to_datetime(texts.to_pylist(), format=style, errors="coerce", utc=True)))
