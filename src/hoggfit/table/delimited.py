"""CSV and TSV files, as blocks of text cells with their line numbers."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hoggfit.arrays import Bools, Ints
from hoggfit.errors import InputError, name_lines
from hoggfit.table.dialect import find_delimiter, find_encoding
from hoggfit.table.grid import HEAD_ROWS, TAIL_ROWS, count_footer, filled, find_header
from hoggfit.table.notices import Tell
from hoggfit.table.options import ReadOptions
from hoggfit.table.spellings import PADDING

_BLOCK_BYTES = 4 << 20
_BLOCK_CELLS = 500_000
_HEAD_CHARACTERS = 1 << 20

type Block = tuple[pa.Table, Ints]


class DelimitedFile:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.name = path, path.name
        with path.open("rb") as file:
            self.zipped = file.read(2) == b"\x1f\x8b"
        self.encoding = options.encoding
        with self._errors():
            with self._bytes() as file:
                self.encoding = options.encoding or find_encoding(file, self.name)
            with self._text() as file:
                head = file.readlines(_HEAD_CHARACTERS)[: (options.header_line or 0) + 4 * HEAD_ROWS]
        if 10 * sum(line.count("\0") for line in head) > sum(map(len, head)):
            raise InputError(f"{self.name} is not CSV, TSV, Parquet or xlsx. If it is text, give --encoding.")
        self.guessed_windows = self.encoding == "cp1252" and options.encoding is None
        skip = (options.header_line or 1) - 1
        head = [line.removeprefix("\ufeff") for line in head]
        declared = head[0].strip("\r\n")[4:] if head and head[0].lower().startswith("sep=") else ""
        if len(declared) == 1:  # Excel's own way to name the delimiter
            skip = max(skip, 1)
        self.delimiter = options.separator or (
            declared if len(declared) == 1 else find_delimiter(head[skip:])
        )
        self._read_header(head, skip, fixed=options.header_line is not None)

    def _read_header(self, head: list[str], skip: int, fixed: bool) -> None:
        csv.field_size_limit(_BLOCK_BYTES)
        reader = csv.reader(head[skip:], delimiter=self.delimiter, skipinitialspace=True)
        with self._errors():
            records = [(row, skip + reader.line_num) for row in islice(reader, HEAD_ROWS)]
        rows = [row for row, _ in records]
        index = 0 if fixed and rows and filled(rows[0]) else None if fixed else find_header(rows)
        if index is None:
            raise InputError(f"{self.name} is empty{' at --header-line' * fixed}.")
        self.names, self.header_end = records[index]
        self.names[0] = self.names[0].removeprefix("\ufeff")
        # R quotes every name and every label, so there a bare NA can only be a missing value.
        header = head[self.header_end - 1].rstrip("\r\n")
        self.from_r = header == self.delimiter.join(f'"{name}"' for name in self.names)
        body = [row for row in rows[index + 1 :] if row]
        one_more = body and all(len(row) == len(self.names) + 1 for row in body)
        if self.from_r and one_more and any(row[-1] for row in body):  # write.table does not name its index
            self.names = ["", *self.names]
        self.spaced_quotes = any(f'{self.delimiter} "' in line for line in head)

    def _bytes(self) -> IO[bytes]:
        return gzip.open(self.path) if self.zipped else self.path.open("rb")  # type: ignore[return-value]

    def _text(self) -> IO[str]:
        return io.TextIOWrapper(self._bytes(), self.encoding, newline="")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InputError(f"{self.name} is not {self.encoding} text. Give its --encoding.") from None
        except (EOFError, zlib.error, OSError, csv.Error) as error:
            raise InputError(f"{self.name} is damaged or cut short ({error}). Export it again.") from None

    def blocks(self, tell: Tell) -> Iterator[Block]:
        """At least one block; none holds a blank row, a repeated header or the footer."""
        if self.guessed_windows:
            tell("not UTF-8, so read as Windows-1252. If that is wrong, give --encoding.")
        held: Block = (self._table([[] for _ in self.names]), np.zeros(0, dtype=np.int64))
        with self._errors():
            for block in self._all_rows(tell):
                cells, lines = self._without_filler(*block, tell)
                if len(lines) > TAIL_ROWS and len(held[1]):
                    yield held
                    held = cells, lines
                else:
                    held = pa.concat_tables([held[0], cells]), np.concatenate([held[1], lines])
        cells, lines = held
        tail = [column[-TAIL_ROWS:].fill_null("").to_pylist() for column in cells.columns]
        footer = count_footer(list(zip(*tail, strict=True)), lines[-TAIL_ROWS:].tolist(), tell)
        yield cells.slice(0, len(lines) - footer), lines[: len(lines) - footer]

    def _table(self, columns: list) -> pa.Table:
        return pa.table([pa.array(column, pa.string()) for column in columns], names=self.names)

    def _without_filler(self, cells: pa.Table, lines: Ints, tell: Tell) -> Block:
        def rows_like(wanted: list[str]) -> Bools:
            alike = np.ones(len(lines), dtype=bool)
            for column, text in zip(cells.columns, wanted, strict=True):
                if alike.any():
                    trimmed = pc.utf8_trim(column.fill_null(""), PADDING + "\x1a")
                    alike &= pc.equal(trimmed, text.strip(PADDING)).to_numpy()
            return alike

        if len(self.names) == 1:  # in a lone column, a blank line above the end is a missing value
            filler = np.logical_and.accumulate(cells.column(0).is_null().to_numpy()[::-1])[::-1]
        else:
            filler = rows_like([""] * len(self.names)) | rows_like(self.names)
        if not filler.any():
            return cells, lines
        inner = lines[filler & ~np.logical_and.accumulate(filler[::-1])[::-1]]
        if len(inner):
            tell(f"skipped {name_lines(inner, len(inner))}: empty, or the header again.")
        return cells.filter(~filler), lines[~filler]

    def _all_rows(self, tell: Tell) -> Iterator[Block]:
        """Arrow reads while each line is one full row; from there on, Python's slower reader does."""
        done = self.header_end
        if not self.spaced_quotes:
            try:
                for cells in self._regular_rows():
                    yield cells, np.arange(done + 1, done + 1 + cells.num_rows)
                    done += cells.num_rows
                return
            except pa.ArrowInvalid:
                pass
        yield from self._irregular_rows(done, tell)

    def _regular_rows(self) -> Iterator[pa.Table]:
        numbered = [str(position) for position in range(len(self.names))]
        with pa.input_stream(self.path, compression="gzip" if self.zipped else None) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=numbered,
                    skip_rows=self.header_end,
                    encoding=self.encoding,
                    block_size=_BLOCK_BYTES,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, ignore_empty_lines=False, newlines_in_values=True
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(numbered, pa.string()),
                    null_values=["", "NA"] if self.from_r else [""],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=False,
                ),
            ):
                texts = (column.buffers()[2].to_pybytes() for column in batch.columns)
                if any(b"\n" in text or b"\r" in text for text in texts):
                    raise pa.ArrowInvalid("a cell spans lines")
                yield pa.table(batch.columns, names=self.names)

    def _irregular_rows(self, done: int, tell: Tell) -> Iterator[Block]:
        records = self._records(done, tell)
        while block := list(islice(records, max(1, _BLOCK_CELLS // len(self.names)))):
            rows, lines = zip(*block, strict=True)
            yield self._table(list(zip(*rows, strict=True))), np.array(lines)

    def _records(self, done: int, tell: Tell) -> Iterator[tuple[list[str | None], int]]:
        width, line, short = len(self.names), done + 1, []
        with self._text() as file:
            reader = csv.reader(
                islice(file, done, None), delimiter=self.delimiter, skipinitialspace=True, strict=True
            )
            try:
                for row in reader:
                    if len(row) > width and filled(row[width:]):
                        raise InputError(
                            f"{self.name}: line {line} has {len(row)} cells but the header has {width}. Put "
                            f"quotes around any cell that holds {self.delimiter!r}, or give --header-line or "
                            "--delimiter."
                        )
                    if len(row) < width and len(filled(row)) > 1:
                        short.append(line)
                    yield [cell or None for cell in row[:width]] + [None] * (width - len(row)), line
                    line = done + reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"{self.name}: the row at line {line} has a quote that is not closed properly ({error}). "
                    'A quote inside a cell is written twice ("").'
                ) from None
        if short:
            tell(f"too few cells on {name_lines(short, len(short))}; the last columns are taken as empty.")
