"""Find the table among a sheet's or text file's rows: below any title, above any total or note."""

import re
from collections.abc import Sequence
from statistics import median_high

import numpy as np
import pyarrow as pa

from hoggfit.table.labels import quote_some
from hoggfit.table.notices import Tell
from hoggfit.table.numbers import NumberCells
from hoggfit.table.spellings import PADDING

HEAD_ROWS = 100
TAIL_ROWS = 20
_NUMBER = re.compile(r"[-+($€£ ]*[0-9][-0-9.,:/eE' \u00a0\u202f]*[%)€ ]*")
_TOTAL = re.compile(r"(?i)((grand )?total|sum\b|summe|gesamt|totaal).*")

type Row = Sequence[str]


def filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip(PADDING))]


def find_header(rows: Sequence[Row]) -> int | None:
    """The fullest row above the first full row that holds a number."""
    cells = [[] if _is_remark(filled(row)) else filled(row) for row in rows]
    used = [index for index, row in enumerate(cells) if row]
    if not used:
        return None
    usual = median_high(len(cells[index]) for index in used[len(used) // 2 :])
    has_number = [any(_NUMBER.fullmatch(cell) for cell in row) for row in cells]
    first_data = next((i for i in used if len(cells[i]) >= usual and has_number[i]), len(rows))
    above = [index for index in used if index < first_data]
    if not above:
        return first_data
    # Of equally full rows, one with a gap below it is a title; otherwise the first is the header.
    best = max(above, key=lambda i: (len(cells[i]), not has_number[i], i + 1 in used, -i))
    unnamed_index = not rows[best][0].strip(PADDING)
    words_below = first_data < len(rows) and sum(not _NUMBER.fullmatch(c) for c in cells[first_data])
    is_title = 2 * (len(cells[best]) + unnamed_index) <= usual and words_below
    return first_data if is_title else best


def _is_remark(cells: list[str]) -> bool:
    """A comment, or a pair such as "Year:", "2024"."""
    if len(cells) == 2:
        return cells[0].endswith(":") and not cells[1].endswith(":")
    return len(cells) == 1 and cells[0].startswith("# ")


def count_footer(rows: Sequence[Row], lines: Sequence[int], tell: Tell) -> int:
    """How many of the last rows, none of them blank, are a total or notes and no data."""
    end = len(rows)
    if not end or len(rows[0]) < 2:
        return 0
    start = end
    while start > 1 and len(cells := filled(rows[start - 1])) == 1 and not _NUMBER.fullmatch(cells[0]):
        start -= 1
    # A lone word could be a row with gaps, unless it stands apart or reads as a sentence.
    for index in range(start, end):
        apart = lines[index] > lines[index - 1] + 1
        if apart or re.match(r"[#*(`]|\S+: |(\S+ ){3}", filled(rows[index])[0]):
            end = index
            break
    if end > 1 and _is_total(rows[end - 1], rows[: end - 1]):
        end -= 1
    if end < len(rows):
        tell(f"left out the total or notes from line {lines[end]} on ({quote_some(filled(rows[end])[:1])}).")
    return len(rows) - end


def _is_total(row: Row, earlier: Sequence[Row]) -> bool:
    """A row called Total, in which some number is at least the sum of those just above it."""
    words = [cell for cell in filled(row) if not _NUMBER.fullmatch(cell)]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0]) or any(words[0] in filled(each) for each in earlier):
        return False
    for column in zip(*earlier, row, strict=True):
        numbers = NumberCells.of(pa.array([cell.strip(PADDING) for cell in column]))
        for mark in ".,":
            *above, last = numbers.values(mark, only=True)
            if np.isfinite(above).sum() > 1 and last >= 0.999 * np.nansum(above) > 0:
                return True
    return filled(row) == words
