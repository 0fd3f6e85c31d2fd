"""A whole formula: the response, and a right side for each parameter."""

from dataclasses import dataclass, field

from hoggfit.formula.expression import Expression
from hoggfit.formula.syntax import Node, read_statements
from hoggfit.formula.terms import RightSide, Term, read_right_side
from hoggfit.formula.transform import Transform, split_response


@dataclass(frozen=True)
class Formula:
    """`sides` is keyed by "mu", or by each curve parameter instead, and by "sigma" if it has a statement."""

    text: str
    left: Expression = field(compare=False, repr=False)
    right: Node = field(compare=False, repr=False)
    response: Expression = field(compare=False, repr=False)
    transform: Transform = field(compare=False, repr=False)
    curve: Expression | None = field(compare=False, repr=False)
    sides: dict[str, RightSide] = field(compare=False, repr=False)

    @property
    def response_text(self) -> str:
        return self.left.text

    @property
    def has_groups(self) -> bool:
        return any(side.groupings for side in self.sides.values())

    @property
    def has_sigma(self) -> bool:
        return "sigma" in self.sides

    @property
    def term_lists(self) -> list[tuple[Term, ...]]:
        """The terms of each matrix: every side's, then every group term's."""
        sides = self.sides.values()
        return [*(side.terms for side in sides), *(g.terms for side in sides for g in side.groupings)]

    @property
    def curve_parameters(self) -> tuple[str, ...]:
        return tuple(name for name in self.sides if name != "sigma") if self.curve else ()

    @property
    def curve_columns(self) -> tuple[str, ...]:
        parameters = self.curve_parameters
        return tuple(name for name in self.curve.names if name not in parameters) if self.curve else ()

    @property
    def label_columns(self) -> tuple[str, ...]:
        """Columns that are labels whatever they hold: groups, and those in C()."""
        names: list[str | None] = []
        for side in self.sides.values():
            names += [factor.column for factor in side.factors if factor.kind == "C"]
            names += [name for grouping in side.groupings for name in (*grouping.columns, grouping.by)]
        return tuple(name for name in dict.fromkeys(names) if name is not None)

    def with_term(self, term: str) -> str:
        """The formula's text with one more term in the first statement."""
        end = self.right.end
        return f"{self.right.source[:end]} + {term}{self.right.source[end:]}".strip()

    def with_instead(self, column: str, factor: str) -> str:
        """The formula's text with `factor` wherever the mean has a function of this column alone."""
        side = self.sides["mu"]
        terms = [
            ":".join(dict.fromkeys(factor if f.expression.names == (column,) else f.key for f in term))
            for term in side.terms
            if term
        ]
        bars = [f"({grouping.node.text})" for grouping in side.groupings]
        right = " + ".join(dict.fromkeys(["0"] * (() not in side.terms) + [*terms, factor, *bars]))
        source = self.right.source
        return f"{source[: self.right.start]}{right}{source[self.right.end :]}".strip()


def parse(text: str) -> Formula:
    """Read a formula, or raise an InputError that points at the fault."""
    (left, right), *others = read_statements(text)
    response, transform = split_response(left)
    targets: dict[str, Node] = {}
    sides: dict[str, RightSide] = {}
    for names, terms in others:
        side = read_right_side(terms)
        for target in _targets(names):
            if target.value in sides:
                raise target.error(f'"{target.value}" has two statements. Join their terms with "+".')
            targets[target.value], sides[target.value] = target, side
    sigma = {"sigma": sides.pop("sigma")} if "sigma" in sides else {}
    curve = None
    if sides:
        used = {node.value for node in right.walk() if node.is_name}
        for name in sides:
            if name not in used or name == "pi":
                raise targets[name].error(
                    f'"{name}" is neither sigma nor a parameter in the first statement. '
                    "A curve reads like y ~ a * exp(-b * x); a ~ 1; b ~ 1."
                )
        curve = Expression(right)
    else:
        sides["mu"] = read_right_side(right)
    return Formula(text.strip(), Expression(left), right, response, transform, curve, sides | sigma)


def _targets(node: Node) -> tuple[Node, ...]:
    targets = node.children if node.kind == "sum" and "-" not in node.operators else (node,)
    if not all(target.is_name for target in targets):
        raise node.error("a later statement starts with sigma or a curve's parameter, as in sigma ~ x.")
    return targets
