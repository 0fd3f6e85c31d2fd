"""A whole formula: the response, and the terms of each parameter's linear predictor."""

from dataclasses import dataclass, replace

from hoggfit.distributions.family import all_parameters
from hoggfit.distributions.link import Link
from hoggfit.distributions.parameter import LOCATION
from hoggfit.documents import unstored
from hoggfit.formula.expression import Expression, UnknownFunction
from hoggfit.formula.syntax import Node, read_statements
from hoggfit.formula.transform import Transform, split_response
from hoggfit.terms.factor import Factor
from hoggfit.terms.right_side import read_right_side, term_functions
from hoggfit.terms.term import Term
from hoggfit.terms.training import Training


@dataclass(frozen=True)
class Formula:
    text: str
    left: Expression
    response: Expression  # what is left of it once the transform is peeled off
    transform: Transform
    curve: Expression | None
    locations: tuple[str, ...]  # "mu", or the curve's parameters
    sides: dict[str, tuple[Term, ...]]  # of the locations, then of any of the likelihood's other parameters
    right_span: tuple[int, int] = unstored((0, 0))  # where the text has the first statement's terms

    @property
    def response_text(self) -> str:
        return self.left.text

    @property
    def terms(self) -> list[Term]:
        return [term for side in self.sides.values() for term in side]

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term.factors))

    @property
    def modelled(self) -> tuple[str, ...]:
        """The likelihood's parameters, besides its location, that have a statement."""
        return tuple(name for name in self.sides if name not in self.locations)

    @property
    def always_modelled(self) -> tuple[str, ...]:
        """Those whose statement is used whole, group terms and all, by any model with that parameter."""
        return tuple(name for name in self.modelled if not all_parameters()[name].needs_trait)

    @property
    def states_a_fan(self) -> bool:
        """Whether it has a statement that only heteroscedastic models use."""
        return self.modelled != self.always_modelled

    @property
    def has_groups(self) -> bool:
        """Whether it has group terms that only models with a trait for them use."""
        sides = [side for name, side in self.sides.items() if name not in self.always_modelled]
        return any(term.has_groups for side in sides for term in side)

    @property
    def implied_link(self) -> Link | None:
        terms = () if self.curve else self.sides[LOCATION]
        return next((term.implied_link for term in terms if term.implied_link), None)

    @property
    def curve_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.curve.names if name not in self.locations) if self.curve else ()

    @property
    def label_columns(self) -> tuple[str, ...]:
        """Columns that are labels whatever they hold: groups, and those in C()."""
        names = [factor.column for factor in self.factors if factor.reads == "labels"]
        return tuple(dict.fromkeys([*names, *(name for term in self.terms for name in term.label_columns)]))

    def learn(self, training: Training) -> "Formula":
        sides = {name: tuple(term.learn(training) for term in side) for name, side in self.sides.items()}
        return replace(self, sides=sides)

    def with_term(self, term: str) -> str:
        """The formula's text with one more term in the first statement."""
        _, end = self.right_span
        return f"{self.text[:end]} + {term}{self.text[end:]}"

    def with_instead(self, column: str, factor: str) -> str:
        """The formula's text with `factor` wherever the mean has a function of this column alone."""
        population, *others = (
            term.summands(lambda old: factor if old.expression.names == (column,) else old.key)
            for term in self.sides[LOCATION]
        )
        right = " + ".join(dict.fromkeys([*population, factor, *(text for each in others for text in each)]))
        start, end = self.right_span
        return f"{self.text[:start]}{right}{self.text[end:]}"


def parse(text: str) -> Formula:
    """Read a formula, or raise an InputError that points at the fault."""
    try:
        return _parse(text.strip())
    except UnknownFunction as error:
        raise UnknownFunction.at(error.call, term_functions()) from None


def _parse(text: str) -> Formula:
    (left, right), *others = read_statements(text)
    response, transform = split_response(left)
    in_first = {node.value for node in right.walk() if node.is_name} - {"pi"}
    of_curve: dict[str, tuple[Term, ...]] = {}
    of_likelihood: dict[str, tuple[Term, ...]] = {}
    for names, terms in others:
        side = read_right_side(terms)
        for target in _targets(names):
            name, parameter = target.value, all_parameters().get(target.value)
            if name in of_curve or name in of_likelihood:
                raise target.error(f'"{name}" has two statements. Join their terms with "+".')
            if name in in_first and not (parameter and parameter.needs_trait):
                of_curve[name] = side
            elif parameter:
                of_likelihood[name] = side
            else:
                raise target.error(
                    f'"{name}" is neither a likelihood\'s parameter ({", ".join(all_parameters())}) nor a '
                    "name in the first statement. A curve reads like y ~ a * exp(-b * x); a ~ 1; b ~ 1."
                )
    curve = Expression(right) if of_curve else None
    locations = of_curve or {LOCATION: read_right_side(right)}
    return Formula(
        right.source,
        Expression(left),
        response,
        transform,
        curve,
        tuple(locations),
        locations | of_likelihood,
        (right.start, right.end),
    )


def _targets(node: Node) -> tuple[Node, ...]:
    targets = node.children if node.kind == "sum" and "-" not in node.operators else (node,)
    if not all(target.is_name for target in targets):
        raise node.error("a later statement starts with a parameter's name, as in sigma ~ x.")
    return targets
