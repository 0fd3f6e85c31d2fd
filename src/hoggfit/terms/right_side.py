"""A statement's right side becomes terms."""

from hoggfit.formula.limits import MAX_GROUP_TERMS
from hoggfit.formula.syntax import Node
from hoggfit.terms.factor import factor_kinds
from hoggfit.terms.kinds.population import Population
from hoggfit.terms.matrix import Matrix
from hoggfit.terms.products import read_products, summands
from hoggfit.terms.term import Term, term_kinds


def read_right_side(node: Node) -> tuple[Term, ...]:
    """The population comes first, and has whatever no other kind of term reads."""
    others: list[Term] = []
    unread = []
    for adds, part in summands(node):
        if part.kind == "bar":
            raise part.error("a group term goes in brackets, as in y ~ x + (1 | g).")
        terms = [term for kind in term_kinds().values() if adds for term in kind.read(part.unwrapped())]
        others += terms
        unread += [(adds, part)] * (not terms)
        if sum(term.has_groups for term in others) > MAX_GROUP_TERMS:
            raise part.error(f"too many group terms; the limit is {MAX_GROUP_TERMS}.")
    if not (products := read_products(unread)) and not others:
        raise node.error("no term is left. For an intercept alone write 1.")
    return Population(matrix=Matrix(products)), *others


def term_functions() -> dict[str, str]:
    """Return the functions that make terms, each with where it belongs."""
    of_factors = [name for kind in factor_kinds().values() for name in kind.functions]
    of_terms = {name: place for kind in term_kinds().values() for name, place in kind.functions.items()}
    return (
        dict.fromkeys(of_factors, "It can only be a term of its own, or part of an interaction.") | of_terms
    )
