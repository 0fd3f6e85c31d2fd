"""A table as the template takes it."""

from collections.abc import Iterable, Sequence
from typing import Any

from hoggfit.documents import Json

_MOST_ROWS, _LAST_ROWS = 400, 15


def table_of(
    head: Sequence[str],
    rows: Iterable[Sequence[Any]],
    kinds: str = "t",
    caption: str = "",
    note: str = "",
    most: int = _MOST_ROWS,
) -> Json | None:
    """`kinds` has, for the first columns, "t" for text or "m" for a model's name. The others hold numbers."""
    cells = [[str(cell) for cell in row] for row in rows]
    if hidden := max(0, len(cells) - most):  # the last rows stay, since scales follow the coefficients
        cells[most - _LAST_ROWS : -_LAST_ROWS] = [["…"] * len(head)]
    table = {"head": head, "rows": cells, "kinds": kinds.ljust(len(head), "n"), "hidden": hidden}
    return table | {"caption": caption, "note": note} if cells else None
