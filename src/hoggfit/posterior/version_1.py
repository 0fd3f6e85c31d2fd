"""Turn a fit.json of format 1 into format 2. Nothing else knows of format 1.

It held the formula and the model as text, with what their terms had learnt beside them.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hoggfit.design import Encoding, parse
from hoggfit.distributions.link import ratios
from hoggfit.documents import Json, from_json, to_json
from hoggfit.model.recipe import Recipe
from hoggfit.model.specification import Specification


def migrate(document: Json) -> Json:
    old, draws, record = document["encoding"], document.get("draws"), document["record"]
    bases, groups = old.pop("bases"), old.pop("groups")
    old["formula"] = to_json(parse(old["formula"]))
    for part in _parts(old["formula"]["sides"]):
        if part.get("key") in bases:
            part["learnt"] = bases[part["key"]]
        elif "key" in part:
            part["levels"] = old["variables"][part["expression"]["node"]["value"]]["levels"]
        elif "by_codes" in part:
            part |= groups[json.dumps([*part["columns"], part["by"]], ensure_ascii=False)]

    encoding = from_json(Encoding, old)
    spec = Specification.of(Recipe.parse(document["name"]) if draws else Recipe(), encoding)
    for name in spec.likelihood.modelled.keys() - encoding.formula.sides.keys():
        coefficients = document["draws"]["coefficients"][name]
        spec = replace(spec, implied=tuple(each.removeprefix(f"{name}~") for each in coefficients))

    for term in draws["effects"] if draws else ():
        term["means"] = []  # group scales were given only at x = 0
    if draws:
        document["tape"]["cases"] = []
    for kind in ratios():
        if kind.key in record:
            record["ratios"] = {"kind": to_json(kind), "by_name": record.pop(kind.key)}
    if checks := record.get("checks"):
        checks["failed"] = ["unnamed"] * bool(checks["problems"])
    return document | {"format_version": 2, "specification": to_json(spec)}


def _parts(value: Any) -> Iterator[Json]:
    """Yield every dictionary within it, the innermost first."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)
    if isinstance(value, dict):
        yield value
