"""A file or DataFrame becomes a table whose columns are typed when they are first used.

The names below load on first use, so that `hoggfit.table.options` can be imported without pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hoggfit.table.options import ReadOptions

if TYPE_CHECKING:
    from hoggfit.table.reading import read_batches, read_table
    from hoggfit.table.table import Table
    from hoggfit.table.writing import output_format, write_table

__all__ = ["ReadOptions", "Table", "output_format", "read_batches", "read_table", "write_table"]

_HOMES = {
    "Table": "table",
    "read_batches": "reading",
    "read_table": "reading",
    "output_format": "writing",
    "write_table": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
