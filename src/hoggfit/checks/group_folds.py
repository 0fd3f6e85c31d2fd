"""Score each row when its whole group is left out of the fit."""

import logging
from dataclasses import replace

import numpy as np

from hoggfit.arrays import Floats, Ints
from hoggfit.checks.refits import Refit, without_rows
from hoggfit.cores import parallel_map
from hoggfit.design import Design
from hoggfit.inference.samples import Settings
from hoggfit.kernels.trace import tape_of
from hoggfit.model.parts import Model
from hoggfit.posterior.distribution import Distribution
from hoggfit.posterior.draws import Draws
from hoggfit.posterior.rows import RowDraws
from hoggfit.terms.predictor import GroupDesign

_FOLDS = 10


def leave_groups_out(model: Model, design: Design, groups: Ints, seed: int) -> tuple[Floats, int]:
    """Return the scores, and how many folds did not converge."""
    count = int(groups.max()) + 1
    # Groups are dealt out by size, which keeps the folds about equal.
    fold_of = np.argsort(np.argsort(-np.bincount(groups), kind="stable")) % min(count, _FOLDS)
    scores, unsound = np.empty(model.n_rows), 0
    for fold in range(min(count, _FOLDS)):
        logging.getLogger("hoggfit").info("%s: leaving groups out, fold %d", model.spec.name, fold + 1)
        rows = np.flatnonzero(fold_of[groups] == fold)
        refit = Refit(without_rows(model, rows), Settings(1000, 2, 150, (seed, 2, fold)))
        scores[rows] = _log_scores(model, refit.draws, _as_new_rows(design, rows))
        unsound += not refit.is_sound
    return scores, unsound


def _as_new_rows(design: Design, rows: Ints) -> Design:
    """Return the rows, with each group that has no others marked as new."""

    def marked(group: GroupDesign) -> GroupDesign:
        known, codes = len(group.levels), group.codes[rows]
        is_new = np.bincount(np.delete(group.codes, rows), minlength=known)[codes] == 0
        return replace(
            group.take(rows),
            codes=codes + known * is_new,
            new_levels=group.levels,
            by_codes=np.tile(group.by_codes, 2),
        )

    taken = design.take(rows)
    predictors = {
        name: replace(taken.predictors[name], groups=tuple(map(marked, predictor.groups)))
        for name, predictor in design.predictors.items()
    }
    return replace(taken, predictors=predictors)


def _log_scores(model: Model, draws: Draws, design: Design) -> Floats:
    rows, tape, scores = (
        RowDraws(model.spec, draws, design),
        tape_of(model.likelihood),
        np.empty(design.n_rows),
    )

    def work(chosen: Ints) -> None:
        with np.errstate(all="ignore"):
            scores[chosen] = Distribution(rows, tape, chosen).log_scores()

    parallel_map(work, rows.blocks())
    return scores * (1 if rows.repeats is None else rows.repeats)
