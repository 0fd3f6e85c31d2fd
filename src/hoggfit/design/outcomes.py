"""The training rows' response as numbers."""

import csv
from dataclasses import dataclass, replace

import numpy as np

from hoggfit.arrays import Floats
from hoggfit.design.conditions import natural_order
from hoggfit.design.formula import Formula
from hoggfit.design.survey import Survey
from hoggfit.errors import InputError
from hoggfit.table.labels import match_labels, quote_some, tidy_label
from hoggfit.table.spellings import truth_of
from hoggfit.terms.training import Training

_NEEDS_AN_ORDER = (
    "They have no order, and hoggfit has no multinomial model for unordered labels. If they are ranks, "
    'list them from the lowest up, as in --ranks "low,mid,high", or give an ordered categorical. Otherwise '
    "fit one label against the rest."
)


@dataclass(frozen=True)
class StatedLabels:
    success: str | None = None
    ranks: str | None = None  # from the lowest up, between commas
    are_ordered: bool = False  # a model of ordered levels was asked for

    @property
    def are_given(self) -> bool:
        return self.success is not None or self.ranks is not None


def read_response(
    formula: Formula, survey: Survey, training: Training, stated: StatedLabels
) -> tuple[Floats, tuple[str, ...]]:
    """Return y on its own scale and, for a response of labels, its levels from the lowest up."""
    name, table, success = formula.response.names[0], survey.table, stated.success
    for column in survey.measure_names:
        if survey.described[column].kind == "date":
            raise InputError(f'{table.name}: column "{column}" holds dates, which can only be predictors.')
    if survey.described[name].kind != "label":
        return _numbers(formula, training), ()
    levels, codes = survey.described[name].levels, survey.inputs.codes[name]
    is_ordered, subject = survey.labels[name].ordered, f'{table.name}: the response "{name}"'
    if order := _order(subject, levels, is_ordered, stated):
        codes, levels, is_ordered = np.array([order.index(level) for level in levels])[codes], order, True
        reading = f"labels, {len(levels):,} levels: {quote_some(levels)}"
        survey.described[name] = replace(survey.described[name], levels=levels, reading=reading)
    if len(levels) > 2 and is_ordered and success is None:
        table.notice(
            f'the response "{name}" is read as the ranks 1 to {len(levels)} of {quote_some(levels)}.'
        )
        return codes.astype(float) + 1, levels
    if success is None:
        failure, success = _usual_outcomes(subject, levels, is_ordered)
    else:
        failure, success = _stated_outcomes(subject, levels, tidy_label(success))
    table.notice(f'the response "{name}" counts "{success}" as 1 and "{failure}" as 0.')
    reading = f'two labels, "{success}" as 1 and "{failure}" as 0'
    survey.described[name] = replace(survey.described[name], reading=reading, levels=(failure, success))
    return np.array([float(level == success) for level in levels])[codes], (failure, success)


def _order(subject: str, levels: tuple[str, ...], is_ordered: bool, stated: StatedLabels) -> tuple[str, ...]:
    """Return the levels from the lowest up, if the options say how they run."""
    if stated.ranks is None:
        return tuple(natural_order(list(levels)) or ()) if stated.are_ordered and not is_ordered else ()
    named = [tidy_label(label) for label in next(csv.reader([stated.ranks], skipinitialspace=True))]
    order = [
        levels[place] for place in dict.fromkeys(match_labels(named, levels)[0]) if 0 <= place < len(levels)
    ]
    if absent := [level for level in levels if level not in order]:
        raise InputError(
            f"{subject} has {quote_some(absent)}, which --ranks lacks. List every level in order."
        )
    return tuple(order)


def _numbers(formula: Formula, training: Training) -> Floats:
    y = training.evaluate(formula.response)
    training.evaluate(formula.left)
    if (folded := np.isnan(formula.transform.forward(y))).any():
        remedy = f"{formula.response_text} could not be turned back into it. Model another scale."
        raise training.bad_values(folded, formula.response.text, "below 0 under a power", remedy)
    return y


def _usual_outcomes(subject: str, levels: tuple[str, ...], is_ordered: bool) -> tuple[str, str]:
    """Return the failure and the success."""
    truths = [truth_of(level) for level in levels]
    if len(levels) > 2 or truths == [None]:
        raise InputError(
            f"{subject} is text with {len(levels):,} level{'s' * (len(levels) > 1)} ({quote_some(levels)}). "
            + (_NEEDS_AN_ORDER if len(levels) > 2 else "It must be numbers, or have two labels.")
        )
    if len(levels) == 1:
        return ("False", levels[0]) if truths[0] else (levels[0], "True")
    return (levels[1], levels[0]) if truths == [True, False] and not is_ordered else (levels[0], levels[1])


def _stated_outcomes(subject: str, levels: tuple[str, ...], success: str) -> tuple[str, str]:
    """Return the failure and the success. A yes or a no alone implies the other."""
    if (
        len(levels) == 1
        and (truth := truth_of({"1": "yes", "0": "no"}.get(levels[0], levels[0]))) is not None
    ):
        levels = (levels[0], str(1 - truth if levels[0].isdigit() else not truth))
    if len(levels) != 2:
        raise InputError(
            f"{subject} has {len(levels):,} value{'s' * (len(levels) > 1)} ({quote_some(levels)}), and "
            "--success is for a response with two. Recode it, or leave --success out."
        )
    if (place := match_labels([success], levels)[0][0]) not in (0, 1):
        raise InputError(f'{subject} has no value "{success}". Give --success one of {quote_some(levels)}.')
    return levels[1 - place], levels[place]
