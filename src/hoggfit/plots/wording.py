"""Numbers and names as a reader sees them."""

import base64
import math
from collections.abc import Sequence

from markupsafe import Markup

MISSING = "–"


def fixed(value: float | None, decimals: int = 0) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    if abs(value) >= 1e12:
        return number(value)
    return f"{value:z,.{decimals}f}".replace("-", "−")


def number(value: float | None, error: float | None = None) -> str:
    """Round to the second digit of `error`, or else to three significant digits."""
    if value is None or not math.isfinite(value):
        return MISSING
    if not value and not error:
        return "0"
    is_exact = not error or not math.isfinite(error)
    size = math.floor(math.log10(max(abs(value), 0 if is_exact else error or 0)))
    last = size - 2 if is_exact else max(math.floor(math.log10(error or 1)) - 1, size - 14)
    if -5 < size < 12:
        return fixed(value, max(0, -last))
    return scientific(value, size - last)


def scientific(value: float, decimals: int) -> str:
    digits, exponent = f"{value:.{decimals}e}".split("e")
    return f"{digits}e{int(exponent)}".replace("-", "−")


def amount(value: float) -> str:
    return fixed(value) if value == round(value) else number(value)


def interval(low: float | None, high: float | None, error: float | None = None) -> str:
    return f"{number(low, error)} to {number(high, error)}"


def percent(share: float | None, decimals: int = 0) -> str:
    return MISSING if share is None or math.isnan(share) else f"{fixed(100 * share, decimals)}%"


def mass(prob: float) -> str:
    return f"{100 * prob:g}%"


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def tick_labels(ticks: Sequence[float]) -> list[str]:
    """Return labels with the fewest digits that tell evenly spaced ticks apart."""
    if len(ticks) < 2:
        return [number(tick) for tick in ticks]
    last = math.floor(math.log10(ticks[1] - ticks[0]) + 0.01)
    largest = max(map(abs, ticks))
    if (largest >= 1e8 and last > 4) or largest < 1e-4:
        sizes = [math.floor(math.log10(abs(t)) + 1e-9) if abs(t) > largest * 1e-9 else None for t in ticks]
        return [
            "0" if s is None else scientific(t, max(0, s - last)) for t, s in zip(ticks, sizes, strict=True)
        ]
    labels = [f"{tick:z,.{max(0, -last)}f}".replace("-", "−") for tick in ticks]
    return [label.replace(",", "") for label in labels] if largest < 1e4 else labels  # years have no comma


def base64_text(content: bytes) -> Markup:
    return Markup(base64.b64encode(content).decode())


def breakable(name: str) -> Markup:
    """Escape a model's name, and let it wrap at each +."""
    return Markup("+<wbr>").join(name.split("+"))
