"""Model names: a likelihood and traits joined by `+`."""

from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches

from hoggfit.distributions.family import Family, families, wrappers
from hoggfit.distributions.usual import FOR_MEASUREMENTS
from hoggfit.distributions.wrapper import Wrapper
from hoggfit.errors import InputError

LOG_Y, LOG_LINK, VARYING_ZEROS = "log_y", "log_link", "varying_zeros"
FAN, GROUPS, UNPOOLED = "heteroscedastic", "hierarchical", "unpooled"
TRAITS = (LOG_Y, LOG_LINK, *wrappers(), VARYING_ZEROS, FAN, GROUPS, UNPOOLED)
_OTHER_NAMES = {"lognormal": LOG_Y}
_IMPLIED = FOR_MEASUREMENTS.name


@dataclass(frozen=True)
class Recipe:
    likelihood: str = _IMPLIED
    traits: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, name: str) -> "Recipe":
        parts = [part.strip().lower() for part in name.split("+")]
        parts, known = [_OTHER_NAMES.get(part, part) for part in parts], [*families(), *TRAITS, *_OTHER_NAMES]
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
        for pair in ({GROUPS, UNPOOLED}, {LOG_Y, LOG_LINK}, set(wrappers())):
            if pair <= recipe.traits:
                raise InputError(f'Model "{name}": choose either {" or ".join(sorted(pair))}.')
        for trait in sorted(recipe.traits & {LOG_Y, LOG_LINK, FAN}):
            able = [
                each.name for each in families().values() if (each.dispersion if trait == FAN else each.scale)
            ]
            if recipe.likelihood not in able:
                raise InputError(f'Model "{name}": {trait} applies only to {", ".join(able)}.')
        if recipe.wrapper and (fault := recipe.wrapper.fault(recipe.base, LOG_Y in recipe.traits)):
            raise InputError(f'Model "{name}": {recipe.wrapper.name} {fault}.')
        if VARYING_ZEROS in recipe.traits and not recipe.wrapper:
            raise InputError(f'Model "{name}": {VARYING_ZEROS} goes with {" or ".join(wrappers())}.')
        return recipe

    def for_statements(self, stated: Collection[str]) -> "Recipe":
        """A statement such as `zi ~ x` brings its trait, where the likelihood can take that."""
        for name, wrapper in ({} if self.wrapper else wrappers()).items():
            is_stated = any(each.name in stated for each in wrapper.offered)
            if is_stated and not wrapper.fault(self.base, LOG_Y in self.traits):
                return self.plus(name)
        return self

    @property
    def name(self) -> str:
        traits = [trait for trait in TRAITS if trait in self.traits]
        return "+".join(traits if traits and self.likelihood == _IMPLIED else [self.likelihood, *traits])

    @property
    def base(self) -> Family:
        return families()[self.likelihood]

    @property
    def wrapper(self) -> type[Wrapper] | None:
        return next((wrapper for name, wrapper in wrappers().items() if name in self.traits), None)

    @property
    def family(self) -> Family:
        """Before it is `fitted_to` a response."""
        return self.wrapper(self.base, self.wrapper.offered[:1]) if self.wrapper else self.base

    @property
    def has_groups(self) -> bool:
        return bool(self.traits & {GROUPS, UNPOOLED})

    @property
    def is_bounded(self) -> bool:
        """Whether it keeps the response from going below 0."""
        return LOG_Y in self.traits or self.base.support.lower == 0 or self.base.is_discrete

    def plus(self, *traits: str) -> "Recipe":
        return Recipe(self.likelihood, self.traits.union(traits))

    def minus(self, *traits: str) -> "Recipe":
        return Recipe(self.likelihood, self.traits.difference(traits))
