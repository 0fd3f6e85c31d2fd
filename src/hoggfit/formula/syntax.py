"""Formula text becomes a tree. Nothing here, or later, hands the text to Python."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hoggfit.documents import unstored
from hoggfit.errors import InputError
from hoggfit.formula.limits import MAX_CHARACTERS, MAX_NESTING

_NAME = r"[^\W\d](?:[\w.]|[^\x00-\x7f\s])*"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>{_NAME})
      | (?P<quoted>`[^`]+`)
      | (?P<string>"[^"]*"|'[^']*')
      | (?P<symbol>\*\*|\|\||[<>=!]=|[-+*/:^|~;(),=<>\[\]])
      | (?P<space>\s+)
      | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
# From the loosest binding to the tightest, as in R.
_LEVELS = {
    "bar": ("|", "||"),
    "comparison": ("<", "<=", ">", ">=", "==", "!="),
    "sum": ("+", "-"),
    "product": ("*", "/"),
    "interaction": (":",),
}
_QUOTING = "A column name with spaces or signs goes in back-quotes, as in `claim amount`."
_STRAY_HINTS = {
    "`": "Back-quotes come in pairs, with a column name between them.",
    ".": "Name each predictor: there is no shorthand for all other columns.",
}


@dataclass(frozen=True)
class Node:
    """A piece of a formula. A run of one precedence, such as a + b - c, is one node."""

    kind: str
    value: str = ""
    children: tuple["Node", ...] = ()
    operators: tuple[str, ...] = ()
    source: str = unstored("")
    start: int = unstored(0)
    end: int = unstored(0)

    @property
    def is_name(self) -> bool:
        return self.kind in ("name", "quoted")

    @property
    def text(self) -> str:
        """The same spelling however the user spaced it."""
        parts = [child.text for child in self.children]
        if self.operators:
            gap = "" if self.kind in ("interaction", "power") else " "
            rest = (f"{gap}{sign}{gap}{part}" for sign, part in zip(self.operators, parts[1:], strict=True))
            return parts[0] + "".join(rest)
        if self.is_name:
            return self.value if re.fullmatch(_NAME, self.value) else f"`{self.value}`"
        shapes = {"call": "{0}({1})", "brackets": "({1})", "list": "[{1}]", "keyword": "{0}={1}"}
        shape = '"{0}"' if self.kind == "string" else shapes.get(self.kind, "{0}{1}")
        return shape.format(self.value, ", ".join(parts))

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def unwrapped(self) -> "Node":
        return self.children[0].unwrapped() if self.kind == "brackets" else self

    def error(self, problem: str) -> InputError:
        """An error that shows the formula with this piece underlined."""
        first, last = max(0, self.start - 60), min(self.end, self.start + 60)
        lead = ("..." if first else "") + self.source[first : self.start]
        shown = lead + self.source[self.start : last + 40] + ("..." if last + 40 < len(self.source) else "")
        shown = "".join(letter if letter.isprintable() else " " for letter in shown)
        marker = " " * len(lead) + "^" * max(1, last - self.start)
        return InputError(f"Formula, character {self.start + 1}: {problem}\n  {shown}\n  {marker}")


def read_statements(text: str) -> list[tuple[Node, Node]]:
    """Return the left and right side of each statement."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The formula has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    if not text.strip():
        raise InputError('The formula is empty. Write one such as "y ~ x + (1 | group)".')
    return _Parser(unicodedata.normalize("NFC", text)).statements()


def _tokens(text: str) -> Iterator[Node]:
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        value = match[0][1:-1] if kind in ("quoted", "string") else match[0]
        token = Node(kind, "^" if match[0] == "**" else value, (), (), text, *match.span())
        if kind == "other":
            raise token.error(f"unexpected {value!r}. {_STRAY_HINTS.get(value, _QUOTING)}")
        if kind != "space":
            yield token
    yield Node("end", "", (), (), text, len(text), len(text))


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_tokens(text))
        self.position = 0
        self.depth = 0

    @property
    def token(self) -> Node:
        return self.tokens[self.position]

    def accept(self, *symbols: str) -> str | None:
        token = self.token
        if token.kind != "symbol" or token.value not in symbols:
            return None
        self.position += 1
        return token.value

    def unexpected(self, wanted: str) -> InputError:
        token = self.token
        if token.kind == "end":
            return token.error(f"expected {wanted}, but the formula ends.")
        hint = f" {_QUOTING}" if token.kind != "symbol" else ""
        return token.error(f'expected {wanted}, but found "{token.text}".{hint}')

    def node(self, kind: str, start: int, children: list[Node], value: str = "", *operators: str) -> Node:
        end = self.tokens[self.position - 1].end
        return Node(kind, value, tuple(children), operators, self.text, start, end)

    def nested(self, rule: Callable[[], Node]) -> Node:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.token.error(f"nested too deeply; the limit is {MAX_NESTING} levels.")
        node = rule()
        self.depth -= 1
        return node

    def statements(self) -> list[tuple[Node, Node]]:
        found = []
        while self.token.kind != "end":
            left = self.run()
            if not self.accept("~"):
                raise self.unexpected('"~" between the response and its predictors')
            found.append((left, self.run()))
            if not self.accept(";") and self.token.kind != "end":
                raise self.unexpected('an operator such as "+", or ";" before another statement')
        return found

    def run(self, level: int = 0) -> Node:
        if level == len(_LEVELS):
            return self.signed()
        kind = list(_LEVELS)[level]
        operands, operators = [self.run(level + 1)], []
        while operator := self.accept(*_LEVELS[kind]):
            operators.append(operator)
            operands.append(self.run(level + 1))
        return self.node(kind, operands[0].start, operands, "", *operators) if operators else operands[0]

    def signed(self) -> Node:
        start = self.token.start
        if sign := self.accept("-", "+"):
            return self.node("signed", start, [self.nested(self.signed)], sign)
        base = self.atom()
        if self.accept("^"):
            return self.node("power", start, [base, self.nested(self.signed)], "", "^")
        return base

    def atom(self) -> Node:
        token = self.token
        if self.accept("("):
            inner = self.nested(self.run)
            if not self.accept(")"):
                raise self.unexpected(f'")" to close the bracket at character {token.start + 1}')
            return self.node("brackets", token.start, [inner])
        if self.accept("["):
            return self.node("list", token.start, self.arguments("]"))
        if token.kind in ("symbol", "end"):
            raise self.unexpected("a column name, a number or a bracket")
        self.position += 1
        if token.kind == "name" and self.accept("("):
            return self.node("call", token.start, self.arguments(")"), token.value)
        return token

    def arguments(self, closing: str) -> list[Node]:
        found = [self.nested(self.argument)]
        while self.accept(","):
            found.append(self.nested(self.argument))
        if not self.accept(closing):
            raise self.unexpected(f'"," or "{closing}"')
        return found

    def argument(self) -> Node:
        first = self.run()
        if first.kind == "name" and self.accept("="):
            return self.node("keyword", first.start, [self.run()], first.value)
        return first
