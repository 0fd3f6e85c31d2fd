"""The statements of `--prior`: "x ~ Normal(0, 1); sd(1|school) ~ HalfCauchy(5); nu = 4"."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from hoggfit.distributions.parameter import QUOTED_NAMES
from hoggfit.distributions.prior import ARGUMENTS, Prior
from hoggfit.errors import InputError

_FIXED = "fixed at"
# What a logged prior may end in. A statement may too, so that a logged prior can be stated again.
PREDICTORS_AT_MEANS = ", with the predictors at their means"
SLOPES_AT_MEANS = ", with the slopes' predictors at their means"
RESPONSE_AT_MEAN = ", with the response in units of its mean"
_AT_MEANS = f"(?:{PREDICTORS_AT_MEANS}|{SLOPES_AT_MEANS}|{RESPONSE_AT_MEAN})"
_NOTES = re.compile(rf"(?s)(.*?)(?:, kept above ([-+.\w]+))?({_AT_MEANS}+)?\s*")
_MAX_LENGTH = 200_000
_STATEMENT = re.compile(r"(?:`[^`]*`|\[[^\[\]]*\]|[^;\n])+")
_CALL = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*")
_EXAMPLE = 'Write statements such as "x ~ Normal(0, 1); nu = 4".'


def _plain(name: str) -> str:
    return "".join(name.split())


@dataclass(frozen=True)
class Statements:
    priors: dict[str, Prior | float]  # by name, without white space
    at_means: frozenset[str] = frozenset()  # those that are not about x = 0

    @classmethod
    def logged(cls, texts: Mapping[str, str]) -> "Statements":
        return cls._of([f"{name} ~ {prior}" for name, prior in texts.items()])

    @classmethod
    def parse(cls, text: str | None) -> "Statements":
        if text and len(text) > _MAX_LENGTH:
            raise InputError(f"--prior is over the limit of {_MAX_LENGTH:,} characters. Name whole terms.")
        return cls._of(list(filter(str.strip, _STATEMENT.findall(text or ""))))

    @classmethod
    def _of(cls, statements: list[str]) -> "Statements":
        priors, at_means = dict[str, Prior | float](), set[str]()
        for statement in statements:
            try:
                name, prior, is_at_means = _parse_statement(statement)
            except InputError as error:
                raise InputError(f'--prior "{statement.strip()}": {error}') from None
            if name in priors:
                raise InputError(f'--prior gives "{name}" twice. Keep one statement.')
            priors[name] = prior
            at_means.update([name] * is_at_means)
        return cls(priors, frozenset(at_means))


class Lookup:
    """Finds the statement for each of one model's parameters, and remembers which it used."""

    def __init__(self, statements: Statements) -> None:
        self._priors, self._at_means = statements.priors, statements.at_means
        # Back-quotes are optional, except where they tell the column `sigma` from the parameter.
        self._unquoted = {name.replace("`", ""): name for name in self._priors}
        self.used: set[str] = set()
        self.placed: set[str] = set()
        self.offered: list[str] = []

    def find(
        self, *names: str, floor: float = -math.inf, is_correlation: bool = False
    ) -> Prior | float | None:
        """Return the prior stated under the first of `names` that has one."""
        self.offered.append(names[0])
        if (key := self._key(names)) is None:
            return None
        self.used.add(key)
        return _suited(self._priors[key], names[0], floor, is_correlation)

    def is_stated(self, name: str) -> bool:
        return self._key((name,)) is not None

    def is_at_means(self, *names: str) -> bool:
        """Whether that prior is about the predictors' means. A model that asks has to honour it."""
        if found := self._key(names) in self._at_means:
            self.placed.add(str(self._key(names)))
        return found

    def _key(self, names: tuple[str, ...]) -> str | None:
        keys = (name if name in self._priors else self._quoted_otherwise(name) for name in map(_plain, names))
        return next(filter(None, keys), None)

    def _quoted_otherwise(self, name: str) -> str | None:
        bare = name.replace("`", "")
        return None if bare in QUOTED_NAMES else self._unquoted.get(bare)


def _suited(prior: Prior | float, name: str, floor: float, is_correlation: bool) -> Prior | float:
    is_lkj = isinstance(prior, Prior) and prior.kind == "LKJ"
    if is_correlation and not is_lkj:
        raise InputError(f'--prior: "{name}" takes LKJ(eta). For no correlation, write || in the formula.')
    if is_lkj and not is_correlation:
        raise InputError(f'--prior: LKJ is for correlations, and "{name}" is not one.')
    if isinstance(prior, Prior):
        return replace(prior, floor=max(floor, prior.floor))
    if prior < floor:
        raise InputError(f'--prior: "{name}" cannot be below {floor:g}.')
    return prior


def _parse_statement(statement: str) -> tuple[str, Prior | float, bool]:
    """Return the name, the prior, and whether it is about the predictors' means."""
    parts = _NOTES.fullmatch(statement)
    assert parts is not None
    statement, floor, at_means = parts.groups()
    if statement.endswith(")") and "~" in statement:
        name, _, call = statement.rpartition("~")
        prior: Prior | float = replace(_parse_call(call), floor=_number(floor) if floor else -math.inf)
    else:
        name, equals, value = statement.replace(f"~ {_FIXED} ", "= ").rpartition("=")
        if not equals:
            raise InputError(_EXAMPLE)
        prior = _number(value)
    if not name.strip():
        raise InputError(_EXAMPLE)
    return _plain(name), prior, bool(at_means)


def _parse_call(text: str) -> Prior:
    call = _CALL.fullmatch(text)
    kinds = {kind.lower(): kind for kind in ARGUMENTS}
    kind = kinds.get(call[1].lower().replace("_", "")) if call else None
    if call is None or kind is None:
        raise InputError(f"the distribution must be one of {', '.join(ARGUMENTS)}, with plain numbers.")
    names = ARGUMENTS[kind]
    usage = InputError(f"write {kind}({', '.join(names)}).")
    parts = [part.rpartition("=") for part in call[2].split(",")]
    if len(parts) != len(names):
        raise usage
    given = {key.strip() or default: value for (key, _, value), default in zip(parts, names, strict=True)}
    if set(given) != set(names):
        raise usage
    return Prior(kind, tuple(_number(given[name]) for name in names))


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f'"{text.strip()}" is not a finite number.')
    return value


class Chosen:
    """The prior that each of one model's parameters got, in words that can be stated again."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.fixed: set[str] = set()

    def add(self, name: str, prior: Prior | float, note: str = "") -> None:
        self.texts[name] = (prior.describe() if isinstance(prior, Prior) else f"{_FIXED} {prior:.15g}") + note
        self.fixed.update([name] * (not isinstance(prior, Prior)))
