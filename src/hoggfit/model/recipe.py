"""Model names: a likelihood and traits joined by `+`."""

from dataclasses import dataclass
from difflib import get_close_matches

from hoggfit.distributions.family import Family, families
from hoggfit.distributions.usual import FOR_MEASUREMENTS
from hoggfit.errors import InputError

TRAITS = LOG_Y, LOG_LINK, FAN, GROUPS, UNPOOLED = (
    "log_y",
    "log_link",
    "heteroscedastic",
    "hierarchical",
    "unpooled",
)
_IMPLIED = FOR_MEASUREMENTS.name


@dataclass(frozen=True)
class Recipe:
    likelihood: str = _IMPLIED
    traits: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, name: str) -> "Recipe":
        parts = [part.strip().lower() for part in name.split("+")]
        known = [*families(), *TRAITS]
        for part in parts:
            if part not in known:
                near = "".join(f' Did you mean "{match}"?' for match in get_close_matches(part, known, n=1))
                raise InputError(
                    f'Model "{name}": "{part}" is neither a likelihood ({", ".join(families())}) '
                    f'nor a trait ({", ".join(TRAITS)}); "ols" stands alone.{near}'
                )
        likelihoods = [part for part in parts if part in families()] or [_IMPLIED]
        if len(likelihoods) > 1:
            raise InputError(f'Model "{name}" names two likelihoods. Separate models with a comma.')
        recipe = cls(likelihoods[0], frozenset(parts).intersection(TRAITS))
        for pair in ({GROUPS, UNPOOLED}, {LOG_Y, LOG_LINK}):
            if pair <= recipe.traits:
                raise InputError(f'Model "{name}": choose either {" or ".join(sorted(pair))}.')
        for trait in sorted(recipe.traits & {LOG_Y, LOG_LINK, FAN}):
            able = [
                each.name for each in families().values() if (each.dispersion if trait == FAN else each.scale)
            ]
            if recipe.likelihood not in able:
                raise InputError(f'Model "{name}": {trait} applies only to {", ".join(able)}.')
        return recipe

    @property
    def name(self) -> str:
        traits = [trait for trait in TRAITS if trait in self.traits]
        return "+".join(traits if traits and self.likelihood == _IMPLIED else [self.likelihood, *traits])

    @property
    def family(self) -> Family:
        return families()[self.likelihood]

    @property
    def has_groups(self) -> bool:
        return bool(self.traits & {GROUPS, UNPOOLED})

    @property
    def is_bounded(self) -> bool:
        """Whether it keeps the response from going below 0."""
        return LOG_Y in self.traits or self.family.support.lower == 0

    def plus(self, *traits: str) -> "Recipe":
        return Recipe(self.likelihood, self.traits.union(traits))

    def minus(self, *traits: str) -> "Recipe":
        return Recipe(self.likelihood, self.traits.difference(traits))
