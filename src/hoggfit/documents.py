"""Typed values as strict JSON, and back. A dataclass's annotations are its stored form."""

import math
from collections.abc import Mapping
from dataclasses import Field, field, fields
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, Self, TypeAliasType, get_args, get_origin, get_type_hints

type Json = dict[str, Any]


class StoredByName:
    """One of a few known objects, such as a family."""

    name: str

    @classmethod
    def named(cls, stored: Any) -> Self:
        raise NotImplementedError

    @property
    def stored(self) -> str | Json:
        """Its name, or a document with that and its settings."""
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.stored == other.stored

    def __hash__(self) -> int:
        return hash(self.name)


class StoredWithKind:
    """The base of several dataclasses, each of which says which it is."""

    kind: ClassVar[str]

    @classmethod
    def of_kind(cls, kind: str) -> type[Self]:
        raise NotImplementedError


def optional() -> Any:
    """A field that is left out of the document while it is None."""
    return field(default=None, metadata={"optional": True})


def unstored(default: Any) -> Any:
    """A field that serves only until the value is stored, and does not tell two values apart."""
    return field(default=default, compare=False, repr=False, metadata={"unstored": True})


def to_json(value: Any) -> Any:
    """What is not finite becomes None."""
    if hasattr(value, "tolist"):  # a NumPy array or scalar. Importing NumPy would slow --help
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, StoredByName):
        return value.stored
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | frozenset):
        return [to_json(item) for item in (sorted(value) if isinstance(value, frozenset) else value)]
    kind: type = type(value)
    document = {"kind": value.kind} if isinstance(value, StoredWithKind) else {}
    for entry in _stored_fields(kind):
        if (item := getattr(value, entry.name)) is not None or not entry.metadata.get("optional"):
            document[entry.name] = to_json(item)
    return document


def from_json(hint: Any, value: Any) -> Any:
    """Return the value of that type. None becomes NaN where only a number can stand."""
    if hint in (str, int, bool, Any):
        return value
    if hint is float:
        return math.nan if value is None else value
    if isinstance(hint, TypeAliasType):
        return from_json(hint.__value__, value)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        choices = [each for each in arguments if each is not NoneType]
        return value if value is None or len(choices) > 1 else from_json(choices[0], value)
    if origin is dict:
        return {arguments[0](key): from_json(arguments[1], item) for key, item in value.items()}
    if origin is tuple and arguments[-1] is not ...:
        return tuple(map(from_json, arguments, value))
    if origin is not None:
        return origin(from_json(arguments[0], item) for item in value)
    if issubclass(hint, StoredByName):
        return hint.named(value)
    if not isinstance(value, dict):  # a member of an enumeration
        return hint(value)
    kind = hint.of_kind(value["kind"]) if issubclass(hint, StoredWithKind) else hint
    return kind(
        **{name: from_json(each, value[name]) for name, each in _hints(kind).items() if name in value}
    )


@cache
def _stored_fields(kind: type) -> list[Field[Any]]:
    return [entry for entry in fields(kind) if not entry.metadata.get("unstored")]


@cache
def _hints(kind: type) -> dict[str, Any]:
    """An optional field that is in the document is not None."""
    hints = get_type_hints(kind)
    return {
        entry.name: get_args(hints[entry.name])[0] if entry.metadata.get("optional") else hints[entry.name]
        for entry in _stored_fields(kind)
    }
