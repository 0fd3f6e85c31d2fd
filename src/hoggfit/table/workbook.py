"""One sheet of a workbook."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from hoggfit.arrays import Ints
from hoggfit.errors import InputError
from hoggfit.table.grid import HEAD_ROWS, TAIL_ROWS, count_footer, filled, find_header
from hoggfit.table.labels import quote_some
from hoggfit.table.notices import Tell
from hoggfit.table.options import ReadOptions


def read_sheet(path: Path, options: ReadOptions, tell: Tell) -> tuple[pd.DataFrame, Ints]:
    """Return the cells under the header, with their types, and each row's number in the sheet."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            rows = _choose_sheet(book, path.name, options.sheet, with_merges=not _is_plain_ods(path))
    except CalamineError as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook: it is damaged, protected by a password or of "
            f"another format. Save it again as xlsx or CSV. ({error})"
        ) from None
    has_errors = [any(isinstance(cell, CellError) for cell in row) for row in rows]
    rows = [["" if isinstance(cell, CellError) else cell for cell in row] for row in rows]
    used = [index for index, row in enumerate(rows) if any(str(cell).strip() for cell in row)]
    if options.header_line is not None:
        header = options.header_line - 1
    else:
        top = used[0] if used else 0
        header = top + (find_header([_texts(row) for row in rows[top : top + HEAD_ROWS]]) or 0)
    if header not in used:
        raise InputError(f"{path.name} is empty{' at --header-line' * bool(used)}.")
    body = [index for index in used if index > header and rows[index] != rows[header]]
    tail = body[-TAIL_ROWS:]
    footer = count_footer([_texts(rows[index]) for index in tail], [index + 1 for index in tail], tell)
    end = body[-footer] if footer else len(rows)
    # A row made wholly of errors is a row of missing values, and no gap.
    body = sorted({*body[: len(body) - footer], *(i for i in range(header + 1, end) if has_errors[i])})
    names = _texts(rows[header])
    columns = {position: _series([rows[index][position] for index in body]) for position in range(len(names))}
    kept = [position for position, column in columns.items() if names[position] or column.notna().any()]
    frame = pd.DataFrame(columns)[kept].set_axis([names[position] for position in kept], axis="columns")
    return frame, np.array(body, dtype=np.int64) + 1


def _is_plain_ods(path: Path) -> bool:
    """The reader cannot list an ODS workbook's merged cells, so one that merges rows is refused."""
    if not zipfile.is_zipfile(path) or not (content := zipfile.Path(path, "content.xml")).exists():
        return False
    if re.search(rb'number-rows-spanned="(?!1")', content.read_bytes()):
        raise InputError(
            f"{path.name} is an OpenDocument (ODS) workbook with cells merged down rows, which cannot "
            "be read. Save it as xlsx."
        )
    return True


def _whole(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _texts(row: list[Any]) -> list[str]:
    return [str(_whole(cell)) for cell in row]


def _series(cells: list[Any]) -> pd.Series:
    values = [None if cell == "" else _whole(cell) for cell in cells]
    kinds = {type(value) for value in values} - {type(None)}
    if kinds == {int}:
        return pd.Series(values, dtype="Int64" if None in values else "int64")
    return pd.Series(values, dtype=None if kinds in ({str}, {float}, {int, float}) else object)


def _choose_sheet(
    book: CalamineWorkbook, name: str, wanted: str | None, with_merges: bool
) -> list[list[Any]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if wanted is not None:
        choices = {str(number): title for number, title in enumerate(titles, 1)}
        choices |= {title.strip().casefold(): title for title in titles}
        if (title := choices.get(str(wanted).strip().casefold())) is None:
            raise InputError(f'{name} has no sheet "{wanted}". Its sheets are {quote_some(titles, 20)}.')
        return _rows(book, title, with_merges)
    visible = {
        s.name: _rows(book, s.name, with_merges) for s in sheets if s.visible == SheetVisibleEnum.Visible
    }
    tables = [title for title, rows in visible.items() if _holds_table(rows)]
    tables = tables or [title for title, rows in visible.items() if rows]
    if len(tables) > 1:
        raise InputError(
            f"{name} has tables on the sheets {quote_some(tables, 20)}. Choose one with --sheet."
        )
    return visible[tables[0]] if tables else []


def _holds_table(rows: list[list[Any]]) -> bool:
    return sum(len(filled(_texts(row))) > 1 for row in rows[:HEAD_ROWS]) > 1


def _rows(book: CalamineWorkbook, title: str, with_merges: bool) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(title, load_merged_cells=with_merges)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if with_merges else []:
        for row in rows[top + 1 : bottom + 1]:  # a label merged down several rows belongs to each
            if left < len(row):
                row[left] = rows[top][left]
    return rows
