"""Find the table among a sheet's or text file's rows: below any title, above any total or note."""

import logging
import re
from collections.abc import Sequence
from statistics import median_high

from hoggfit.table.spellings import PADDING

log = logging.getLogger("hoggfit")

HEAD_ROWS = 100
TAIL_ROWS = 20
_NUMBER = re.compile(r"[-+($€£ ]*[0-9][-0-9.,:/eE' \u00a0\u202f]*[%)€ ]*")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|gesamtergebnis|totaal|totale):?")

type Row = Sequence[str]


def filled(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip(PADDING))]


def find_header(rows: Sequence[Row]) -> int | None:
    """The fullest row above the first full row that holds a number."""
    cells = [
        [] if "".join(row[:1]).startswith("# ") and len(filled(row)) < 2 else filled(row) for row in rows
    ]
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


def count_footer(rows: Sequence[Row], lines: Sequence[int], source: str | None) -> int:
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
        if apart or re.match(r"[#*(]|\S+: |(\S+ ){3}", filled(rows[index])[0]):
            end = index
            break
    if end > 1 and _is_total(rows[end - 1], rows[: end - 1]):
        end -= 1
    if end < len(rows) and source is not None:
        first = filled(rows[end])[0][:40]
        log.warning('%s: left out the total or notes from line %d on ("%s").', source, lines[end], first)
    return len(rows) - end


def _is_total(row: Row, earlier: Sequence[Row]) -> bool:
    label, *rest = filled(row)
    is_level = any(label in filled(other) for other in earlier)
    return bool(_TOTAL.fullmatch(label)) and not is_level and all(_NUMBER.fullmatch(cell) for cell in rest)
