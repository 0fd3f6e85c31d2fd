"""Text becomes numbers: decimal commas, thousands separators, currency and percent signs.

Most cells show their own decimal mark. Only those like 1,234 and 1.234 need to be told.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hoggfit.arrays import Bools, Floats
from hoggfit.table.spellings import MISSING_WORDS

_CURRENCY = (
    r"(?:(?:US|AU|CA|NZ|HK|[ACRS])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|INR|CNY|BRL|ZAR"
    r"|kr\.?|Fr\.|zł|Kč)"
)
_DRESSED = (
    rf"^(?P<open>\(?) *(?P<sign>[-+]?) *(?P<before>{_CURRENCY}?) *(?P<inner>[-+(]?) *"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>(?:[eE][-+]?[0-9]+)?) *"
    rf"(?P<after>(?:%|{_CURRENCY})?) *(?P<close>[-)]?)$"
)
_SIGNS = ("", "+", "-", "()")
_TIDYING = (
    (r"[\x{a0}\x{202f}\x{2009}]", " "),
    (r"[\x{2212}\x{2013}]", "-"),
    (r"\x{2019}", "'"),
    (rf"^({_CURRENCY}) *-$|^- *({_CURRENCY})$", r"\1\2 0"),  # the accounting format's zero
    (r"^'", ""),
)


def _grammar(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}' ][0-9]{{3}})+"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if thousands == "," else ""
    return rf"^(?:(?:[0-9]+|{grouped}{lakhs})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def matches(texts: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def plain_numbers(texts: pa.Array) -> Floats | None:
    """The fast path: None unless every cell is missing or a number as programs write them."""
    for prepare in (lambda cells: cells, _without_gaps):
        try:
            prepare(texts[:100]).cast(pa.float64())
            return prepare(texts).cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
        except pa.ArrowInvalid:
            continue
    return None


def _without_gaps(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(list(MISSING_WORDS))), None, texts)


def shows_decimal_point(texts: pa.Array) -> bool:
    """Whether plain numbers hold a point that cannot be a thousands separator."""
    pattern = r"[0-9]\.(?:[0-9]{0,2}|[0-9]{4,}|[0-9]*[eE].*)$|(?:^[-+]?0*|[0-9]{4})\.[0-9]"
    return bool(matches(texts[:200], pattern).any() or matches(texts, pattern).any())


@dataclass(frozen=True)
class NumberCells:
    """Trimmed texts taken apart. `fits[mark]` tells which are numbers under that decimal mark."""

    digits: pa.Array
    exponents: pa.Array
    negative: Bools
    units: pa.Array
    fits: dict[str, Bools]
    punctuated: Bools

    @classmethod
    def of(cls, texts: pa.Array) -> "NumberCells":
        texts = texts.cast(pa.string())
        # Most cells are bare digits and marks; only the others are worth taking apart.
        bare = matches(texts, "^-?[0-9.,]+$")
        dressed = _take_apart(texts.filter(~bare))
        blank = pa.repeat("", len(texts))
        usual = (pc.ascii_ltrim(texts, "-"), blank, blank, pc.if_else(pc.starts_with(texts, "-"), "-", ""))
        digits, exponents, units, signs = (
            pc.replace_with_mask(whole, pa.array(~bare), part)
            for whole, part in zip(usual, dressed, strict=True)
        )
        sign_codes = pc.index_in(signs, pa.array(_SIGNS)).fill_null(-1).to_numpy()
        fits = {mark: matches(digits, grammar) & (sign_codes >= 0) for mark, grammar in _GRAMMARS.items()}
        if (scientific := _is_filled(exponents)).any():
            fits["."] &= ~(scientific & matches(digits, ","))
            fits[","] &= ~(scientific & matches(digits, r"\."))
        return cls(digits, exponents, sign_codes >= 2, units, fits, matches(digits, "[.,]"))

    @property
    def valid(self) -> Bools:
        return self.fits["."] | self.fits[","]

    @property
    def ambiguous(self) -> Bools:
        return self.fits["."] & self.fits[","] & self.punctuated

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell proves."""
        return {mark for mark, other in (".,", ",.") if (self.fits[mark] & ~self.fits[other]).any()}

    def values(self, mark: str, only: bool) -> Floats:
        """Read with `mark` where a cell allows it and, unless `only`, with the other mark elsewhere."""
        values = np.full(len(self.digits), np.nan)
        # Moving the decimal point in the text makes 7.1% the very same float as 0.071.
        percent = np.asarray(pc.ends_with(self.units, "%"))
        shifted = percent & ~_is_filled(self.exponents)
        exponents = pc.if_else(shifted, "e-2", self.exponents)
        other = ".,".replace(mark, "")
        readings = {mark: self.fits[mark]} | ({} if only else {other: self.fits[other] & ~self.fits[mark]})
        for decimal, chosen in readings.items():
            text = self.digits.filter(chosen)
            for separator in ".,' ":
                text = pc.replace_substring(text, separator, "." if separator == decimal else "")
            text = pc.binary_join_element_wise(text, exponents.filter(chosen), "")
            values[chosen] = text.cast(pa.float64()).to_numpy()
        values[percent & ~shifted] /= 100
        return np.where(self.negative, -values, values)


def _is_filled(texts: pa.Array) -> Bools:
    return pc.binary_length(texts).to_numpy() > 0


def _take_apart(texts: pa.Array) -> tuple[pa.Array, ...]:
    """Return digits, exponents, units and signs, with no digits where a text is no number."""
    if (unusual := matches(texts, r"[^ -&(-~]|-$|^- ")).any():
        tidied = texts.filter(unusual)
        for pattern, plain in _TIDYING:
            tidied = pc.replace_substring_regex(tidied, pattern, plain)
        texts = pc.replace_with_mask(texts, pa.array(unusual), tidied)
    parts = pc.extract_regex(texts, _DRESSED)

    def joined(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(pc.struct_field(parts, n).fill_null("") for n in names), "")

    return (
        pc.if_else(_is_filled(joined("before")) & _is_filled(joined("after")), "", joined("digits")),
        joined("exponent"),
        joined("before", "after"),
        joined("open", "sign", "inner", "close"),
    )
