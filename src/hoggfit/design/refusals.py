"""Designs that no model should be fitted to, and what to tell the user."""

from collections import Counter

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.design.arrays import Design
from hoggfit.design.formula import Formula
from hoggfit.design.rank import find_dependent_column
from hoggfit.distributions.parameter import LOCATION
from hoggfit.errors import InputError
from hoggfit.formula.limits import MAX_CELLS, MAX_COLUMNS
from hoggfit.memory import check_memory
from hoggfit.table.labels import quote_some

_MANY_LEVELS = 10


def check_size(formula: Formula, source: str, n_rows: int) -> None:
    """Refuse, before it is built, a design that is too large or has too few rows."""
    width = sum(term.n_coefficients for term in formula.terms)
    if width > MAX_COLUMNS:
        raise InputError(
            f"{source}: the formula makes {width:,} design columns; the limit is {MAX_COLUMNS:,}. "
            + _name_widest(formula)
        )
    cells = n_rows * sum(term.values_per_row for term in formula.terms)
    if cells > MAX_CELLS:
        raise InputError(
            f"{source}: the design would hold {cells:,} numbers (rows × columns); the limit is "
            f"{MAX_CELLS:,}. {_name_widest(formula)}"
        )
    check_memory(cells, f"{source}: a design of {cells:,} numbers", _name_widest(formula))
    if n_rows < width:
        raise too_few_rows(formula, source, n_rows)


def too_few_rows(formula: Formula, source: str, n_rows: int) -> InputError:
    width = sum(term.n_coefficients for term in formula.terms)
    return InputError(
        f"{source}: {n_rows:,} usable row{'s' * (n_rows > 1)} cannot determine {width:,} "
        f"coefficient{'s' * (width != 1)}{' and the scatter' * (n_rows >= width)}: there must be more rows "
        f"than coefficients. {_name_widest(formula)}"
    )


def _name_widest(formula: Formula) -> str:
    factors = [factor for term in formula.terms if term.n_coefficients for factor in term.factors]
    labels = [
        factor for factor in factors if factor.reads != "numbers" and len(factor.levels) >= _MANY_LEVELS
    ]
    if (widest := max(labels, key=lambda factor: len(factor.levels), default=None)) is None:
        return "Use fewer terms."
    return (
        f'Column "{widest.column}" has {len(widest.levels):,} levels, each with its own coefficient. If it '
        f"is an id, leave it out; if it is a group, write (1 | {widest.expression.node.text})."
    )


def check_columns(design: Design) -> None:
    """Refuse columns that overflow, share a name, never vary or repeat what others say."""
    for parameter, predictor in design.predictors.items():
        place = "" if parameter == LOCATION else f" in the statement for {parameter}"
        _check_matrix(design, predictor.X, predictor.names, place)
        seen: set[tuple[frozenset[str], str]] = set()
        for group in predictor.groups:
            _check_matrix(design, group.Z, group.names, f" in ({group.node.text})")
            for name in group.names:
                if (key := (frozenset(group.inputs), name)) in seen:
                    raise group.node.error(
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


def check_limits(design: Design) -> None:
    """Refuse responses that could not have been recorded, or that bound no model."""
    assert design.y is not None
    limits, name, y = design.encoding.limits, design.encoding.response_name, design.y
    if (limits.is_censored or limits.is_truncated) and design.encoding.success is not None:
        raise InputError(f'{design.source}: "{name}" has two labels, so it cannot be censored or truncated.')
    low, high = (y, y) if design.ranges is None else np.where(design.is_exact, y, design.ranges.T)
    if design.window is not None:
        remedy = "It could not have been recorded. Correct or remove those rows, and give whole amounts"
        remedy += ", not their excess over a deductible."
        design.refuse(high <= design.window[:, 0], name, "below its own --truncated-below", remedy)
        is_over = np.where(design.is_exact, low > design.window[:, 1], low >= design.window[:, 1])
        design.refuse(is_over, name, "above its own --truncated-above", "Correct or remove those rows.")
        is_shut = design.window[:, 1] <= np.nextafter(design.window[:, 0], np.inf)
        design.refuse(is_shut, name, "whose truncation leaves no other", "Remove those rows.")
    for is_open, side in ((high == np.inf, "right"), (low == -np.inf, "left")):
        if is_open.all():
            remedy = "That is every row, so nothing bounds the estimates. Mark only the censored rows."
            design.refuse(is_open, name, f"censored on the {side}", remedy)
