"""The algebra of a right side: + - * : / ^ turn factors into products of them."""

from collections.abc import Collection, Iterable

from hoggfit.formula.arguments import whole_number
from hoggfit.formula.limits import MAX_COLUMNS, MAX_INTERACTION
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import Factor, read_factor
from hoggfit.terms.predictor import INTERCEPT

_TOO_MANY_TERMS = f"this expands to too many terms; the limit is {MAX_COLUMNS:,}."

type Product = tuple[Factor, ...]  # the intercept is the empty one
type Products = dict[frozenset[Factor], Product]  # a:b and b:a are one
type Summand = tuple[bool, Node]  # whether it is added, and not removed


def product_name(product: Product) -> str:
    return ":".join(factor.name for factor in product) or INTERCEPT.name


def read_products(parts: Iterable[Summand]) -> tuple[Product, ...]:
    """Return them from the simplest up. There is an intercept unless a part removes it."""
    products: Products = {frozenset(): ()}
    for adds, part in parts:
        if part.kind == "number" and float(part.value) in (0, 1):
            products.pop(frozenset(), None)
            if adds == (float(part.value) == 1):
                products[frozenset()] = ()
        else:
            (_add if adds else _remove)(products, expand(part), part)
    return tuple(sorted(products.values(), key=len))


def summands(node: Node, adds: bool = True) -> Iterable[Summand]:
    if node.kind == "sum":
        for sign, child in zip(("+", *node.operators), node.children, strict=True):
            yield from summands(child, adds == (sign == "+"))
    elif node.kind == "signed":
        yield from summands(node.children[0], adds == (node.value == "+"))
    elif node.kind == "brackets" and adds and _holds_intercept_or_group(node.unwrapped()):
        yield from summands(node.unwrapped())
    else:
        yield adds, node


def _holds_intercept_or_group(node: Node) -> bool:
    parts = node.children if node.kind == "sum" else (node,)
    return node.kind != "bar" and any(part.unwrapped().kind in ("number", "bar") for part in parts)


def _add(terms: Products, others: Iterable[Product], node: Node) -> Products:
    for term in others:
        terms.setdefault(frozenset(term), term)
        if len(terms) > MAX_COLUMNS:
            raise node.error(_TOO_MANY_TERMS)
        if len(term) > MAX_INTERACTION:
            raise node.error(f"too many factors in one interaction; the limit is {MAX_INTERACTION}.")
    return terms


def _remove(terms: Products, others: Iterable[Product], node: Node) -> None:
    removed = [terms.pop(frozenset(term), None) for term in others]
    if not any(removed):
        raise node.error('"-" removes a term, and this is not one. To subtract, write I(a - b).')


def _cross(left: Collection[Product], right: Collection[Product], node: Node) -> list[Product]:
    if len(left) * len(right) > 10 * MAX_COLUMNS:
        raise node.error(_TOO_MANY_TERMS)
    return list(_add({}, (tuple(dict.fromkeys(a + b)) for a in left for b in right), node).values())


def expand(node: Node) -> list[Product]:
    node = node.unwrapped()
    if node.kind == "bar":
        raise node.error("a group term can only be added, as in y ~ x + (1 + x | g).")
    if node.kind == "comparison":
        raise node.error(f"put arithmetic inside I(), as in I({node.text}).")
    if node.kind == "power":
        return _expand_power(node)
    if node.kind in ("number", "signed"):
        raise node.error(
            "the only numbers that are terms are 1 and 0. Put arithmetic inside I(), as in I(x / 1000); "
            "for a curve, give each parameter a statement, as in y ~ a * exp(-b * x); a ~ 1; b ~ 1."
        )
    if not node.operators:
        return [(read_factor(node),)]
    terms = _add({}, expand(node.children[0]), node)
    for sign, child in zip(node.operators, node.children[1:], strict=True):
        others = expand(child)
        if sign in "*:" and len(others) == 1 and others == list(terms.values()):
            raise node.error(
                f"a term crossed with itself is that term. For a square write I({child.text}^2)."
            )
        if sign == ":":
            terms, others = {}, _cross(terms.values(), others, node)
        elif sign == "*":
            others += _cross(terms.values(), others, node)
        elif sign == "/":
            others = _cross([tuple(factor for term in terms.values() for factor in term)], others, node)
        (_remove if sign == "-" else _add)(terms, others, child if sign == "-" else node)
    return list(terms.values())


def _expand_power(node: Node) -> list[Product]:
    base = expand(node.children[0])
    if len(base) == 1:
        raise node.error(f'outside I(), "^" crosses terms and is no power. Write I({node.text}).')
    terms = _add({}, base, node)
    for _ in range(whole_number(node.children[1], 1, MAX_INTERACTION) - 1):
        _add(terms, _cross(terms.values(), base, node), node)
    return list(terms.values())
