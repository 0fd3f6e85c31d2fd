"""The errors that users are meant to read."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the remedy; the command line exits 2."""


def name_lines(lines: Iterable[int], count: int, unit: str = "line", most: int = 5) -> str:
    """Return "lines 14, 90, 211", cut short when `count` is large."""
    shown = [str(line) for line in islice(lines, most)]
    more = f" and {count - len(shown):,} more" if count > len(shown) else ""
    return f"{unit}{'s' if count > 1 else ''} {', '.join(shown)}{more}"
