"""Cells become labels that are the same in every file format."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from hoggfit.arrays import Ints
from hoggfit.table.spellings import FORMULA_START, NEVER_A_LABEL, PADDING, is_missing_word, truth_of

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+|([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]00:00:00(?:\.0+)?")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_GUARDED = re.compile(f"'[ ']*{FORMULA_START}")


def tidy_text(text: str) -> str:
    """Trim, compose accents, and drop the apostrophe that guards a cell from a spreadsheet."""
    text = text.strip(PADDING)
    if _GUARDED.match(text):
        text = text[1:].strip(PADDING)
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def tidy_label(value: Any) -> str:
    """7, 7.0 and " 7 " give "7", and "007" stays. A missing value gives ""."""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, Decimal):
        value = format(value.normalize(), "f")
    text = value.isoformat() if type(value) is date else tidy_text(str(value))
    lower = text.lower()
    if value is None or (lower in NEVER_A_LABEL and text not in ("Nan", "Null")):
        return ""
    if lower in ("true", "false"):
        return lower.title()
    return whole[1] or whole[2] if text.endswith("0") and (whole := _WHOLE.fullmatch(text)) else text


def distinct_cells(cells: pa.Array) -> tuple[Ints, pa.Array]:
    """Return each cell's position among the distinct values, -1 for a null, and those values."""
    encoded = cells.dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy().astype(np.int64), encoded.dictionary


def encode_labels(cells: pa.Array) -> tuple[Ints, list[str]]:
    """Each cell's label on its own, without regard to the rest of the column."""
    codes, distinct = distinct_cells(cells)
    if pa.types.is_float32(distinct.type):  # widening 0.1 directly would give 0.10000000149
        distinct = distinct.cast(pa.string()).cast(pa.float64())
    return _recode(codes, [tidy_label(value) for value in distinct.to_pylist()])


def settle_labels(codes: Ints, labels: list[str]) -> tuple[Ints, list[str]]:
    """Apply what only a whole column shows: NA among numbers is missing, and Yes, yes and Y are one."""
    real = [label for label in labels if not is_missing_word(label)]
    truths = [truth_of(label) for label in real]
    letters = {label.lower() for label in real if len(label) == 1}
    is_truth = set(truths) == {True, False} and not (letters & {"t", "f"} and letters & {"y", "n"})
    if not is_truth and not (len(real) > 1 and all(_NUMBER.fullmatch(label) for label in real)):
        return codes, labels
    names = dict(zip(real, map(str, truths) if is_truth and len(real) > 2 else real, strict=True))
    if "None" in labels and "True" not in real:  # a real answer, except beside Python's True and False
        names["None"] = "None"
    return _recode(codes, [names.get(label, "") for label in labels])


def _recode(codes: Ints, labels: list[str]) -> tuple[Ints, list[str]]:
    levels = sorted(set(labels) - {""})
    if all(_NUMBER.fullmatch(level) for level in levels):
        levels.sort(key=float)
    positions = {level: code for code, level in enumerate(levels)}
    return np.array([*(positions.get(label, -1) for label in labels), -1], dtype=np.int64)[codes], levels


def match_labels(
    found: list[str], known: tuple[str, ...]
) -> tuple[Ints, tuple[str, ...], list[tuple[str, str]]]:
    """Place new labels among the known ones, each on its own.

    Return their positions, the known levels followed by the new ones, and pairs of a new label and a
    known level that it resembles.
    """
    positions, by_truth, by_look = _index(known)
    placed, lookalikes = [], []
    fresh: list[str] = []
    for label in found:
        truth = {"1": True, "0": False}.get(label, truth_of(label))
        if (position := positions.get(label, by_truth.get(truth))) is not None:
            placed.append(position)
        elif is_missing_word(label):
            placed.append(-1)
        else:
            placed.append(len(known) + len(fresh))
            fresh.append(label)
            if likeness(label) in by_look:
                lookalikes.append((label, by_look[likeness(label)]))
    return np.array(placed, dtype=np.int64), known + tuple(fresh), lookalikes


@lru_cache(maxsize=64)
def _index(known: tuple[str, ...]) -> tuple[dict[str, int], dict[bool | None, int], dict[str, str]]:
    truths = [{"1": True, "0": False}.get(level, truth_of(level)) for level in known[:3]]
    by_truth = {truth: code for code, truth in enumerate(truths)} if len(known) == 2 else {}
    positions = {level: code for code, level in enumerate(known)}
    return positions, by_truth if set(truths) == {True, False} else {}, {likeness(k): k for k in known}


def likeness(label: str) -> str:
    """The same for labels that may be one thing typed in two ways."""
    if not label.isascii():
        label = unicodedata.normalize("NFKC", label).translate(_TYPOGRAPHY)
    if _NUMBER.fullmatch(label):
        return (label.rstrip("0") if "." in label else label).lstrip("0").rstrip(".")
    return " ".join(label.casefold().split()).rstrip(".")


def backquoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if name.replace(".", "_").isidentifier() and name[0] != "." else f"`{name}`"


def quote_some(texts: Sequence[str], most: int = 6) -> str:
    """Quote the first few texts for a message, each on one line and cut short."""
    shown = ["".join(c if c.isprintable() else " " for c in text[:60]) for text in texts[:most]]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(f'"{text}"' for text in shown) + more
