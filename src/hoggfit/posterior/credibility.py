"""groups.csv: what each group shows, what the model makes of it, and how far it is believed."""

from itertools import batched

import numpy as np
import pandas as pd

from hoggfit.arrays import Floats, Ints
from hoggfit.cores import parallel_map
from hoggfit.design import Design
from hoggfit.model.parts import parent_levels
from hoggfit.posterior.fit import Fit
from hoggfit.posterior.intervals import describe_draws
from hoggfit.posterior.means import steady_means, typical_response
from hoggfit.posterior.rows import RowDraws

_ROW_DRAWS = 1e7  # larger tables use fewer draws for these averages, down to the floor below
_FEWEST_DRAWS = 400


def group_table(fit: Fit, design: Design) -> pd.DataFrame | None:
    if not fit.draws.effects:
        return None
    rows = fit.row_draws(design, max(_FEWEST_DRAWS, int(_ROW_DRAWS / design.n_rows)))
    factors = {group.factor: len(group.levels) for group in rows.groups}
    done: dict[str, _Factor] = {}
    for name in sorted(factors, key=lambda name: -factors[name]):
        done[name] = _Factor(fit, rows, name, list(done.values()))
    return pd.concat([done[name].table() for name in factors], ignore_index=True)


class _Factor:
    """One grouping. A group's value is the sum of weight × response over the sum of weight × size."""

    def __init__(self, fit: Fit, rows: RowDraws, name: str, finer: list["_Factor"]) -> None:
        self.fit, self.rows, self.name, data = fit, rows, name, rows.design.data
        self.terms = [index for index, group in enumerate(rows.groups) if group.factor == name]
        self.group, self.predictor = rows.groups[self.terms[0]], rows.draws.effects[self.terms[0]].predictor
        self.size = rows.design.sizes
        by_error = "se" in data and "weights" not in data and data["se"].all()
        self.weights = data["se"] ** -2 if by_error else data.get("weights", np.ones(len(self.size)))
        self.volume = self._add(self.weights * self.size)
        own = [index for index in self.terms if rows.draws.effects[index].predictor == self.predictor]
        self._has_level = any("1" in rows.groups[index].names for index in own)
        self.variance = sum(map(self._variance, own)) if self._has_level else self._variance(own[0])
        self.expected, self.information = self._totals(None)
        self.population = self._mean(self._totals(name)[0])
        for child in reversed(finer):
            parents = parent_levels(child.group.codes, self.group.codes)
            if parents is not None and child.predictor == self.predictor and child._has_level:
                # A group is seen only through its subgroups, each blurred by an effect of its own.
                self.information = np.zeros_like(self.information)
                np.add.at(
                    self.information, parents, child.information / (1 + child.variance * child.information)
                )
                break

    @np.errstate(all="ignore")
    def _mean(self, draws: Floats) -> Floats:
        return steady_means(self.rows.likelihood, draws).values

    def _add(self, values: Floats | None) -> Floats:
        return np.bincount(self.group.codes, values, len(self.group.levels)).astype(float)

    def _variance(self, index: int) -> Floats:
        """Return tau² for each group at the middle of its own rows, so that x's origin does not matter."""
        group, effects = self.rows.groups[index], self.rows.draws.effects[index]
        middle = np.column_stack([self._add(self.weights * self.size * z) / self.volume for z in group.Z.T])
        if not self._has_level:
            middle[:] = np.eye(middle.shape[1])[0]  # credibility is then that of the first slope
        classes = group.by_codes[: len(middle)] if len(effects.root) > 1 else np.zeros(len(middle))
        variance = np.empty((len(middle), effects.root.shape[-1]))
        for number, root in enumerate(effects.root):
            variance[classes == number] = (np.tensordot(middle[classes == number], root, 1) ** 2).sum(axis=1)
        return variance

    def _totals(self, without: str | None) -> tuple[Floats, Floats]:
        """Return each group's expected value, and its information about its effect, by draw."""
        source, likelihood, codes = self.rows, self.rows.likelihood, self.group.codes

        def add_up(chosen: Ints) -> tuple[Ints, list[Floats]]:
            with np.errstate(all="ignore"):
                linear, _, data = inputs = source.inputs(chosen, source.linear(chosen, without))
                values = likelihood.values(*inputs)
                expected = typical_response(likelihood, values, self.fit.has_mean)
                information = likelihood.information(linear, values, data)[0][self.predictor, self.predictor]
            levels, places = np.unique(codes[chosen], return_inverse=True)
            members = places == np.arange(len(levels))[:, None]
            loadings = 1.0 if self._has_level else self.group.Z[chosen, 0] ** 2
            loadings = loadings * (1.0 if source.repeats is None else source.repeats[chosen])
            information = np.broadcast_to(np.fmax(information, 0), expected.shape)
            return levels, [(members * self.weights[chosen]) @ expected, (members * loadings) @ information]

        sums = np.zeros((2, len(self.volume), source.draws.count))
        for pieces in batched(source.blocks(np.argsort(codes, kind="stable")), 64):
            for levels, part in parallel_map(add_up, pieces):
                sums[:, levels] += part
        return sums[0] / self.volume[:, None], sums[1]

    @property
    def _is_classical(self) -> bool:
        """Whether the location is just an intercept, overall and by this grouping."""
        own = self.rows.predictors[self.predictor]
        is_plain = own.has_intercept and len(own.columns) == 1 and own.offset is None
        is_location = not self.rows.likelihood.prefix(self.predictor)
        is_plain = is_plain and not self.rows.likelihood.limits
        return is_location and is_plain and [group.names for group in own.groups] == [("1",)]

    def table(self) -> pd.DataFrame:
        design, effects = self.rows.design, [self.fit.draws.effects[index] for index in self.terms]
        assert design.y is not None
        figures = describe_draws(self.expected, self.fit.prob) | {"mean": self._mean(self.expected)}
        table: dict[str, object] = {
            "factor": self.name,
            "group": self.group.levels,
            "rows": self._add(None).astype(int),
            "exposure" if "exposure" in design.data else "weight": self.volume,
            "observed": self._add(self.weights * design.y) / self.volume,
            **figures,
            "hdi_width": figures["hdi_high"] - figures["hdi_low"],
            "Z": (1 - 1 / (1 + self.variance * self.information)).mean(axis=1) if effects[0].pooled else 1.0,
            "population": self.population,
        }
        for term in effects:
            for column, values in zip(term.names, term.values.transpose(1, 0, 2), strict=True):
                table[f"effect_mean[{term.prefix}{column}]"] = values.mean(axis=1)
                table[f"effect_sd[{term.prefix}{column}]"] = [level.std(ddof=1) for level in values]
        if self._is_classical:
            ratios, weights = design.y / self.size, self.weights * self.size
            table["bs_Z"], table["bs_premium"] = buhlmann_straub(
                ratios, weights, self.group.codes, self.fit.family.is_count
            )
        return pd.DataFrame(table)


def buhlmann_straub(ratios: Floats, weights: Floats, codes: Ints, poisson: bool) -> tuple[Floats, Floats]:
    """Return the classical credibility and premium, from the unbiased moment estimators."""
    volume = np.bincount(codes, weights)
    means, total, count = np.bincount(codes, weights * ratios) / volume, volume.sum(), len(volume)
    overall = volume @ means / total
    if not poisson and len(ratios) == count:  # one row a group says nothing of the variance within
        return np.full(count, np.nan), np.full(count, np.nan)
    within = overall if poisson else weights @ (ratios - means[codes]) ** 2 / (len(ratios) - count)
    between = (volume @ (means - overall) ** 2 - (count - 1) * within) / (total - volume @ volume / total)
    if between <= 0:
        return np.zeros(count), np.full(count, overall)
    credibility = volume / (volume + within / between)
    return credibility, credibility * means + (1 - credibility) * (credibility @ means / credibility.sum())
