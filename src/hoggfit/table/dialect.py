"""A text file's encoding and delimiter."""

import codecs
import csv
import re
from collections import Counter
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
    """The sign that every line of cells holds or, if there is none, the one that splits most lines alike."""
    lines = [line.rstrip("\r\n") + "\n" for line in head if any(mark in line for mark in _DELIMITERS)]
    # In a title or a note, a space follows each comma and semicolon.
    lines = [line for line in lines if re.search(r"[\t|]|[,;](?! )", line)] or lines
    if not lines:
        return ","
    for mark in _DELIMITERS:
        if all(mark in line for line in lines):
            return mark
    comma_last = sorted(_DELIMITERS, key=lambda mark: mark == ",")
    return next((mark for mark in comma_last if _splits_most(lines, mark)), ",")


def _splits_most(lines: list[str], mark: str) -> bool:
    """`csv.Sniffer` is no help here: a title or a footer misleads it, and so do decimal commas."""
    try:
        widths = Counter(map(len, csv.reader(lines, delimiter=mark)))
    except csv.Error:
        return False
    return any(width > 1 and 2 * count > widths.total() for width, count in widths.items())
