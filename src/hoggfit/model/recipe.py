"""Model names: a likelihood and traits joined by `+`."""

from dataclasses import dataclass, field
from difflib import get_close_matches

from hoggfit.distributions.families import families
from hoggfit.distributions.family import Family, Link
from hoggfit.errors import InputError

TRAITS = ("log_y", "log_link", "heteroscedastic", "hierarchical", "unpooled")


@dataclass(frozen=True)
class Recipe:
    likelihood: str = "normal"
    traits: frozenset[str] = field(default_factory=frozenset)
    # The least that a varying sigma can be. It is settled when the model is built, and is not in the name.
    sigma_floor: float = field(default=0.0, compare=False)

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
        likelihoods = [part for part in parts if part in families()] or ["normal"]
        if len(likelihoods) > 1:
            raise InputError(f'Model "{name}" names two likelihoods. Separate models with a comma.')
        spec = cls(likelihoods[0], frozenset(parts).intersection(TRAITS))
        for pair in ({"hierarchical", "unpooled"}, {"log_y", "log_link"}):
            if pair <= spec.traits:
                raise InputError(f'Model "{name}": choose either {" or ".join(sorted(pair))}.')
        needs_sigma = spec.traits & {"log_y", "log_link", "heteroscedastic"}
        if needs_sigma and not spec.family.has_sigma:
            able = ", ".join(name for name, family in families().items() if family.has_sigma)
            raise InputError(f'Model "{name}": {min(needs_sigma)} applies only to {able}.')
        return spec

    @property
    def name(self) -> str:
        traits = [trait for trait in TRAITS if trait in self.traits]
        return "+".join(traits if traits and self.likelihood == "normal" else [self.likelihood, *traits])

    @property
    def family(self) -> Family:
        return families()[self.likelihood]

    @property
    def link(self) -> Link:
        return "log" if "log_link" in self.traits else self.family.link

    @property
    def has_groups(self) -> bool:
        return bool(self.traits & {"hierarchical", "unpooled"})

    @property
    def is_bounded(self) -> bool:
        """Whether it keeps the response from going below 0."""
        return "log_y" in self.traits or self.family.support.lower == 0

    @property
    def scale(self) -> Link:
        """What a coefficient is a change in. Coefficients compare only between models that agree on it."""
        return "log" if "log_y" in self.traits else self.link

    def plus(self, *traits: str) -> "Recipe":
        return Recipe(self.likelihood, self.traits.union(traits))

    def minus(self, *traits: str) -> "Recipe":
        return Recipe(self.likelihood, self.traits.difference(traits))
