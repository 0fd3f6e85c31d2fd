"""The arguments of a call in a formula, such as bs(x, df=5)."""

from hoggfit.formula.expression import Expression, constant
from hoggfit.formula.syntax import Node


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


def of_columns(node: Node) -> Expression:
    expression = Expression(node)
    if not expression.names:
        raise node.error("this term names no column. The only numbers that are terms are 1 and 0.")
    return expression


def distinct_numbers(node: Node, example: str) -> tuple[float, ...]:
    """Return them in order."""
    is_list = node.kind == "list" or node.is_call("c")
    values = [constant(item) for item in (node.children if is_list else [node])]
    numbers = tuple(sorted({value for value in values if value is not None}))
    if len(numbers) < len(values):
        raise node.error(f"these must be different numbers, as in {example}.")
    return numbers


def truth(node: Node) -> bool:
    if node.text.lower() not in ("true", "t", "false", "f"):
        raise node.error("expected True or False.")
    return node.text.lower().startswith("t")
