"""What a night changed, for the summary. None of it decides anything."""

from dataclasses import dataclass
from typing import Self

from hoggfit.retraining.candidate import Candidate
from hoggfit.retraining.night import Night, centre

_MOST_LISTED = 100


@dataclass(frozen=True)
class Evidence:
    """Its fields are keys of the summary's "registry"."""

    new_rows: int
    rows_gone: int
    champion_coverage: float | None  # of the new rows that it can score, as are the two means
    champion_expected: float | None
    observed: float | None
    shifts: dict[str, float]
    largest_shift: float | None
    new_groups: list[str]
    vanished_groups: list[str]
    new_group_count: int
    vanished_group_count: int

    @classmethod
    def of(cls, night: Night) -> Self:
        forecast, y = night.forecast, night.forecast["y"]
        covered = y.between(forecast["pred_low"], forecast["pred_high"])
        coverage, expected, observed = (
            float(values.mean()) if len(values) else None for values in (covered, centre(forecast), y)
        )
        shifts = _shifts(night.champion, night.challenger)
        before, after = _groups(night.champion), _groups(night.challenger)
        appeared, vanished = sorted(after - before), sorted(before - after)
        return cls(
            new_rows=len(night.new),
            rows_gone=len(night.gone),
            champion_coverage=coverage,
            champion_expected=expected,
            observed=observed,
            shifts=shifts,
            largest_shift=max(map(abs, shifts.values()), default=None),
            new_groups=appeared[:_MOST_LISTED],
            vanished_groups=vanished[:_MOST_LISTED],
            new_group_count=len(appeared),
            vanished_group_count=len(vanished),
        )

    def champion_error(self) -> str:
        """Say how far off the champion now is."""
        if self.observed is None or self.champion_expected is None:
            return "There is no new row that the champion can score, so how far off it is cannot be told."
        is_ratio = self.champion_expected > 0 and self.observed >= 0
        times = f", {self.observed / self.champion_expected:.3g} times that" if is_ratio else ""
        return (
            f"On the new rows the champion predicts {self.champion_expected:,.5g} on average and they have "
            f"{self.observed:,.5g}{times}; its intervals cover {self.champion_coverage:.0%}."
        )


def _shifts(champion: Candidate, challenger: Candidate) -> dict[str, float]:
    """Each parameter's move in the champion's posterior sds, the largest first."""
    old, new, shifts = champion.fits, challenger.fits, {}
    for label in sorted(old.keys() & new.keys()):
        before, after = old[label].parameters, new[label].parameters
        scales = {(fit.likelihood.transform, fit.likelihood.link) for fit in (old[label], new[label])}
        if len(scales) == 1:
            for name in (name for name in before if name in after and before[name].std() > 0):
                shift = (after[name].mean() - before[name].mean()) / before[name].std()
                shifts[f"{label}: {name}" if label else name] = float(shift)
    return dict(sorted(shifts.items(), key=lambda item: -abs(item[1])))


def _groups(candidate: Candidate) -> set[str]:
    return {
        f"{'segment' if name == candidate.by else name}[{level}]"
        for name, levels in candidate.levels.items()
        for level in levels
    }
