"""Options that settle what a file leaves ambiguous. Imports nothing heavy."""

import codecs
from dataclasses import dataclass, field
from typing import Any

from hoggfit.errors import InputError


def _option(description: str) -> Any:
    return field(default=None, metadata={"help": description})


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = _option("the sheet of a workbook, by name or by number from 1")
    decimal: str | None = _option('the decimal mark, "." or ",", where 1,234 could be either')
    date_order: str | None = _option("dmy or mdy, where 01/02/2024 could be either")
    encoding: str | None = _option("the encoding of a text file, such as cp1250")
    delimiter: str | None = _option('the character between cells, or "tab"')
    header_line: int | None = _option("the line or row that holds the column names, from 1")
    missing: str | None = _option("further spellings of a missing value, comma separated, such as NA,-999")

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal must be "." or ",", not "{self.decimal}".')
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f'--date-order must be dmy or mdy, not "{self.date_order}".')
        if self.header_line is not None and (not isinstance(self.header_line, int) or self.header_line < 1):
            raise InputError(f"--header-line must be a whole number from 1, not {self.header_line!r}.")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f'--delimiter must be one character or "tab", not {self.delimiter!r}.')
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(f'--encoding "{self.encoding}" is not known. Try utf-8 or cp1252.') from None

    @property
    def separator(self) -> str | None:
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter

    @property
    def missing_words(self) -> list[str]:
        return [] if self.missing is None else [word.strip() for word in str(self.missing).split(",")]
