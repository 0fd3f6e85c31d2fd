"""Text becomes numbers: decimal commas, thousands separators, currency and percent signs.

Most cells show their own decimal mark. Only those like 1,234 and 1.234 need to be told.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hoggfit.arrays import Bools, Floats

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


def _grammar(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}' ][0-9]{{3}})+"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if thousands == "," else ""
    return rf"^(?:(?:[0-9]+|{grouped}{lakhs})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def matches(texts: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def plain_numbers(texts: pa.Array) -> Floats | None:
    """The fast path: None unless every cell is a number as programs write them."""
    try:
        texts[:100].cast(pa.float64())
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        return None


def shows_decimal_point(texts: pa.Array) -> bool:
    """Whether plain numbers hold a point that cannot be a thousands separator."""
    pattern = r"\.(?:[0-9]{0,2}|[0-9]{4,})(?:[eE]|$)|(?:^[-+]?0*|[0-9]{4})\.|\..*[eE]"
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
        for pattern, plain in (
            (r"[\x{a0}\x{202f}\x{2009}]", " "),
            (r"[\x{2212}\x{2013}]", "-"),
            (r"\x{2019}", "'"),
            (rf"^({_CURRENCY}) *-$|^- *({_CURRENCY})$", r"\1\2 0"),  # the accounting format's zero
            (r"^'", ""),
        ):
            texts = pc.replace_substring_regex(texts, pattern, plain)
        parts = pc.extract_regex(texts.cast(pa.string()), _DRESSED)
        part: Callable[[str], pa.Array] = lambda name: pc.struct_field(parts, name).fill_null("")  # noqa: E731
        signs = pc.binary_join_element_wise(*map(part, ("open", "sign", "inner", "close")), "")
        sign_codes = pc.index_in(signs, pa.array(_SIGNS)).fill_null(-1).to_numpy()
        digits, exponents = part("digits"), part("exponent")
        fits = {mark: matches(digits, grammar) & (sign_codes >= 0) for mark, grammar in _GRAMMARS.items()}
        scientific = matches(exponents, ".")
        fits["."] &= ~(scientific & matches(digits, ","))
        fits[","] &= ~(scientific & matches(digits, r"\."))
        units = pc.binary_join_element_wise(part("before"), part("after"), "")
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
        percent = matches(self.units, "%")
        shifted = percent & ~matches(self.exponents, ".")
        exponents = pc.if_else(shifted, "e-2", self.exponents)
        for each in [mark] if only else [".,".replace(mark, ""), mark]:
            chosen = pa.array(self.fits[each])
            bare = pc.replace_substring_regex(self.digits.filter(chosen), f"[^0-9{each}]", "")
            text = pc.binary_join_element_wise(
                pc.replace_substring(bare, ",", "."), exponents.filter(chosen), ""
            )
            values[self.fits[each]] = text.cast(pa.float64()).to_numpy()
        values[percent & ~shifted] /= 100
        return np.where(self.negative, -values, values)
