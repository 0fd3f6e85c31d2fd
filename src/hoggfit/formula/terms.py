"""The algebra of a right side: + - * : / ^ and group terms."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from hoggfit.formula.factors import Factor, bind_arguments, read_factor, whole_number
from hoggfit.formula.limits import MAX_COLUMNS, MAX_GROUP_TERMS, MAX_INTERACTION
from hoggfit.formula.syntax import Node

_TOO_MANY_TERMS = f"this expands to too many terms; the limit is {MAX_COLUMNS:,}."

type Term = tuple[Factor, ...]  # the intercept is the empty term
type Terms = dict[frozenset[Factor], Term]  # a:b and b:a are one term


@dataclass(frozen=True)
class Grouping:
    """One (terms | columns) after nesting is expanded."""

    terms: tuple[Term, ...]
    columns: tuple[str, ...]
    correlated: bool
    by: str | None
    node: Node

    @property
    def name(self) -> str:
        return ":".join(self.columns)


@dataclass(frozen=True)
class RightSide:
    terms: tuple[Term, ...]
    groupings: tuple[Grouping, ...]

    @property
    def factors(self) -> list[Factor]:
        terms = [*self.terms, *(term for grouping in self.groupings for term in grouping.terms)]
        return list(dict.fromkeys(factor for term in terms for factor in term))


def term_name(term: Term) -> str:
    return ":".join(factor.name for factor in term) or "Intercept"


def read_right_side(node: Node) -> RightSide:
    terms: Terms = {frozenset(): ()}
    groupings: list[Grouping] = []
    for adds, part in _summands(node):
        if part.kind == "bar":
            raise part.error("a group term goes in brackets, as in y ~ x + (1 | g).")
        if adds and part.unwrapped().kind == "bar":
            groupings += _read_groupings(part.unwrapped())
            if len(groupings) > MAX_GROUP_TERMS:
                raise part.error(f"too many group terms; the limit is {MAX_GROUP_TERMS}.")
        elif part.kind == "number" and float(part.value) in (0, 1):
            terms.pop(frozenset(), None)
            if adds == (float(part.value) == 1):
                terms[frozenset()] = ()
        else:
            (_add if adds else _remove)(terms, _expand(part), part)
    if not terms and not groupings:
        raise node.error("no term is left. For an intercept alone write 1.")
    return RightSide(tuple(sorted(terms.values(), key=len)), tuple(groupings))


def _summands(node: Node, adds: bool = True) -> Iterable[tuple[bool, Node]]:
    if node.kind == "sum":
        for sign, child in zip(("+", *node.operators), node.children, strict=True):
            yield from _summands(child, adds == (sign == "+"))
    elif node.kind == "signed":
        yield from _summands(node.children[0], adds == (node.value == "+"))
    elif node.kind == "brackets" and adds and _holds_intercept_or_group(node.unwrapped()):
        yield from _summands(node.unwrapped())
    else:
        yield adds, node


def _holds_intercept_or_group(node: Node) -> bool:
    parts = node.children if node.kind == "sum" else (node,)
    return node.kind != "bar" and any(part.unwrapped().kind in ("number", "bar") for part in parts)


def _add(terms: Terms, others: Iterable[Term], node: Node) -> Terms:
    for term in others:
        terms.setdefault(frozenset(term), term)
        if len(terms) > MAX_COLUMNS:
            raise node.error(_TOO_MANY_TERMS)
        if len(term) > MAX_INTERACTION:
            raise node.error(f"too many factors in one interaction; the limit is {MAX_INTERACTION}.")
    return terms


def _remove(terms: Terms, others: Iterable[Term], node: Node) -> None:
    removed = [terms.pop(frozenset(term), None) for term in others]
    if not any(removed):
        raise node.error('"-" removes a term, and this is not one. To subtract, write I(a - b).')


def _cross(left: Collection[Term], right: Collection[Term], node: Node) -> list[Term]:
    if len(left) * len(right) > 10 * MAX_COLUMNS:
        raise node.error(_TOO_MANY_TERMS)
    return list(_add({}, (tuple(dict.fromkeys(a + b)) for a in left for b in right), node).values())


def _expand(node: Node) -> list[Term]:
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
    terms = _add({}, _expand(node.children[0]), node)
    for sign, child in zip(node.operators, node.children[1:], strict=True):
        others = _expand(child)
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


def _expand_power(node: Node) -> list[Term]:
    base = _expand(node.children[0])
    if len(base) == 1:
        raise node.error(f'outside I(), "^" crosses terms and is no power. Write I({node.text}).')
    terms = _add({}, base, node)
    for _ in range(whole_number(node.children[1], 1, MAX_INTERACTION) - 1):
        _add(terms, _cross(terms.values(), base, node), node)
    return list(terms.values())


def _read_groupings(bar: Node) -> list[Grouping]:
    if len(bar.children) > 2:
        raise bar.error("a group term has one bar. For nested groups write (1 | a/b).")
    varying, groups = read_right_side(bar.children[0]), bar.children[1].unwrapped()
    if varying.groupings:
        raise bar.error("group terms cannot hold group terms. For nested groups write (1 | a/b).")
    by = None
    if (groups.kind, groups.value) == ("call", "gr"):
        if (given := bind_arguments(groups, ("by",)).get("by")) is not None:
            if not given.is_name:
                raise given.error("expected a column name, as in gr(region, by=type).")
            by = given.value
        groups = groups.children[0]
    if not (paths := _expand(groups)):
        raise groups.error("no group column is left.")
    return [
        Grouping(varying.terms, tuple(map(_group_column, path)), bar.operators == ("|",), by, bar)
        for path in paths
    ]


def _group_column(factor: Factor) -> str:
    if factor.kind not in ("column", "C"):
        raise factor.expression.node.error("groups are columns, as in (1 | g), (1 | a/b) or (1 | a:b).")
    return factor.column
