"""A text file's encoding and delimiter. Libraries decide, and are loaded only when the file needs them."""

import codecs
import re
import tempfile
from pathlib import Path
from typing import IO

from hoggfit.errors import InputError

_CHUNK = 1 << 20
_DELIMITERS = "\t;,|"  # a comma on every line may be a decimal mark, so the rarer signs come first
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def find_encoding(file: IO[bytes], name: str) -> str:
    """UTF-8 if the whole file is; otherwise what charset-normalizer makes of the part that is not."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while b"\0" not in (chunk := file.read(_CHUNK)):
            decoder.decode(chunk, final=not chunk)
            if not chunk:
                return "utf-8"
    except UnicodeDecodeError:
        pass
    from charset_normalizer import from_bytes

    # A table in UTF-16 always has NULs, in its line ends; without them, short files would pass for it.
    candidates = ["utf_8", "cp1252", *(_WIDE_ENCODINGS if b"\0" in chunk else [])]
    best = from_bytes(chunk, cp_isolation=candidates, threshold=1.0).best()
    if best is None:
        raise InputError(f"{name} is not CSV, TSV, Parquet or xlsx. If it is text, give --encoding.")
    return best.encoding


def find_delimiter(head: list[str]) -> str:
    """The sign that every line of cells holds or, if there is none, the one that DuckDB finds."""
    lines = [line.rstrip("\r\n") + "\n" for line in head if any(mark in line for mark in _DELIMITERS)]
    # In a title or a note, a space follows each comma and semicolon.
    lines = [line for line in lines if re.search(r"[\t|]|[,;](?! )", line)] or lines
    if not lines:
        return ","
    for mark in _DELIMITERS:
        if all(mark in line for line in lines):
            return mark
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        sample = Path(folder, "head.csv")
        sample.write_text("".join(lines), encoding="utf-8")
        query = "SELECT Delimiter FROM sniff_csv(?, all_varchar=true, null_padding=true)"
        try:
            return connection.execute(query, [str(sample)]).fetchall()[0][0]
        except duckdb.Error:
            return ","
