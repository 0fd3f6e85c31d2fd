"""Notices about columns that are read as written but may have been meant otherwise."""

import re
from collections import defaultdict

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.design.arrays import Design
from hoggfit.design.formula import Formula
from hoggfit.design.survey import Survey
from hoggfit.distributions.family import all_parameters
from hoggfit.table import Table
from hoggfit.table.labels import backquoted, likeness, quote_some
from hoggfit.table.spellings import is_missing_word

_SERIAL_DAYS = (36_526, 51_136)  # how a spreadsheet counts 2000 to 2040
_PILE_ROWS, _PILE_SHARE, _PILE_RATIO, _NEIGHBOURS, _FEWEST_VALUES = 5, 0.005, 4, 5, 15
_CODE_WORDS = re.compile(
    r"(?i:(^|[\W_])(id|code|zip|zone|region|district|class|type|group|category|state|county|postcode|"
    r"zipcode|plz|territory|area_?code)$)|[a-z](Id|ID|Code)$"
)


def give_hints(survey: Survey, formula: Formula) -> None:
    table, numbers = survey.table, survey.inputs.numbers
    for name, variable in survey.described.items():
        if variable.levels:
            _hint_at_labels(table, name, variable.levels)
        elif name in survey.slopes and variable.kind == "number":
            _hint_at_codes(table, name, numbers[name])
    if (response := survey.measure_names[0]) in numbers:
        _hint_at_total(table, response, numbers[response], survey.lines[-1])
    for name in formula.locations:
        if name in all_parameters() and table.has(name):
            table.notice(
                f'"{name}" has a statement and stands in the first, so it is a curve\'s parameter, and '
                f'column "{name}" is not used. To model the likelihood\'s own {name}, rename the column.'
            )


def _hint_at_labels(table: Table, name: str, levels: tuple[str, ...]) -> None:
    spellings = defaultdict(list)
    for level in levels:
        spellings[likeness(level)].append(level)
    if twins := [level for alike in spellings.values() if len(alike) > 1 for level in alike]:
        table.notice(
            f'column "{name}" has labels that differ only by case or typing and are kept apart: '
            f"{quote_some(twins)}."
        )
    if doubtful := [level for level in levels if is_missing_word(level)]:
        table.notice(
            f'column "{name}" keeps {quote_some(doubtful)} as a label. '
            "If that means a missing value, give it as --missing."
        )


def _hint_at_codes(table: Table, name: str, x: Floats) -> None:
    if (x[:100] % 1).any() or (x % 1).any():
        return
    distinct = np.unique(x)
    numbered = distinct[0] >= 1 and len(distinct) <= min(12, len(x) // 5) and np.ptp(distinct) < 12
    months, days = distinct // 100 % 100, distinct % 100
    as_dates = (distinct > 19e6) & (distinct < 21e6) & (months >= 1) & (months <= 12) & (days <= 31)
    as_serials = len(distinct) > 10 and _SERIAL_DAYS[0] <= distinct[0] < distinct[-1] <= _SERIAL_DAYS[1]
    if as_serials or (len(distinct) > 2 and as_dates.all()):
        table.notice(
            f'column "{name}" is read as numbers. If {distinct[0]:.0f} is a date, save it as 2024-01-31.'
        )
    elif len(distinct) > 2 and (numbered or _CODE_WORDS.search(name)):
        table.notice(
            f'column "{name}" holds {len(distinct):,} different whole numbers and gets one slope. '
            f"If they are codes, write C({backquoted(name)})."
        )


def _hint_at_total(table: Table, name: str, y: Floats, last_line: int) -> None:
    if np.count_nonzero(y[:-1]) < 5 or y.min() < 0:
        return
    if abs(y[-1] - y[:-1].sum()) <= 1e-6 * y[-1]:
        table.notice(
            f'"{name}" on {table.line_unit} {last_line} is the sum of all the rows above. '
            "If that row is a total, remove it."
        )


def hint_at_piles(table: Table, design: Design, expected: list[float]) -> None:
    """Many rows on the very last value are seldom what they say, unless the model has an atom there."""
    encoding, exact = design.encoding, np.asarray(design.y)[design.is_exact]
    values, counts = np.unique(exact, return_counts=True)
    if len(values) < _FEWEST_VALUES or encoding.roles.trials:
        return
    name, is_counted = encoding.response_name, encoding.step == 1 and values[1] - values[0] == 1
    for end, side, sign, word in ((-1, "right", ">=", "largest"), (0, "left", "<=", "smallest")):
        neighbours = counts[-1 - _NEIGHBOURS : -1] if end else counts[1 : 1 + _NEIGHBOURS]
        is_pile = counts[end] >= max(_PILE_ROWS, _PILE_SHARE * len(exact), _PILE_RATIO * neighbours.max())
        is_natural = not end and values[0] in (0, 1) and (is_counted or encoding.roles.exposure)
        if is_pile and not is_natural and values[end] not in expected:
            limit = f"{values[end]:.12g}"
            table.notice(
                f'{counts[end]:,} rows have the {word} value of "{name}", {limit}. If it is a limit that '
                f'they would have passed, give --{side}-censored "{backquoted(name)}{sign}{limit}".'
            )


def describe_limits(table: Table, design: Design) -> None:
    if design.ranges is None:
        return
    (is_left, is_right), is_censored = np.isinf(design.ranges).T, ~design.is_exact
    kinds = {
        "on the right": is_right,
        "on the left": is_left,
        "to an interval": is_censored & ~(is_left | is_right),
    }
    counts = ", ".join(f"{rows.sum():,} {kind}" for kind, rows in kinds.items() if rows.any())
    signs = " Cells that start with < or > are read so." * bool(design.encoding.limits.signed)
    table.notice(
        f'"{design.encoding.response_name}" is censored in {is_censored.sum():,} of {design.n_rows:,} rows'
        f"{counts and f' ({counts})'}.{signs}"
    )
