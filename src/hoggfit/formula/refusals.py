"""Designs that no model should be fitted to, and what to tell the user."""

from collections import Counter

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.errors import InputError
from hoggfit.formula.design import Design
from hoggfit.formula.encoding import Encoding
from hoggfit.formula.limits import MAX_CELLS, MAX_COLUMNS, MAX_GROUP_COLUMNS
from hoggfit.formula.matrices import Layout
from hoggfit.formula.rank import find_dependent_column
from hoggfit.memory import check_memory
from hoggfit.table.labels import quote_some


def check_size(encoding: Encoding, source: str, n_rows: int) -> None:
    """Refuse, from the layout alone, a design too large to build or with too few rows."""
    sides = encoding.formula.sides.values()
    population = [encoding.layouts[side.terms] for side in sides]
    varying = [(g, encoding.layouts[g.terms]) for side in sides for g in side.groupings]
    width = sum(layout.width for layout in population)
    if width > MAX_COLUMNS:
        raise InputError(
            f"{source}: the formula makes {width:,} design columns; the limit is {MAX_COLUMNS:,}. "
            + _name_widest(population)
        )
    for grouping, layout in varying:
        if layout.width > MAX_GROUP_COLUMNS:
            raise grouping.node.error(
                f"this varies {layout.width:,} coefficients by group; the limit is {MAX_GROUP_COLUMNS}."
            )
    cells = n_rows * (width + sum(layout.width for _, layout in varying))
    if cells > MAX_CELLS:
        raise InputError(
            f"{source}: the design would hold {cells:,} numbers (rows × columns); the limit is "
            f"{MAX_CELLS:,}. {_name_widest(population)}"
        )
    check_memory(cells, f"{source}: a design of {cells:,} numbers", _name_widest(population))
    if n_rows < width:
        raise too_few_rows(encoding, source, n_rows)


def too_few_rows(encoding: Encoding, source: str, n_rows: int) -> InputError:
    population = [encoding.layouts[side.terms] for side in encoding.formula.sides.values()]
    width = sum(layout.width for layout in population)
    return InputError(
        f"{source}: {n_rows:,} usable row{'s' * (n_rows > 1)} cannot determine {width:,} "
        f"coefficient{'s' * (width != 1)}{' and the scatter' * (n_rows >= width)}: there must be more rows "
        f"than coefficients. {_name_widest(population)}"
    )


def _name_widest(layouts: list[Layout]) -> str:
    labels = {
        factor.column: (len(layout.variables[factor.column].levels), factor.expression.node.text)
        for layout in layouts
        for block in layout.blocks
        for factor in block.levels
    }
    column = max(labels, key=labels.__getitem__, default=None)
    if column is None or labels[column][0] < 10:
        return "Use fewer terms."
    count, spelling = labels[column]
    return (
        f'Column "{column}" has {count:,} levels, each with its own coefficient. If it is an id, leave it '
        f"out; if it is a group, write (1 | {spelling})."
    )


def check_columns(design: Design) -> None:
    """Refuse columns that overflow, share a name, never vary or repeat what others say."""
    for parameter, predictor in design.predictors.items():
        place = "" if parameter == "mu" else f" in the statement for {parameter}"
        _check_matrix(design, predictor.X, predictor.names, place)
        seen: set[tuple[frozenset[str], str]] = set()
        groupings = design.encoding.formula.sides[parameter].groupings
        for grouping, group in zip(groupings, predictor.groups, strict=True):
            _check_matrix(design, group.Z, group.names, f" in ({grouping.node.text})")
            for name in group.names:
                if (key := (frozenset(grouping.columns), name)) in seen:
                    raise grouping.node.error(
                        f'{"the intercept" if name == "1" else name} already varies by "{group.factor}". '
                        "Each group term has an intercept unless it starts with 0, as in (0 + x | g)."
                    )
                seen.add(key)


def _check_matrix(design: Design, matrix: Floats, names: tuple[str, ...], place: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f'{design.source}: two coefficients{place} would be called "{name}". '
                "Remove one of the terms, or rename the column."
            )
    for name, column in zip(names, matrix.T, strict=True):
        design.refuse(~np.isfinite(column), name, "too large to compute", "Rescale its columns.")
    if (found := find_dependent_column(matrix)) is None:
        return
    index, others = found
    column, subject = matrix[:, index], f'{design.source}: "{names[index]}"{place}'
    if not column.any() and ":" in names[index]:
        raise InputError(
            f"{subject} is 0 in every row used: that combination never occurs. Remove the interaction, "
            "merge levels, or make it a group term, as in (1 | a:b)."
        )
    if column.min() == column.max():
        raise InputError(
            f"{subject} is constant ({column[0]:g} in every row used), so its effect cannot be "
            "estimated. Remove it from the formula."
        )
    raise InputError(
        f"{subject} is exactly collinear with {quote_some([names[other] for other in others])}, so their "
        "effects cannot be told apart. Remove one of them from the formula."
    )
