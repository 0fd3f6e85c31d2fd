"""Put each failed check into words: what is wrong, and what to do next. Root causes come first."""

from collections.abc import Iterator

from hoggfit.distributions.response import Response
from hoggfit.distributions.support import COUNTS
from hoggfit.distributions.usual import (
    FOR_AMOUNTS,
    FOR_COUNTS,
    FOR_LOSSES,
    FOR_RANKS,
    FOR_SHARES,
    HURDLE,
    ZERO_INFLATED,
    bounded_model,
)
from hoggfit.posterior import Fit
from hoggfit.results.checks import Checks, Complaint, Total

FALSE_OUTLIERS, IMPOSSIBLE = "false_outliers", "impossible"
FORMULA_CHECKS = ("serial", "curvature", "robust_errors")  # another likelihood seldom mends these
BALANCE_CHECKS = ("balance", "balance_by_level")
LOOK_FURTHER = "Look for a missing predictor, interaction or group, or for a limit that cut values off."
_OVERDISPERSED = 1.2


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.3g}"


class Complaints:
    """`reads_response` says that the ladder tries the likelihoods that suit the response by itself."""

    def __init__(self, fit: Fit, found: Checks, response: Response, reads_response: bool) -> None:
        self._fit, self._found, self._response, self._reads_response = fit, found, response, reads_response
        self._name = fit.encoding.response_name

    def __iter__(self) -> Iterator[Complaint]:
        for kind in (
            self._zeros,
            self._range,
            self._balance,
            self._patterns,
            self._narrow,
            self._robustness,
            self._shape,
        ):
            yield from kind()

    def _zeros(self) -> Iterator[Complaint]:
        zeros, small = (self._found.predictive.get(name) for name in ("zeros", "small_counts"))
        if zeros is None:
            return
        too_many = zeros.observed > zeros.expected
        finding = (
            f"the data have too {'many' if too_many else 'few'} zeros, {zeros.observed:.0%} where it "
            f"expects {zeros.expected:.0%}"
        )
        remedy = self._overdispersion or self._for_zeros
        if not too_many and zeros.observed:
            remedy = "Model the zeros apart: by the trait hurdle, with a statement such as hu ~ x."
        elif not too_many:
            remedy = (
                "If rows with a zero were left out of the table, or cannot occur, give --truncated-below 1."
            )
        if zeros.fails:
            yield Complaint("zeros", finding, remedy)
        if small and small.fails:
            gap = f"too few small counts above 0, {small.observed:.0%} where it expects {small.expected:.0%}"
            is_spike = zeros.observed > zeros.high and not zeros.fails
            finding = f"{finding}, and {gap}" if is_spike else f"the data have {gap}"
            yield Complaint("small_counts", finding, remedy if too_many else self._other_likelihood, too_many)

    @property
    def _overdispersion(self) -> str | None:
        """What to do, if the counts vary far more than a likelihood with no dispersion of its own allows."""
        family = self._fit.family
        if family.dispersion or not (self._found.dispersion or 0) > _OVERDISPERSED:
            return None
        if family.is_count:
            return "The counts vary more than Poisson allows. For intervals, use negative_binomial."
        return "The counts vary more than their trials allow. Use beta_binomial."

    @property
    def _for_zeros(self) -> str:
        recipe, zero = self._fit.spec.recipe, self._fit.family.zero_parameter
        if zero:
            return f"Give the zeros the predictors or groups that they follow, as in {zero.name} ~ x."
        if recipe.base.support == COUNTS:
            return (
                f"{self._name} is a count with extra zeros. Try --models {recipe.plus(ZERO_INFLATED).name}."
            )
        if self._response.looks_counted:
            return f"{self._name} is a count. Try --family {FOR_COUNTS.name}, with the response as it is."
        hurdle = f"{(FOR_SHARES if self._response.has_ones else FOR_AMOUNTS).name}+{HURDLE}"
        tweedie = f"--family {FOR_LOSSES.name} or " * (
            recipe.base != FOR_LOSSES and not self._response.has_ones
        )
        return f"{self._name} is an amount with zeros. Try {tweedie}--family {hurdle}."

    @property
    def _other_likelihood(self) -> str:
        """What to do when the likelihood does not suit the kind of response."""
        response, support = self._response, self._response.support
        if self._fit.family.levels or self._fit.family.support.atoms:
            return LOOK_FURTHER
        if response.is_rating:
            return f"{self._name} has only the ranks 1 to {support.upper:g}. Try --family {FOR_RANKS.name}."
        if response.is_amount_with_zeros:
            return self._for_zeros
        if support.lower == 0 and not (self._reads_response or self._fit.spec.recipe.is_bounded):
            return f"Try --family {bounded_model(response)}, with the response as it is."
        if support.upper == 1 and not response.is_inside:
            return (
                f"Try --family {bounded_model(response)}, or give the counts behind the shares with --trials."
            )
        return LOOK_FURTHER

    def _range(self) -> Iterator[Complaint]:
        impossible, support = self._found.impossible, self._response.support
        if impossible and impossible.fails:
            where = (
                "go below 0"
                if support.upper > 1e300
                else f"leave the range {support.lower:g} to {support.upper:g}"
            )
            finding = (
                f"{impossible.stray_intervals:.0%} of its intervals {where}, which {self._name} never does"
            )
            remedy = self._other_likelihood
            if remedy == LOOK_FURTHER:
                remedy = f"If {self._name} can go there, this does no harm. Otherwise, model its log."
            yield Complaint(IMPOSSIBLE, finding, remedy)

    def _balance(self) -> Iterator[Complaint]:
        def totals(total: Total) -> str:
            return f"a total of {figure(total.expected)} where the data have {figure(total.observed)}"

        if (balance := self._found.balance) is None:
            return
        remedy = self._other_likelihood
        if self._response.is_amount_with_zeros and self._fit.spec.recipe.base != FOR_LOSSES:
            remedy = f"For means and totals, fit {self._name} itself with --family {FOR_LOSSES.name}."
        if self._response.is_amount:
            remedy = f"For means and totals, fit {self._name} itself with --family gamma."
        if not balance.is_biased:
            remedy = (
                "A few far rows make the difference. Do not use its totals until they are predicted well."
            )
        if not balance.overall.is_within():
            yield Complaint("balance", f"it expects {totals(balance.overall)}", remedy)
        elif balance.levels_off:
            worst, *others = balance.levels_off
            more = f", and is off for {', '.join(each.level for each in others)} too" * bool(others)
            finding = f"for {worst.level} it expects {totals(worst)}{more}"
            yield Complaint(
                "balance_by_level",
                finding,
                self._for_zeros
                if self._fit.family.zero_parameter
                else "For totals by level, fit the mean itself: --models normal, gamma, tweedie or poisson.",
            )

    def _patterns(self) -> Iterator[Complaint]:
        if serial := self._found.serial:
            along = serial.time + f" within {serial.within}" * (serial.within is not None)
            yield Complaint(
                "serial",
                f"its residuals have a serial correlation of {serial.correlation:.2f} along {along}",
                f"It takes the rows as independent, so intervals may be {serial.inflation**0.5:.1f} times "
                "too narrow, and a trend may be only drift. hoggfit has no autocorrelated noise: add the "
                f"previous {self._name}, the season or a spline of the time, or model the changes.",
            )
        for curve in self._found.curvature:
            remedy = (
                "Where they curve, let the predictor bend: by a log, a square, a spline or an interaction."
            )
            yield Complaint("curvature", f"the residuals curve with {curve.predictor}", remedy)

    def _narrow(self) -> Iterator[Complaint]:
        if not self._found.robust_errors:
            return
        worst = self._found.robust_errors[0]
        count = len({each.coefficient for each in self._found.robust_errors}) - 1
        others = f", as are those of {count} more" * (count > 0)
        cure = (
            f"the rows of each {worst.factor} pull together, so let the coefficient vary by it"
            if worst.factor
            else "the scatter is uneven, so look for a missing predictor or a wrong row"
        )
        yield Complaint(
            "robust_errors",
            f"a robust estimate shows the interval of {worst.coefficient} to be {worst.ratio:.1f} times too "
            f"narrow{others}",
            f"Widen the intervals by as much, or mend the cause: {cure}.",
            is_cause=worst.factor is not None and not self._found.serial,
        )

    def _robustness(self) -> Iterator[Complaint]:
        if self._found.outliers.are_ordinary:
            finding = "the rows that it takes for outliers are not far from the line"
            yield Complaint(
                FALSE_OUTLIERS, finding, "Its slopes are for the other rows alone. Use a model of all."
            )
        if count := self._fit.record.groups_in_one_mode:
            finding = f"the rows of many groups fall in two clusters, and for {count:,} it follows only one"
            remedy = "Correct the rows that it names as outliers before you rely on any one group's estimate."
            yield Complaint("split_groups", finding, remedy)

    def _shape(self) -> Iterator[Complaint]:
        calibration, prob, remedy = self._found, self._fit.prob, self._other_likelihood
        remedy = self._overdispersion or remedy
        if self._fit.family.is_count and (self._found.dispersion or 1) < 1 / _OVERDISPERSED:
            remedy = (
                "The counts vary less than Poisson allows. If they have a known maximum, give it as --trials."
            )
        if self._response.is_rating:
            remedy = self._other_likelihood
        if calibration.at(prob).fails:
            held = calibration.at(prob).observed
            yield Complaint(
                "coverage", f"its {prob:.0%} intervals hold {held:.0%} of left-out rows", remedy, False
            )
        if calibration.pit_fails:
            distance = f"LOO-PIT is {calibration.pit_distance:.2f} from uniform"
            yield Complaint("loo_pit", f"the shape of its errors is wrong ({distance})", remedy, False)
        words = {"spread": ("less spread", "more spread"), "tails": ("lighter tails", "heavier tails")}
        for name, statistic in self._found.predictive.items():
            if statistic.fails and name in words:
                word = words[name][int(statistic.observed > statistic.expected)]
                yield Complaint(name, f"the data have {word} than it predicts", remedy, False)
            elif statistic.fails and name in ("minimum", "maximum"):
                observed, expected = figure(statistic.observed), figure(statistic.expected)
                finding = f"the data's {name}, {observed}, is far beyond the {expected} that it expects"
                yield Complaint(name, finding, f"Check the rows with the {name} for a mistake.")
