"""Champion against challenger, on rows that neither is scored on in-sample."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtr, ndtri

from hoggfit.arrays import Bools, Floats, Ints
from hoggfit.bundle import WHOLE, Model, Segments
from hoggfit.checks.comparison import clearly_better
from hoggfit.posterior import Fit
from hoggfit.table import Table
from hoggfit.table.labels import quote_some

type Keys = NDArray[np.uint64]

COLLAPSE_SHARE = 2 / 3
COLLAPSE_CHANCE = 0.01
ODD_RATIO, ODD_DEVIATIONS = 2, 6
MOST_LISTED = 100
HELD = "rows held since an earlier run"


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str
    evidence: dict[str, Any] = field(default_factory=dict)
    suspects: Keys | None = None


@dataclass(frozen=True)
class Scores:
    """One model on each row of the table: by LOO where it was trained on the row, else by prediction."""

    log_score: Floats  # NaN where the row cannot be scored
    seen: Bools
    covered: Bools  # of unseen rows
    tallies: Floats  # of unseen rows with a discrete response: it, its mean and its variance; else zeros
    keys: Keys
    segments: dict[str, Ints]
    rows_gone: int  # training rows that the table no longer has


def contest(champion: Model, challenger: Model, table: Table, suspects: Keys | None) -> Decision:
    """`suspects` held up an earlier night, and go on doing so however many good rows follow."""
    if change := _change_of_response(_parts(champion), _parts(challenger)):
        return Decision(False, f"The response has changed {change}, so the scores cannot be compared.")
    old, new = _score(champion, table), _score(challenger, table)
    fresh = ~old.seen & ~np.isnan(new.log_score)
    judged = fresh & ~np.isnan(old.log_score)
    evidence = {
        "new_rows": int(fresh.sum()),
        "rows_gone": old.rows_gone,
        "champion_coverage": float(old.covered[judged].mean()) if judged.any() else None,
        **_what_moved(_parts(champion), _parts(challenger)),
    }

    earlier = np.zeros(table.n_rows, dtype=bool) if suspects is None else np.isin(old.keys, suspects)
    prob, is_intact = champion.prob, suspects is None or bool(np.isin(suspects, old.keys).all())
    for where, place in _places(judged, earlier, old.segments):
        if _has_collapsed(old.covered[place], prob):
            reason = (
                f"The champion's {prob:.0%} intervals cover only {old.covered[place].mean():.0%} "
                f"of {where}. Check their units and their source."
            )
            return Decision(False, reason, evidence, old.keys[place])
        # Rare events can all vanish from a feed, and every row's interval would still hold its zero.
        # Once held rows are partly corrected, those left are picked by their outcome and prove nothing.
        total, mean, variance = old.tallies[place].sum(axis=0) * (is_intact or HELD not in where)
        if (
            not mean / ODD_RATIO <= total <= mean * ODD_RATIO
            and (total - mean) ** 2 > ODD_DEVIATIONS**2 * variance
        ):
            reason = (
                f"The champion expects a total of {mean:,.0f} in {where}, which have {total:,.0f}. "
                "Check their source."
            )
            return Decision(False, reason, evidence, old.keys[place])
    # A segment with no rows left has vanished, which is no fault of the challenger's.
    lost = [label for label, rows in old.segments.items() if np.isnan(new.log_score[rows]).all()]
    if isinstance(champion, Segments) and lost:
        return Decision(
            False, f"It has no model for {quote_some(lost)}, which the champion scores.", evidence
        )
    if not fresh.any() and old.rows_gone:
        reason = (
            f"There are no new rows, and {old.rows_gone:,} of the champion's are gone. Is the file cut short?"
        )
        return Decision(False, reason, evidence)

    rows = judged if judged.any() else old.seen & ~np.isnan(new.log_score + old.log_score)
    if not rows.any():
        return Decision(
            False, "The champion can score none of the rows, so the two cannot be compared.", evidence
        )
    gains = np.clip(new.log_score[rows], -1e100, None) - np.clip(old.log_score[rows], -1e100, None)
    gain, error = float(gains.sum()), float(np.sqrt(len(gains)) * gains.std())
    worse = clearly_better(-gains)
    basis = (
        f"{len(gains):,} new rows"
        if judged.any()
        else f"the {len(gains):,} shared rows (no new ones to go by)"
    )
    reason = (
        f"On {basis} it is {'clearly' if worse else 'not clearly'} worse than the champion: "
        f"its log score differs by {gain:+.4g} ± {error:.3g}."
    )
    return Decision(not worse, reason, evidence | {"score_diff": gain, "score_diff_se": error})


def _change_of_response(old: dict[str, Fit], new: dict[str, Fit]) -> str | None:
    for label, fit in old.items():
        was, now = _response(fit), _response(new.get(label) or next(iter(new.values())))
        if was != now:
            return f"from {was} to {now}"
    return None


def _response(fit: Fit) -> str:
    success = f' = "{fit.encoding.success}"' if fit.encoding.success else ""
    return f"{fit.encoding.response_name}{success} ({'counted' if fit.family.is_discrete else 'continuous'})"


def _parts(model: Model) -> dict[str, Fit]:
    return dict(zip(model.models if isinstance(model, Segments) else [WHOLE], model.members[0], strict=True))


def _score(model: Model, table: Table) -> Scores:
    segments = model.route(table) if isinstance(model, Segments) else {WHOLE: np.arange(table.n_rows)}
    log_score, keys = np.full(table.n_rows, np.nan), np.zeros(table.n_rows, dtype=np.uint64)
    seen, covered = np.zeros((2, table.n_rows), dtype=bool)
    tallies, trained_on = np.zeros((table.n_rows, 3)), 0
    for label, fit in _parts(model).items():
        assert fit.rows is not None
        trained_on += len(fit.rows)
        if (rows := segments.get(label)) is None:
            continue
        design = fit.encoding.apply(table.take(rows))
        keys[rows] = design.row_keys()
        twin = _occurrences(fit.rows["key"].to_numpy()).get_indexer(_occurrences(keys[rows]))
        seen[rows] = known = twin >= 0
        log_score[rows[known]] = fit.rows["elpd_loo"].to_numpy()[twin[known]]
        if design.y is not None and not known.all():
            scored, y = fit.predict(table.take(rows[~known])), design.y[~known]
            log_score[rows[~known]] = scored["pred_log_score"]
            covered[rows[~known]] = (scored["pred_low"] <= y) & (y <= scored["pred_high"])
            if fit.family.is_discrete:
                mean, width = scored["pred_mean"], scored["pred_high"] - scored["pred_low"]
                variance = np.maximum(mean, (width / (2 * ndtri((1 + fit.prob) / 2))) ** 2)
                tallies[rows[~known]] = np.column_stack([y, mean, variance])
    return Scores(log_score, seen, covered, tallies, keys, segments, trained_on - int(seen.sum()))


def _occurrences(keys: Keys) -> pd.MultiIndex:
    """Number equal rows, so that the third copy of a row is new to a model that saw two."""
    return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])


def _places(judged: Bools, earlier: Bools, segments: dict[str, Ints]) -> list[tuple[str, Ints]]:
    """The sets of new rows on which coverage is checked."""
    places = {
        "new rows": np.flatnonzero(judged),
        HELD: np.flatnonzero(judged & earlier),
    }
    places |= {
        f'new rows of "{label}"': rows[judged[rows]] for label, rows in segments.items() if label != WHOLE
    }
    return [(f"the {len(rows):,} {name}", rows) for name, rows in places.items() if len(rows)]


def _has_collapsed(covered: Bools, prob: float) -> bool:
    """Far below what the intervals promise, and too far for chance."""
    return bool(
        covered.mean() < COLLAPSE_SHARE * prob and bdtr(covered.sum(), len(covered), prob) < COLLAPSE_CHANCE
    )


def _what_moved(old: dict[str, Fit], new: dict[str, Fit]) -> dict[str, Any]:
    shifts = {}
    for label in sorted(old.keys() & new.keys()):
        before, after = old[label].parameters, new[label].parameters
        if old[label].encoding.transform == new[label].encoding.transform:
            for name in (name for name in before if name in after and before[name].std() > 0):
                shift = (after[name].mean() - before[name].mean()) / before[name].std()
                shifts[f"{label}: {name}" if label else name] = float(shift)
    before_groups, after_groups = _groups(old), _groups(new)
    appeared, vanished = sorted(after_groups - before_groups), sorted(before_groups - after_groups)
    return {
        "shifts": dict(sorted(shifts.items(), key=lambda item: -abs(item[1]))),
        "largest_shift": max(map(abs, shifts.values()), default=None),
        "new_groups": appeared[:MOST_LISTED],
        "vanished_groups": vanished[:MOST_LISTED],
        "new_group_count": len(appeared),
        "vanished_group_count": len(vanished),
    }


def _groups(parts: dict[str, Fit]) -> set[str]:
    """Every label that a model knows, as `column[label]`: its groups, categories and segments."""
    return {f"segment[{label}]" for label in parts if label != WHOLE} | {
        f"{name}[{level}]"
        for fit in parts.values()
        for name, variable in fit.encoding.variables.items()
        for level in variable.levels or ()
    }
