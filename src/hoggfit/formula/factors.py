"""The building blocks of terms: a column, arithmetic, C(), poly(), bs(), scale() or center()."""

from dataclasses import dataclass, field

from hoggfit.formula.expression import TERM_FUNCTIONS, Expression, constant
from hoggfit.formula.limits import MAX_COLUMNS, MAX_DEGREE
from hoggfit.formula.syntax import Node
from hoggfit.table.labels import tidy_label

PARAMETER_NAMES = frozenset(
    ("sigma", "nu", "alpha", "shape", "phi", "Intercept", "outlier_share", "outlier_mean", "outlier_sd")
)
_ARGUMENTS = {
    "C": ("ref",),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree"),
    "scale": (),
    "center": (),
}


@dataclass(frozen=True)
class Factor:
    """`kind` is "column" (number or label, as the data decide), "arithmetic", or the function's name."""

    key: str
    kind: str = field(compare=False)
    expression: Expression = field(compare=False)
    degree: int = field(default=1, compare=False)
    width: int = field(default=1, compare=False)
    raw: bool = field(default=False, compare=False)
    knots: tuple[float, ...] = field(default=(), compare=False)
    baseline: str | None = field(default=None, compare=False)

    @property
    def column(self) -> str:
        return self.expression.names[0]

    @property
    def is_basis(self) -> bool:
        """Whether its columns mean something only together."""
        return self.kind in ("poly", "bs")

    @property
    def name(self) -> str:
        """As it appears in the names of coefficients."""
        if self.kind == "C":
            return f"C({self.expression.node.text})"
        if self.kind != "column":
            return self.key
        return f"`{self.column}`" if self.column in PARAMETER_NAMES else self.column


def read_factor(node: Node) -> Factor:
    if node.kind != "call" or node.value not in TERM_FUNCTIONS:
        return Factor(node.text, "column" if node.is_name else "arithmetic", _of_columns(node))
    kind = "C" if node.value == "factor" else node.value
    given = bind_arguments(node, _ARGUMENTS[kind])
    inner = _of_columns(node.children[0].unwrapped())
    if kind == "C":
        if not inner.node.is_name:
            raise inner.node.error("C() takes a column name.")
        return Factor(node.text, kind, inner, baseline=_label(given["ref"]) if "ref" in given else None)
    if kind == "poly":
        degree = whole_number(given["degree"], 1, MAX_DEGREE) if "degree" in given else 1
        return Factor(node.text, kind, inner, degree, degree, raw="raw" in given and _truth(given["raw"]))
    return _spline(node, inner, given) if kind == "bs" else Factor(node.text, kind, inner)


def bind_arguments(call: Node, names: tuple[str, ...]) -> dict[str, Node]:
    """The arguments after the first, by name."""
    bound: dict[str, Node] = {}
    for position, argument in enumerate(call.children[1:]):
        named = argument.kind == "keyword"
        name = argument.value if named else "".join(names[position : position + 1])
        if name not in names or name in bound:
            takes = f"a column, then {', '.join(names)}, each once" if names else "one argument"
            raise argument.error(f"{call.value}() takes {takes}.")
        bound[name] = argument.children[0] if named else argument
    return bound


def whole_number(node: Node, low: int, high: int) -> int:
    value = constant(node)
    if value is None or not value.is_integer() or not low <= value <= high:
        raise node.error(f"expected a whole number from {low} to the limit of {high:,}.")
    return int(value)


def _of_columns(node: Node) -> Expression:
    expression = Expression(node)
    if not expression.names:
        raise node.error("this term names no column. The only numbers that are terms are 1 and 0.")
    return expression


def _spline(node: Node, inner: Expression, given: dict[str, Node]) -> Factor:
    degree = whole_number(given["degree"], 1, MAX_DEGREE) if "degree" in given else 3
    if "knots" not in given:
        width = whole_number(given["df"], degree, MAX_COLUMNS) if "df" in given else degree
        return Factor(node.text, "bs", inner, degree, width)
    if "df" in given:
        raise node.error("give bs() either df or knots.")
    listed = given["knots"]
    is_list = listed.kind == "list" or (listed.kind, listed.value) == ("call", "c")
    values = [constant(item) for item in (listed.children if is_list else [listed])]
    knots = tuple(sorted({value for value in values if value is not None}))
    if len(knots) < len(values):
        raise listed.error("knots must be different numbers, as in knots=[30, 50].")
    return Factor(node.text, "bs", inner, degree, degree + len(knots), knots=knots)


def _truth(node: Node) -> bool:
    if node.text.lower() not in ("true", "t", "false", "f"):
        raise node.error("expected True or False.")
    return node.text.lower().startswith("t")


def _label(node: Node) -> str:
    if node.kind not in ("string", "number", "name", "quoted"):
        raise node.error('expected a level, as in ref="north".')
    return tidy_label(node.value)
